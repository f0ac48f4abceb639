from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError, UsageError
from cryctl.review.formatting import list_findings
from cryctl.review.table import compute_sampling_weights

STRATA = (  # Name, size, the highest threshold that detects it, and its labels.
    ("detected_high", 300, 0.9, ["cry"] * 18 + ["babble"] * 2),
    ("detected_low", 300, 0.5, ["cry"] * 4 + ["fuss"] * 6 + ["babble"] * 10),
    ("undetected_low", 1200, 0.0, ["cry"] * 1 + ["other"] * 39),
)
CRY_WINDOWS = 270 + 60 + 30


def create_rows(strata=STRATA):
    """A review without a sampling frame, in random order."""
    rows = [(name, size, threshold, x) for name, size, threshold, labels in strata for x in labels]
    header = ["sample_stratum", "stratum_windows", "max_threshold", "label"]
    table = pl.DataFrame(rows, header, orient="row").sample(fraction=1, shuffle=True, seed=1)
    table = table.with_row_index("sample_order", 1)
    start = pl.col("sample_order").shuffle(seed=2) * 2.0
    return table.select(
        path=pl.lit("a.wav"), start=start, end=start + 2, score="max_threshold"
    ).with_columns(
        *table,
        total_windows=sum(stratum[1] for stratum in strata),
        detector=pl.lit("cry"),
        detector_class=pl.lit("cry"),
        detector_threshold=0.5,
    )


def set_labels(rows, condition, label):
    return rows.with_columns(label=pl.when(condition).then(pl.lit(label)).otherwise("label"))


def test_estimates_equal_the_weighted_counts():
    estimate = cryctl.estimate_duration(create_rows())
    (result,) = estimate.results
    assert (result.label, result.reviewed) == ("cry", 80)
    assert result.minutes.value == pytest.approx(CRY_WINDOWS / 30)
    assert result.minutes.low < result.minutes.value < result.minutes.high
    assert (result.recorded_minutes, result.detector_minutes) == pytest.approx((60, 20))
    assert result.precision.value == pytest.approx(330 / 600)
    assert result.recall.value == pytest.approx(330 / 360)
    assert sum(row.minutes.value for row in estimate.overall) == pytest.approx(60)
    assert compute_sampling_weights(create_rows()).sum() == pytest.approx(1800)


def test_upper_limit_from_a_large_stratum_is_explained():
    night = (STRATA[0], ("undetected_low", 28_500, 0.0, ["other"] * 100))
    findings = list(list_findings(cryctl.estimate_duration(create_rows(night))))
    assert "rare cry in the 950.0 minutes of the band undetected_low" in findings[1]
    assert "upper limit" not in "".join(list_findings(cryctl.estimate_duration(create_rows())))


def test_suggested_threshold_is_the_nearest_with_the_best_f1():
    detector = cryctl.estimate_duration(create_rows()).detector
    f1_scores = {point.threshold: point.f1 for point in detector.operating_points}
    assert (f1_scores[0.5], f1_scores[0.9]) == pytest.approx((660 / 960, 540 / 660))
    assert detector.suggested_threshold == 0.6


def test_classes_can_be_pooled_or_absent():
    results = cryctl.estimate_duration(create_rows(), classes=["cry+fuss", "laugh"]).results
    assert [row.minutes.value for row in results] == pytest.approx([(CRY_WINDOWS + 90) / 30, 0])
    assert results[1].minutes.high > 0
    assert results[1].precision is None
    with pytest.raises(UsageError, match="Did you mean 'fuss'"):
        cryctl.estimate_duration(create_rows(), classes="fus")


def test_training_windows_count_for_minutes_but_not_for_precision():
    trained = ("detected_trained", 60, 0.99, ["cry"] * 5)
    expected = cryctl.estimate_duration(create_rows())
    actual = cryctl.estimate_duration(create_rows((*STRATA, trained)))
    assert actual.results[0].minutes.value == pytest.approx((CRY_WINDOWS + 60) / 30)
    assert actual.results[0].precision == expected.results[0].precision
    assert actual.results[0].recall == expected.results[0].recall
    assert actual.detector.operating_points == expected.detector.operating_points
    assert actual.detector.trained_minutes == pytest.approx(2)


def test_precision_is_unknown_if_all_windows_trained_the_model():
    strata = [("detected_trained", *STRATA[0][1:]), ("undetected_trained", *STRATA[2][1:])]
    estimate = cryctl.estimate_duration(create_rows(strata))
    (result,) = estimate.results
    assert result.minutes.value == pytest.approx(10)
    assert (result.precision, result.recall, estimate.detector.suggested_threshold) == (None,) * 3


@pytest.mark.parametrize("label", ["unsure", "Unsure ", None, "NA", "?"])
def test_unsure_and_unlabelled_windows_are_missing(label):
    rows, is_missing = create_rows(), pl.col("sample_order") > 50
    expected = cryctl.estimate_duration(rows.filter(~is_missing)).results
    assert cryctl.estimate_duration(set_labels(rows, is_missing, label)).results == expected
    assert expected[0].reviewed == 50


def test_randomly_skipped_windows_are_missing():
    rows, is_skipped = create_rows(), pl.col("sample_order") % 4 == 1
    expected = cryctl.estimate_duration(set_labels(rows, is_skipped, "unsure")).results
    assert cryctl.estimate_duration(set_labels(rows, is_skipped, None)).results == expected


@pytest.mark.parametrize(
    ("is_skipped", "message"),
    [
        (pl.col("score") < 0.5, "differ from the others in score"),
        (pl.col("start") > 80, "differ from the others in start"),
        (pl.col("label") != "cry", "all the others are 'cry'"),
        (pl.col("label") == "other", "not a random sample"),
        (pl.lit(True), "none of its 80 windows has a label"),
    ],
)
def test_selective_labelling_is_rejected(is_skipped, message):
    with pytest.raises(DataError, match=message):
        cryctl.estimate_duration(set_labels(create_rows(), is_skipped, None))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows.filter(pl.col("label") != "fuss"), "6 rows were deleted"),
        (lambda rows: pl.concat([rows, rows]), "expected each value once"),
        (lambda rows: rows.drop("stratum_windows"), "missing columns: stratum_windows"),
        (lambda rows: rows.head(1), "expected total_windows, 1800"),
        (lambda rows: rows.with_columns(pl.col("end").sort()), r"expected start \+ 2 s"),
        (lambda rows: rows.with_columns(pl.col("stratum_windows").sort()), "for each stratum"),
        (lambda rows: rows.with_columns(stratum_windows=2.5), "expected a positive integer"),
        (lambda rows: rows.clear(), "has no rows"),
    ],
)
def test_damaged_design_is_rejected(edit, message):
    with pytest.raises(DataError, match=message):
        cryctl.estimate_duration(edit(create_rows()))


@pytest.mark.parametrize("label", ["crying", "cries", "cry?", "cry loud", "baby_cry", "cyr"])
def test_label_that_may_mean_cry_needs_an_explicit_class(label):
    rows = set_labels(create_rows(), pl.col("label") == "fuss", label)
    with pytest.raises(DataError, match="may mean 'cry'"):
        cryctl.estimate_duration(rows)
    (result,) = cryctl.estimate_duration(rows, classes="cry").results
    assert result.minutes.value == pytest.approx(CRY_WINDOWS / 30)


@pytest.mark.parametrize("label", ["not cry", "no_cry", "noncry", "not crying", "dog"])
def test_other_labels_are_negatives(label):
    rows = set_labels(create_rows(), pl.col("label") != "cry", label)
    assert cryctl.estimate_duration(rows).results[0].minutes.value == pytest.approx(12)


def test_coded_labels_are_not_taken_for_no_crying():
    rows = create_rows().with_columns(label=(pl.col("label") == "cry").cast(pl.Int8))
    with pytest.raises(DataError, match="may mean 'cry'"):
        cryctl.estimate_duration(rows)
    assert cryctl.estimate_duration(rows, classes="1").results[0].minutes.value == pytest.approx(12)


def test_review_saved_by_a_spreadsheet_gives_the_same_estimate(tmp_path):
    rows = create_rows()
    saved = rows.sort("score", "start").with_columns(
        pl.col("label").str.to_titlecase(),
        pl.col("stratum_windows", "total_windows")
        .cast(pl.String)
        .str.replace(r"(\d)(\d{3})", "$1.$2"),
        notes=pl.lit("checked"),
    )
    saved.columns = [name.upper() for name in saved.columns]
    path = tmp_path / "review.csv"
    saved.write_csv(
        path, separator=";", decimal_comma=True, include_bom=True, line_terminator="\r\n"
    )
    assert cryctl.estimate_duration(path).json() == cryctl.estimate_duration(rows).json()


def test_column_added_by_the_listener_splits_the_total():
    rows = create_rows().with_columns(
        distance=pl.when(pl.col("score") > 0.6).then(pl.lit("near")).otherwise(pl.lit("far"))
    )
    table = cryctl.estimate_duration(rows, by="distance").table
    assert table.select("distance", "reviewed", "minutes").rows() == [
        ("far", 60, 3),
        ("near", 20, 9),
    ]
    assert table["recorded_minutes"].is_null().all()


def test_kappa_of_two_listeners():
    first = create_rows()
    second = set_labels(first, pl.col("label") == "fuss", "cry")
    second = set_labels(second, pl.col("label") == "babble", "unsure")
    agreement = cryctl.estimate_duration([first, second]).agreement
    chance = (23 * 29 + 39 * 39) / 68**2
    assert (agreement.windows, agreement.observed_agreement) == (68, pytest.approx(62 / 68))
    assert agreement.kappa == pytest.approx((62 / 68 - chance) / (1 - chance))
    chance = (23 * 29 + 45 * 39) / 68**2
    assert agreement.class_kappas["cry"] == pytest.approx((62 / 68 - chance) / (1 - chance))
    assert agreement.second_listener[0].minutes.value == pytest.approx(630 / 30)
    with pytest.raises(DataError, match="different samples"):
        cryctl.estimate_duration([first, second.with_columns(pl.col("start", "end") + 200)])


def test_census_gives_the_true_minutes_of_every_group(review_path, fill_labels):
    cryctl.create_review(review_path, count=1000)
    fill_labels(review_path)
    # The second minute of each recording is after midnight.
    truth = pl.read_csv("truth.csv").with_columns(
        speaker="00" + (pl.col("path") >= "2").cast(pl.Int8).cast(pl.String),
        hour=pl.when(pl.col("start") < 60).then(23).otherwise(0),
    )
    expected = truth.group_by("speaker", "hour").agg(minutes=(pl.col("label") == "cry").sum() / 30)
    table = cryctl.estimate_duration(review_path, by=["speaker", "hour"]).table
    assert table["speaker", "hour"].rows() == [("000", 0), ("000", 23), ("001", 0), ("001", 23)]
    assert table["recorded_minutes"].to_list() == [2] * 4
    for column in "minutes", "minutes_low", "minutes_high":
        assert np.allclose(table[column], expected.sort("speaker", "hour")["minutes"], atol=1e-3)


@pytest.mark.parametrize("by", ["date", "age", "path"])
def test_groups_sum_to_the_total_even_without_labels_of_their_own(review_path, fill_labels, by):
    fill_labels(review_path, 14)
    estimate = cryctl.estimate_duration(review_path, by=by)
    for name in "recorded_minutes", "detector_minutes", "reviewed":
        actual = sum(getattr(row, name) for row in estimate.results)
        assert actual == pytest.approx(getattr(estimate.overall[0], name))
    total = sum(row.minutes.value for row in estimate.results)
    assert total == pytest.approx(estimate.overall[0].minutes.value)
    for row in estimate.results:
        assert 0 <= row.minutes.low <= row.minutes.value <= row.minutes.high
        assert row.minutes.high <= row.recorded_minutes + 1e-9


def test_review_is_self_contained_for_its_own_groups(review_path, fill_labels):
    fill_labels(review_path)
    expected = cryctl.estimate_duration(review_path, by="speaker").json()
    next(Path().glob("review.frame-*.parquet")).unlink()
    assert cryctl.estimate_duration(review_path, by="speaker").json() == expected
    by_hour = cryctl.estimate_duration(review_path, by="hour").results
    assert sum(row.minutes.value for row in by_hour) == pytest.approx(
        expected["overall"][0]["minutes"]["value"]
    )


def test_frame_restores_speakers_that_a_spreadsheet_made_numbers(review_path, fill_labels):
    rows = fill_labels(review_path)
    expected = cryctl.estimate_duration(review_path, by="speaker").results
    rows.with_columns(pl.col("speaker").cast(pl.Int64)).write_csv(review_path)
    assert cryctl.estimate_duration(review_path, by="speaker").results == expected


def test_rows_that_contradict_the_frame_are_rejected(review_path, fill_labels):
    rows = fill_labels(review_path)
    rows.with_columns(pl.col("sample_order").reverse()).write_csv(review_path)
    with pytest.raises(DataError, match="differ from the sample"):
        cryctl.estimate_duration(review_path)


def test_command_prints_json_a_table_and_a_report(review_path, fill_labels, run_cryctl):
    markup = "<script>alert(1)</script>"
    set_labels(fill_labels(review_path), pl.col("label") == "other", markup).write_csv(review_path)
    results = run_cryctl("estimate", review_path, "--by", "speaker", "--json").json()["results"]
    assert [(row["speaker"], row["label"]) for row in results] == [("000", "cry"), ("001", "cry")]
    assert sum(row["reviewed"] for row in results) == 60
    assert list(results[0]["minutes"]) == ["value", "low", "high"]

    arguments = "--by", "speaker", "-o", "minutes.csv", "--report", "minutes.html"
    text = run_cryctl("estimate", review_path, *arguments).out
    page = Path("minutes.html").read_text()
    minutes = pl.read_csv("minutes.csv")["minutes"].to_list()
    assert minutes == pytest.approx([row["minutes"]["value"] for row in results], abs=1e-3)
    for output in text, page:
        assert "would halve the interval" in output
        assert "precision" in output
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    by_path = run_cryctl("estimate", review_path, "--by", "path", "--report", "paths.html").out
    for output in by_path, Path("paths.html").read_text():
        assert "3.wav" in output
        assert str(Path.cwd()) not in output
    assert run_cryctl("estimate", review_path, "-o", review_path).status == 2
