import shutil

import numpy as np
import pytest

from cryctl.audio.samples import get_duration, read_audio
from cryctl.corpus.clips import read_clips
from cryctl.errors import UsageError
from cryctl.operations.demo import demo
from cryctl.spans import compute_overlaps


@pytest.fixture(scope="module")
def demo_directory(tmp_path_factory):
    directory = demo(tmp_path_factory.mktemp("demo") / "new" / "demo")
    yield directory
    shutil.rmtree(directory)


def test_manifest_lists_only_the_labelled_clips(demo_directory):
    clips = read_clips(demo_directory)
    assert clips.group_by("label", "speaker").len()["len"].to_list() == [6] * 24
    assert "synthetic" in (demo_directory / "README.txt").read_text()
    assert 0.01 < np.abs(read_audio(clips["path"][0])).max() < 1


def test_truth_matches_the_long_recordings(demo_directory):
    recordings = read_clips(demo_directory / "recordings")
    assert [get_duration(path) for path in recordings["path"]] == [600] * 4
    assert recordings.n_unique(["speaker", "age_months"]) == 4

    path = recordings["path"][0]
    truth = read_clips(demo_directory / "recordings/truth.csv").filter(path=path)
    assert set(truth["label"]) == {"cry", "fuss", "babble"}
    levels = read_audio(path).reshape(600, -1).std(axis=1)
    seconds = np.column_stack([np.arange(600), np.arange(1, 601)])
    cry_overlaps = compute_overlaps(truth.filter(label="cry")["start", "end"].to_numpy(), seconds)
    any_overlaps = compute_overlaps(truth["start", "end"].to_numpy(), seconds)
    assert levels[cry_overlaps > 0.99].min() > 2 * np.median(levels[any_overlaps == 0])


def test_rerun_restores_missing_files(demo_directory):
    paths = [
        demo_directory / "crying/infant01_crying1.wav",
        *sorted(demo_directory.glob("recordings/*.wav"))[:1],
    ]
    expected = [path.read_bytes() for path in paths]
    for path in paths:
        path.unlink()
    demo(demo_directory)
    assert [path.read_bytes() for path in paths] == expected


@pytest.mark.parametrize("name", ["manifest.csv", "recording.wav"])
def test_directory_with_user_files_is_rejected(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match="Name a new"):
        demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
