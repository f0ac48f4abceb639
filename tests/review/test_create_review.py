from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError, UsageError
from cryctl.audio.samples import write_wav
from cryctl.spans import compute_overlaps


def read_cells(path):
    return pl.read_csv(path, infer_schema=False)


def test_review_has_grid_windows_with_manifest_columns_and_clock_times(review_path):
    rows = pl.read_csv(review_path, schema_overrides={"speaker": pl.String})
    assert rows.columns[:7] == ["path", "start", "end", "label", "score", "speaker", "age"]
    assert rows.n_unique(["path", "start"]) == 60
    assert set(rows["start"]) <= set(range(0, 120, 2))
    assert (rows["end"] - rows["start"] == 2).all()
    assert rows["label"].is_null().all()
    assert rows.unique("sample_stratum")["stratum_windows"].sum() == 240
    assert rows["speaker"].value_counts()["count"].min() >= 25
    assert (rows["time"].str.contains("T00:00") == (rows["start"] >= 60)).all()


def test_detector_count_is_that_of_detect_on_the_same_grid(review_path, fill_labels):
    fill_labels(review_path)
    windows = np.column_stack([np.arange(0, 120, 2), np.arange(2, 122, 2)])
    events = cryctl.detect(".", jobs=1).events
    expected = sum(
        (compute_overlaps(rows["start", "end"].to_numpy(), windows) >= 1 - 1e-6).sum()
        for rows in events.partition_by("path")
    )
    assert cryctl.estimate_duration().results[0].detector_minutes == pytest.approx(expected / 30)


def test_windows_that_trained_the_model_get_their_own_strata(review_path, fill_labels):
    training = fill_labels(review_path)
    cryctl.adapt_detector(review_path, output="adapted.cry", jobs=1)
    cryctl.create_review(".", output="new.csv", model="adapted.cry", count=240, jobs=1)
    trained = fill_labels("new.csv").filter(pl.col("sample_stratum").str.ends_with("_trained"))
    assert set(trained["path", "start"].rows()) == set(training["path", "start"].rows())
    assert cryctl.estimate_duration("new.csv").detector.trained_minutes == pytest.approx(2)


def test_seed_determines_the_sample(review_path):
    samples = [
        cryctl.create_review("0.wav", output=f"{index}.csv", count=20, seed=seed)["start"].to_list()
        for index, seed in enumerate([1, 1, 2])
    ]
    assert samples[0] == samples[1] != samples[2]


@pytest.mark.parametrize("data", [".", "review.csv"])
def test_rerun_keeps_labels_and_larger_count_extends(review_path, fill_labels, run_cryctl, data):
    edited = fill_labels(review_path, 30).with_columns(notes=pl.lit("mine")).reverse()
    edited.write_csv(review_path)
    content = review_path.read_bytes()
    for arguments in (), ("--count", 10):
        assert run_cryctl("review", data, "--no-serve", *arguments).status == 0
        assert review_path.read_bytes() == content

    assert run_cryctl("review", data, "--no-serve", "--count", 90).status == 0
    extended = read_cells(review_path)
    assert extended.head(60).equals(edited)
    assert extended.n_unique(["path", "start"]) == 90
    assert cryctl.estimate_duration(review_path).results[0].reviewed == 30


def test_larger_count_extends_an_unlabelled_review(review_path):
    small, large = (cryctl.create_review("0.wav", output="a.csv", count=n) for n in (8, 40))
    assert large["start"].head(8).equals(small["start"])


def test_resuming_restores_deleted_rows(review_path, fill_labels):
    rows = fill_labels(review_path)
    rows.slice(5).write_csv(review_path)
    restored = cryctl.create_review(review_path).sort("sample_order")
    assert restored["start"].cast(pl.String).equals(rows["start"])
    assert restored["label"].null_count() == 5


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (".", {"seed": 5}, "--seed was 0, not 5"),
        (".", {"by": "age"}, "--by was speaker, not age"),
        ("review.csv", {"model": "other.cry"}, "--model was cry, not other.cry"),
        ("0.wav", {}, "recordings' names or sizes differ"),
        ("0.wav", {"output": "truth.csv"}, "is not a review"),
    ],
)
def test_another_sample_never_replaces_labels(review_path, fill_labels, data, options, message):
    fill_labels(review_path, 1)
    expected = {path: path.read_bytes() for path in Path().glob("*.csv")}
    with pytest.raises(UsageError, match=message):
        cryctl.create_review(data, **options)
    assert {path: path.read_bytes() for path in Path().glob("*.csv")} == expected


def test_copy_for_a_second_listener_has_the_sample_without_labels(review_path, fill_labels):
    fill_labels(review_path)
    first = cryctl.create_review(review_path)
    second = cryctl.create_review(review_path, output="second/review.csv")
    assert second["label"].is_null().all()
    assert second.drop("label", "sample_frame").equals(first.drop("label", "sample_frame"))
    labelled = second.with_columns(first["label"])
    assert cryctl.estimate_duration([first, labelled], by="date").agreement.kappa == 1


def test_extension_without_the_frame_is_rejected(review_path):
    next(Path().glob("review.frame-*.parquet")).unlink()
    with pytest.raises(DataError, match="needs its sampling frame"):
        cryctl.create_review(review_path, count=100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "speeker"}, "Did you mean 'speaker'"),
        ({"count": 0}, "--count is 0"),
        ({"labels": ["cry"]}, "expected 2 to 20"),
        ({"output": "review.txt"}, r"expected a \.csv file"),
    ],
)
def test_invalid_options_are_rejected(review_path, options, message):
    with pytest.raises(UsageError, match=message):
        cryctl.create_review(".", **{"output": "new.csv"} | options)


def test_recording_shorter_than_a_window_is_rejected(tmp_path):
    write_wav(tmp_path / "short.wav", np.zeros(24_000, np.float32))
    with pytest.raises(DataError, match=r"lasts 1\.50 s; expected at least one window"):
        cryctl.create_review(tmp_path, output=tmp_path / "review.csv")
