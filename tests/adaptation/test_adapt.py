"""Adaptation on synthetic tones: the base detector marks both pitches, and only one is a cry."""

import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cryctl
from cryctl import DataError, UsageError
from cryctl.adaptation import validation
from cryctl.adaptation.result import DetectionScores
from cryctl.adaptation.windows import assign_classes, merge_reviews
from cryctl.audio.samples import read_audio, write_wav
from cryctl.detection.cascade import CausalSmoother
from cryctl.detection.scanning import create_scanner
from cryctl.model.cascade_config import CascadeConfig
from cryctl.model.trained_windows import find_trained_windows
from cryctl.operations.adapt import adapt_detector
from cryctl.operations.fit import fit_model
from cryctl.plugin.contracts import RATE
from cryctl.spans import compute_overlaps
from tests.synthetic_cries import synthesise_tone

PITCHES = {"cry": 480, "babble": 240}
LABELS = ["other", "cry", "other", "babble"] * 2
BOUT_SECONDS = 4
SETTINGS = {"stbf.pool": 256, "stbf.rounds": 40}


def synthesise_sound(label, seconds, random):
    noise = random.normal(0, 0.002, seconds * RATE)
    tone = (
        synthesise_tone(PITCHES[label] * random.uniform(0.9, 1.1), seconds)
        if label in PITCHES
        else 0
    )
    return (noise + tone).astype(np.float32)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Holds ``base.cry``, three reviewed recordings with ``review.csv``, and ``new.wav``."""
    directory, random = tmp_path_factory.mktemp("adapt"), np.random.default_rng(0)
    clips = [synthesise_sound(label, 1, random) for label in LABELS * 5]
    labels = ["other" if label == "other" else "cry" for label in LABELS * 5]
    base = fit_model(clips, labels, plugin="stbf", settings=SETTINGS, jobs=1)
    replace(base, background="other", licence="CC0 1.0").save(directory / "base.cry")
    for name in "anna", "ben", "cleo", "new":
        bouts = [synthesise_sound(label, BOUT_SECONDS, random) for label in LABELS]
        write_wav(directory / f"{name}.wav", np.concatenate(bouts))
    rows = [
        (f"{name}.wav", start, start + 2, label, name, "base.cry")
        for name in ("anna", "ben", "cleo")
        for index, label in enumerate(LABELS)
        for start in range(
            index * BOUT_SECONDS, (index + 1) * BOUT_SECONDS, 4 if label == "other" else 2
        )
    ]
    schema = ["path", "start", "end", "label", "speaker", "detector"]
    pl.DataFrame(rows, schema, orient="row").write_csv(directory / "review.csv")
    return directory


@pytest.fixture
def review(directory):
    table = pl.read_csv(directory / "review.csv")
    return table.with_columns(
        pl.format("{}/{}", pl.lit(str(directory)), c).alias(c) for c in ("path", "detector")
    )


@pytest.fixture(scope="module")
def adaptation(directory):
    output = directory / "adapted.cry"
    return adapt_detector(directory / "review.csv", output=output, settings=SETTINGS, jobs=1)


def measure_coverage(directory, model, reported="cry"):
    """Return the fraction of each label's time in ``new.wav`` that lies in an event."""
    events = cryctl.detect(directory / "new.wav", model=model, classes=reported, jobs=1).events
    starts = np.arange(len(LABELS)) * BOUT_SECONDS
    bouts = np.column_stack([starts, starts + BOUT_SECONDS])
    fractions = compute_overlaps(events.select("start", "end").to_numpy(), bouts) / BOUT_SECONDS
    return {label: fractions[np.equal(LABELS, label)].mean() for label in LABELS}


def test_the_second_stage_rejects_what_the_base_confuses(directory, adaptation):
    before, after = (
        measure_coverage(directory, directory / n) for n in ("base.cry", "adapted.cry")
    )
    assert before["babble"] > 0.8
    assert after["babble"] < 0.1
    assert after["cry"] > 0.8
    assert (adaptation.adapted, adaptation.fold_unit, adaptation.folds) == (True, "speaker", 3)
    assert adaptation.before.precision < 0.55 < 0.8 < adaptation.after.precision
    babble = next(each for each in adaptation.labels if each.label == "babble")
    assert (babble.before, babble.after) == pytest.approx(
        (before["babble"], after["babble"]), abs=0.1
    )


def test_another_reviewed_class_can_be_reported(directory, adaptation):
    assert list(adaptation.other_classes) == ["babble"]
    coverage = measure_coverage(directory, adaptation.model, "babble")
    assert coverage["cry"] < 0.1 < 0.8 < coverage["babble"]


def test_scores_depend_on_neither_block_size_nor_reported_classes(directory, adaptation):
    samples = read_audio(directory / "new.wav")[: 17 * RATE + 123]
    scanner = create_scanner(adaptation.model, keep_scores=True)
    whole, pieces = (scanner.scan("-", np.array_split(samples, count)) for count in (1, 97))
    assert np.array_equal(whole.scores, pieces.scores)
    assert whole.events == pieces.events != []
    classes = adaptation.model.classes
    scanner = create_scanner(adaptation.model, classes=classes, keep_scores=True)
    scores = scanner.scan("-", np.array_split(samples, 5)).scores
    assert np.array_equal(scores[:, classes.index("cry")], whole.scores[:, 0])
    assert scores.sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert scanner.delay <= 1
    assert scanner.scan("-", [samples[:100]]).events == []


@given(
    st.lists(st.tuples(st.sampled_from([0, 0.5]), st.floats(0, 1)), min_size=1), st.integers(1, 9)
)
def test_the_smoother_matches_a_causal_convolution(steps, block_count):
    base_scores, probabilities = np.transpose(steps)
    smoother = CausalSmoother(CascadeConfig("cry", 0.5, 0.01), 0.5)
    blocks = np.array_split(np.array(steps), block_count)
    actual = np.hstack([smoother.push_scores(*block.T) for block in blocks])
    kernel, is_candidate = 0.5 * np.exp(-np.arange(len(steps)) * 0.5 / 4), base_scores > 0
    for totals, values in zip(actual, (probabilities, 1.0), strict=True):
        expected = np.convolve(values * is_candidate, kernel)[: len(steps)] * is_candidate
        assert totals == pytest.approx(expected)


def test_random_labels_keep_the_base_decisions(directory, review, run_cryctl, tmp_path):
    review.with_columns(pl.col("label").shuffle(seed=0)).write_csv(tmp_path / "random.csv")
    settings = [f"--set={key}={value}" for key, value in SETTINGS.items()]
    result = run_cryctl("adapt", tmp_path / "random.csv", "-o", tmp_path / "m.cry", *settings)
    assert "does not help" in result.out, result.err
    expected, actual = (
        cryctl.detect(directory / "new.wav", model=model, jobs=1).events
        for model in (directory / "base.cry", tmp_path / "m.cry")
    )
    assert actual.equals(expected)


def test_a_held_out_fold_s_labels_do_not_affect_its_predictions(review, monkeypatch):
    results, cross_validate = [], validation.cross_validate

    def record_result(data, _, *arguments):
        results.append(cross_validate(data, np.arange(len(data.labels)) // 12, *arguments))
        return results[-1]

    monkeypatch.setattr("cryctl.adaptation.assembly.cross_validate", record_result)
    review = review.filter(pl.col("speaker") != "cleo")
    swapped = pl.col("label").replace({"cry": "babble", "babble": "cry"})
    relabelled = review.with_columns(label=pl.when(speaker="anna").then(swapped).otherwise("label"))
    for table in review, relabelled:
        adapt_detector(table, settings=SETTINGS, jobs=1)
    assert np.array_equal(results[0].coverage[:12], results[1].coverage[:12])
    assert not np.array_equal(results[0].coverage[12:], results[1].coverage[12:])


def test_the_model_file_does_not_depend_on_jobs(directory, adaptation, tmp_path):
    adapt_detector(directory / "review.csv", output=tmp_path / "m.cry", settings=SETTINGS, jobs=3)
    assert (tmp_path / "m.cry").read_bytes() == (directory / "adapted.cry").read_bytes()


def test_any_classifier_can_replace_the_second_stage(directory, adaptation, review):
    table = review.filter(pl.col("speaker") != "cleo").drop("speaker")
    result = adapt_detector(table, model=adaptation.model, plugin="svm:cry", jobs=1)
    assert (result.fold_unit, result.model.cascade.base.cascade) == ("recording", None)
    assert measure_coverage(directory, result.model)["babble"] < 0.4


@pytest.mark.parametrize(
    ("speakers", "paths", "unit"),
    [("abab", "wxyz", "speaker"), ("aabb", "wxyz", "recording"), ("aaaa", "wwzz", "time")],
)
def test_folds_use_the_coarsest_unit_with_both_classes_in_training(speakers, paths, unit):
    windows = pl.DataFrame({"speaker": list(speakers), "path": list(paths)})[np.arange(40) // 10]
    actual_unit, folds = validation.assign_folds(windows, np.arange(40) // 20, seed=0)
    assert actual_unit == unit
    groups = {
        "speaker": windows["speaker"],
        "recording": windows["path"],
        "time": np.arange(40) // 4,
    }
    assert len(set(zip(groups[unit], folds, strict=True))) == len(set(groups[unit]))


@pytest.mark.parametrize(
    ("precision", "recall", "expected"),
    [(0.95, 0.6, False), (0.95, 0.62, True), (0.99, 0.58, True), (0.99, 0.5, False)],
)
def test_an_improvement_raises_f1_or_halves_false_alarms(precision, recall, expected):
    before, after = (
        DetectionScores(p, r, 2 * p * r / (p + r)) for p, r in [(0.95, 0.6), (precision, recall)]
    )
    assert after.is_better_than(before) == expected


def test_inspect_and_eval_take_the_model(directory, adaptation, run_cryctl, tmp_path):
    model = directory / "adapted.cry"
    metadata = run_cryctl("inspect", model, "--json").json()
    assert (metadata["format"], metadata["licence"]) == (2, "CC0 1.0")
    assert metadata["adaptation"]["base"]["classes"] == ["cry", "other"]
    assert "second stage" in run_cryctl("inspect", model).out
    assert json.dumps(adaptation.json(), allow_nan=False)
    with pytest.raises(DataError, match="was trained on"):
        cryctl.evaluate(directory / "review.csv", model=model, allow_seen_speakers=True, jobs=1)
    starts = np.arange(len(LABELS)) * BOUT_SECONDS + 1.0
    clips = pl.DataFrame({"start": starts, "end": starts + 2, "label": LABELS})
    predictions = cryctl.predict(
        clips.with_columns(path=pl.lit(str(directory / "new.wav"))), model=model
    )
    assert predictions["predicted"].to_list() == LABELS


def test_trained_windows_are_recognised_after_renaming_or_conversion(
    directory, adaptation, tmp_path
):
    model, windows = cryctl.load(directory / "adapted.cry"), np.array([[0, 2.0], [2, 4], [5, 7]])
    write_wav(tmp_path / "ANNA.wav", read_audio(directory / "anna.wav") / 2)
    for path in (
        shutil.copy(directory / "anna.wav", tmp_path / "renamed.wav"),
        tmp_path / "ANNA.wav",
    ):
        assert find_trained_windows(model, path, windows).tolist() == [True, False, True]
    assert not find_trained_windows(model, directory / "new.wav", windows).any()
    with zipfile.ZipFile(directory / "adapted.cry") as archive:
        assert not any(b"anna" in archive.read(name) for name in archive.namelist())


def test_reviews_are_merged_and_rare_labels_are_pooled(review, caplog):
    first = review.with_columns(pl.col("start", "end").cast(float))
    second = first.head(4).with_columns(label=pl.Series(["other", "babble", "unsure", None]))
    bout = first.head(1).with_columns(start=10.0, end=None, label=pl.lit("laugh"))
    windows = merge_reviews([first, second, bout.with_columns(end=12.0)], "x")
    assert windows.height == first.height
    assert "Excluding 1 windows" in caplog.text
    assert set(assign_classes(windows, "cry", "x")["class"]) == {"cry", "babble", "other"}
    assert merge_reviews([bout], "x")["start"].to_list() == list(range(10, 32, 2))


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        ({"label": pl.lit("unsure")}, {}, DataError, "no labelled windows"),
        ({"label": pl.lit("other")}, {}, DataError, r"other \(36\); expected at least 5"),
        ({"end": pl.col("end") * 1000}, {}, DataError, "not a range within"),
        ({"detector": pl.lit("moved.cry")}, {}, DataError, "moved.cry.*--model"),
        ({}, {"target": "laugh"}, UsageError, "Unknown class 'laugh'"),
        ({}, {"output": "review.csv"}, UsageError, "expected a name such as model.cry"),
    ],
)
def test_invalid_requests_are_refused(review, change, options, error, message):
    with pytest.raises(error, match=message):
        adapt_detector(review.with_columns(**change), **options)
