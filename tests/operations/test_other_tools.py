"""Predictions and features that other tools wrote."""

import unicodedata

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError, UsageError

CLIPS = pl.DataFrame({"label": ["pleuré", "pleuré", "calm", "calm"], "speaker": list("abab")})
PROBABILITIES = pl.Series([0.9, 0.4, 0.2, 0.1])
PREDICTED = ["pleuré", "calm", "calm", "calm"]


@pytest.mark.parametrize(
    "columns",
    [
        {"p_pleuré": PROBABILITIES},
        {"p_pleuré": PROBABILITIES, "p_value": pl.Series([0.95] * 4)},
        {"p_pleuré": PROBABILITIES, "p_calm": 1 - PROBABILITIES, "p_value": pl.Series([0.95] * 4)},
        {"y_pred": pl.Series(PREDICTED)},
        {"Prediction": pl.Series([f"{name}. " for name in PREDICTED])},
        {"predicted": pl.Series([unicodedata.normalize("NFD", name) for name in PREDICTED])},
    ],
)
def test_predictions_score_the_same_however_they_are_given(columns):
    [result] = cryctl.evaluate(CLIPS.with_columns(**columns)).results
    assert result.confusion == [[2, 0], [1, 1]]


def test_integer_labels_match_float_predictions():
    table = pl.DataFrame({"label": [0, 1], "predicted": [0.0, 1.0]})
    assert cryctl.evaluate(table).results[0].metrics["uar"].value == 1


def test_a_prediction_outside_the_labels_does_not_lower_chance():
    table = CLIPS.with_columns(predicted=pl.Series(["unsure", *PREDICTED[1:]]))
    assert cryctl.evaluate(table).results[0].chance["uar"] == pytest.approx(0.5)


def test_a_missing_probability_column_is_named():
    table = pl.DataFrame({"label": list("abc"), "p_a": [0.8, 0.1, 0.1], "p_b": [0.1, 0.8, 0.2]})
    with pytest.raises(DataError, match="lacks p_c"):
        cryctl.evaluate(table)


def test_predictions_are_not_cross_validated_implicitly():
    with pytest.raises(UsageError, match="holds predictions"):
        cryctl.evaluate(CLIPS.with_columns(predicted=pl.Series(PREDICTED)), calibrate=True)


@pytest.fixture
def noise():
    """Sorted by label, with uninformative features."""
    values = np.random.default_rng(0).normal(size=(60, 4))
    table = pl.DataFrame(values, ["a1", "a2", "b1", "b2"])
    return table.with_columns(label=np.repeat(["x", "y"], 30), speaker=np.arange(60) % 5)


def test_the_same_features_under_two_speakers_are_a_leak(noise):
    renamed = noise.with_columns(pl.col("speaker") + 5)
    with pytest.raises(DataError, match="under two speakers"):
        cryctl.evaluate(pl.concat([noise, renamed]), plugin="svm", features="*")
    with pytest.raises(DataError, match="was trained on clips"):
        cryctl.evaluate(renamed, model=cryctl.train(noise, features="*"))


def test_round_values_may_coincide(noise):
    rounded = noise.with_columns(pl.col(pl.Float64).round())
    assert cryctl.evaluate(rounded, plugin="svm", features="*").results[0].clips == 60


@pytest.mark.parametrize("header", ["", "Unnamed: 0"])
def test_a_saved_index_is_no_feature(noise, tmp_path, header):
    (tmp_path / "x.csv").write_text(noise.with_row_index().write_csv().replace("index", header))
    model = cryctl.train(tmp_path / "x.csv", features="*")
    assert model.extraction.streams[0].columns == ("a1", "a2", "b1", "b2")


def test_sets_of_columns_can_be_compared(noise):
    results = cryctl.evaluate(noise, plugin=["svm:a*", "svm:b*"]).results
    [expected] = cryctl.evaluate(noise, plugin="svm:b*").results
    assert {result.plugin: result.confusion for result in results}["svm:b*"] == expected.confusion


def test_times_as_pandas_writes_them():
    times = {"start": ["0 days 00:00:00"] * 2, "end": ["0 days 00:01:01.500000", "NaT"]}
    assert cryctl.export(pl.DataFrame(times))["end"].to_list() == [61.5, None]


@pytest.mark.parametrize("spelling", ["0{}", "{}.0", "{}\u200b", "_{}"])
def test_a_model_knows_its_speakers_after_a_spreadsheet(noise, spelling):
    model = cryctl.train(noise[::2], features="*")
    with pytest.raises(DataError, match="trained on these speakers"):
        cryctl.evaluate(
            noise[1::2].with_columns(speaker=pl.format(spelling, "speaker")), model=model
        )
