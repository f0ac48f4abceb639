import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError, UsageError
from cryctl.training.augmentation import Augmenter
from tests.experiment_data import SpyClassifier, get_probabilities, make_feature_table

IS_HELD_OUT = pl.col("speaker") == "infant02"


@pytest.mark.parametrize("sample_count", [1, 2, 100, 16_000])
def test_copies_are_finite_and_depend_only_on_the_seed_and_the_clip(sample_count):
    samples = np.random.default_rng(0).uniform(-1, 1, sample_count).astype(np.float32)
    original = samples.copy()
    copies = Augmenter(3, seed=0)(samples)
    assert np.array_equal(samples, original)
    assert all(
        copy.dtype == np.float32 and len(copy) and np.isfinite(copy).all() for copy in copies
    )
    assert all(map(np.array_equal, Augmenter(2, seed=0)(samples), copies[:2], strict=True))
    assert not np.array_equal(Augmenter(1, seed=1)(samples)[0], copies[0])


def test_copies_are_alternately_slower_and_faster_versions_of_the_clip():
    tone = np.sin(2 * np.pi * 500 * np.arange(32_000) / cryctl.RATE).astype(np.float32)
    for index, copy in enumerate(Augmenter(4, seed=0)(tone)):
        speed = len(tone) / len(copy)
        assert 0.029 < (speed - 1 if index % 2 else 1 - speed) < 0.101
        assert np.abs(np.fft.rfft(copy, 160_000)).argmax() / 10 == pytest.approx(500 * speed, abs=1)
        assert 0 < abs(20 * np.log10(copy.std() / tone.std())) < 12


def test_copies_stay_with_their_clip_and_are_never_scored(study):
    spy = SpyClassifier()
    evaluation = cryctl.evaluate("manifest.csv", plugin=spy.to_plugin(), augment=2)
    assert (evaluation.results[0].clips, evaluation.predictions.height) == (36, 36)
    assert spy.prepared_counts == [3 * 36]
    for training in spy.training_sets:
        assert np.bincount(training.speakers).tolist() == [27] * 3
        assert len(np.unique(training.features.matrix(), axis=0)) == 81
        assert (training.labels.reshape(3, -1) == training.labels[:27]).all()
        for train, test in training.splits:
            assert sorted([*train, *test]) == list(range(81))
            assert set(training.speakers[train]).isdisjoint(training.speakers[test])


def test_copies_stay_with_their_clip_where_one_speaker_is_split(study):
    spy = SpyClassifier()
    cryctl.evaluate(pl.read_csv("manifest.csv")[:18], plugin=spy.to_plugin(), augment=1)
    splits = [split for training in spy.training_sets for split in training.splits]
    assert splits
    assert all(set(train % 9).isdisjoint(test % 9) for train, test in splits)


@pytest.mark.parametrize(
    "options",
    [
        {"plugin": "svm:cry", "calibrate": True},
        {"plugin": "svm:cry", "average": True, "normalise": "personal"},
        {"plugin": "fusion", "average": True, "settings": {"fusion.classifiers": "svm:cry,svm"}},
    ],
    ids=str,
)
def test_a_saved_model_predicts_as_its_fold_does(study, options):
    table, manifest = pl.read_parquet("features.parquet"), pl.read_csv("manifest.csv")
    expected = cryctl.evaluate(table, augment=2, **options).predictions.filter(IS_HELD_OUT)
    cryctl.train(manifest.filter(~IS_HELD_OUT), augment=2, output="model.cry", **options)
    actual = cryctl.predict(manifest.filter(IS_HELD_OUT))
    assert get_probabilities(actual) == pytest.approx(get_probabilities(expected))


def test_only_an_averaging_model_needs_the_audio_to_predict(study):
    averaging, plain = (
        cryctl.train(plugin="svm:cry", augment=2, average=average) for average in (True, False)
    )
    averaged = get_probabilities(cryctl.predict(model=averaging))
    for path in study.glob("*.wav"):
        path.unlink()
    assert get_probabilities(cryctl.predict(model=plain)) != pytest.approx(averaged)
    with pytest.raises(DataError, match=r"--average.*no audio file"):
        cryctl.predict(model=averaging)


def test_invalid_uses_are_refused():
    table = make_feature_table()
    with pytest.raises(DataError, match=r"--augment.*audio"):
        cryctl.train(table, features="f*", augment=2)
    with pytest.raises(UsageError, match="needs --augment"):
        cryctl.train(table, features="f*", average=True)
    with pytest.raises(UsageError, match="--augment is 33; expected 0 to 32"):
        cryctl.train(table, features="f*", augment=33)
