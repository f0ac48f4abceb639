import shutil
from pathlib import Path

import polars as pl
import pytest

import cryctl
from cryctl.audio.samples import write_wav
from cryctl.corpus.synthetic_recordings import generate_synthetic_recordings


@pytest.fixture(scope="session")
def reviewed_recordings(tmp_path_factory):
    """Four synthetic recordings of 60 windows, and an unlabelled review of 60 by speaker.

    Each recording starts one minute before midnight. No test depends on the detector's accuracy.
    """
    directory = tmp_path_factory.mktemp("reviewed_recordings")
    manifest, truth = [], []
    for index, recording in enumerate(generate_synthetic_recordings(minutes=2)):
        write_wav(directory / f"{index}.wav", recording.samples)
        speaker, recorded_at = f"00{index // 2}", f"2026-03-0{index + 1}T23:59:00"
        manifest.append((f"{index}.wav", speaker, recording.age_months, recorded_at))
        for start in range(0, 120, 2):
            labels = (label for first, last, label in recording.bouts if first <= start + 1 < last)
            truth.append((f"{index}.wav", float(start), next(labels, "other")))
    header = ["path", "speaker", "age", "recorded_at"]
    pl.DataFrame(manifest, header, orient="row").write_csv(directory / "manifest.csv")
    pl.DataFrame(truth, ["path", "start", "label"], orient="row").write_csv(directory / "truth.csv")
    cryctl.create_review(directory, output=directory / "review.csv", count=60, by="speaker", jobs=1)
    return directory


@pytest.fixture
def review_path(reviewed_recordings, tmp_path, monkeypatch):
    """The unlabelled review in a copy of its directory, which is the working directory."""
    monkeypatch.chdir(shutil.copytree(reviewed_recordings, tmp_path / "study"))
    return Path("review.csv")


@pytest.fixture
def fill_labels():
    """Write the true labels into the first ``count`` rows of a review; return its text cells."""

    def write_labels(path, count=None):
        truth = pl.read_csv("truth.csv", infer_schema=False)
        rows = pl.read_csv(path, infer_schema=False).update(truth, on=["path", "start"])
        is_reviewed = pl.int_range(pl.len()) < (count or rows.height)
        rows = rows.with_columns(label=pl.when(is_reviewed).then("label"))
        rows.write_csv(path)
        return rows

    return write_labels
