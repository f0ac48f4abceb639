import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError
from cryctl.audio.samples import read_audio
from cryctl.calibration import _POWERS, _find_best_shift, maximise_uar
from cryctl.operations.fit import fit_model
from cryctl.training.selection import compute_mean_ranks
from tests.experiment_data import SpyClassifier, get_probabilities, make_feature_table

NOISE = make_feature_table(speaker_count=8, column_count=2000, separation=0)


def test_selection_does_not_read_the_labels_that_an_inner_split_holds_out():
    spy = SpyClassifier()
    cryctl.evaluate(NOISE, plugin=spy.to_plugin(), features="f*", select=20)
    is_correct = []
    for training in spy.training_sets:
        values, signs = training.features.matrix(), 2 * training.labels - 1
        for train, test in training.splits:
            is_correct += list(values[test] @ (signs[train] @ values[train]) * signs[test] > 0)
    assert len(is_correct) > 100
    assert np.mean(is_correct) == pytest.approx(0.5, abs=0.12)


def test_the_paper_preset_ranks_all_training_speakers_and_does_not_clip(tmp_path):
    cryctl.train(NOISE, features="f*", select=20, preset="paper").save(tmp_path / "paper.cry")
    paper = cryctl.load(tmp_path / "paper.cry")
    rows = np.arange(NOISE.height)
    ranks = compute_mean_ranks(NOISE.select("^f.*$").to_numpy(), rows % 2, rows // 12)
    [selected] = paper.fitted.selection.columns.values()
    assert set(selected) == set(np.argsort(ranks, kind="stable")[:20])

    outliers = pl.concat(
        NOISE[:1].with_columns(pl.lit(value).alias(f"f{selected[0]}")) for value in (20.0, 40.0)
    )
    default = cryctl.train(NOISE, features="f*")
    for model, is_clipped in (paper, False), (default, True):
        first, second = get_probabilities(cryctl.predict(outliers, model=model))[:, 0]
        assert (first == pytest.approx(second, abs=1e-12)) == is_clipped


def test_fit_model_takes_arrays_or_features(study):
    paths, labels, speakers = pl.read_csv("manifest.csv").get_columns()
    clips = [read_audio(study / path) for path in paths]
    reference = cryctl.train("manifest.csv", plugin="svm:cry")
    extraction = reference.extraction
    features = cryctl.Features.of(extraction.streams, list(map(extraction.extract, clips)))
    for data in clips, features:
        model = fit_model(data, labels, speakers, plugin="svm:cry")
        assert model.probabilities(features) == pytest.approx(reference.probabilities(features))
    with pytest.raises(DataError, match="groups has 3 entries; expected 36"):
        fit_model(clips, labels, speakers[:3])


def maximise_uar_naively(probabilities, labels):
    logs, weights = np.log(probabilities), 1 / np.bincount(labels)[labels]
    power, shift = np.ones(logs.shape[1]), np.zeros(logs.shape[1])
    best = weights @ (logs.argmax(axis=1) == labels)
    for target in list(range(logs.shape[1])) * 20:
        others = power * logs + shift
        others[:, target] = -np.inf
        baseline = weights * (others.argmax(axis=1) == labels)
        for candidate in _POWERS:
            thresholds = others.max(axis=1) - candidate * logs[:, target]
            gain, offset = _find_best_shift(thresholds, weights * (labels == target) - baseline)
            if baseline.sum() + gain > best + 1e-12:
                best, power[target], shift[target] = baseline.sum() + gain, candidate, offset
    return power, shift


@pytest.mark.parametrize("class_count", [2, 3, 9])
def test_calibration_matches_the_naive_coordinate_ascent(class_count):
    probabilities = np.random.default_rng(0).dirichlet(np.ones(class_count), 90)
    labels = np.arange(90) % class_count
    calibration = maximise_uar(probabilities, labels)
    power, shift = maximise_uar_naively(probabilities, labels)
    assert calibration.power.tolist() == power.tolist()
    assert calibration.shift == pytest.approx(shift)
    assert shift.any()


def test_the_class_limit_is_scored_and_one_more_is_refused():
    table = make_feature_table(2, 1001, separation=0).with_columns(
        label=pl.format("c{}", pl.int_range(pl.len()) % 1001)
    )
    with pytest.raises(DataError, match=r"1001 labels.*limit is 1000"):
        cryctl.train(table, features="f*")
    predictions = table.filter(pl.col("label") != "c0").select(
        "label", "speaker", predicted="label"
    )
    [result] = cryctl.evaluate(predictions).results
    assert (result.metrics["uar"].value, result.chance["uar"]) == pytest.approx((1, 1e-3))


def test_a_classifiers_own_class_limit_is_refused_before_the_work():
    spy, table = SpyClassifier(), make_feature_table()
    spy.max_classes = 5
    with pytest.raises(DataError, match="6 classes, and spy takes at most 5"):
        cryctl.evaluate(table.with_columns(label="speaker"), plugin=spy.to_plugin(), features="f*")
    assert not spy.prepared_counts
