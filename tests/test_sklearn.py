import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import soxr
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneGroupOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import cryctl
from cryctl.audio.samples import read_audio
from cryctl.sklearn import AudioClassifier, AudioFeatures


@pytest.fixture(scope="module")
def dataset(small_corpus):
    manifest = pl.read_csv(small_corpus / "manifest.csv")
    clips = [read_audio(small_corpus / path) for path in manifest["path"]]
    return clips, manifest["label"].to_numpy(), manifest["speaker"].to_numpy()


INAPPLICABLE_CHECKS = {
    "check_n_features_in": "clips differ in length",
    "check_n_features_in_after_fitting": "clips differ in length",
    "check_estimators_dtypes": "small int64 samples are refused, as they would be silence",
    "check_classifier_data_not_an_array": "its samples are small int64 values too",
    "check_classifiers_train": "its clips are two samples long",
}


@pytest.mark.parametrize("estimator", [AudioClassifier("svm:cry"), AudioFeatures("cry")], ids=repr)
def test_estimator_checks(estimator):
    check_estimator(estimator, expected_failed_checks=INAPPLICABLE_CHECKS, on_skip=None)


def test_cross_validation_matches_evaluate(dataset, small_corpus):
    clips, labels, speakers = dataset
    actual = cross_val_predict(
        AudioClassifier("svm:cry"),
        clips,
        labels,
        groups=speakers,
        cv=LeaveOneGroupOut(),
        params={"groups": speakers},
        method="predict_proba",
    )
    table = cryctl.evaluate(small_corpus / "features.parquet", plugin="svm:cry").predictions
    assert actual == pytest.approx(table.select("^p_.*$").to_numpy(), abs=1e-4)


def test_grid_search_in_a_pipeline_with_integer_labels(dataset):
    clips, labels, speakers = dataset
    labels = np.select([labels == "crying", labels == "fussing"], [10, 9], 2)
    halve = FunctionTransformer(lambda clips: [clip / 2 for clip in clips])
    search = GridSearchCV(
        make_pipeline(halve, AudioClassifier("svm:cry")),
        {"audioclassifier__settings": [{"cost": 0.1}, {"svm.cost": 1}]},
        cv=LeaveOneGroupOut(),
    ).fit(pd.Series(clips), labels, groups=speakers)
    assert search.classes_.tolist() == [2, 9, 10]
    assert search.best_score_ > 0.6
    assert np.mean(search.predict(clips) == labels) > 0.7


def test_rate_pickling_and_saving(dataset, tmp_path):
    clips, labels, _ = dataset
    classifier = AudioClassifier("cart").fit(clips, labels)
    resampled = [soxr.resample(clip, 16_000, 32_000) for clip in clips]
    restored = pickle.loads(pickle.dumps(classifier)).set_params(rate=32_000)
    assert np.mean(restored.predict(resampled) == classifier.predict(clips)) > 0.9
    classifier.model_.save(tmp_path / "model.cry")
    assert cryctl.load(tmp_path / "model.cry").classes == tuple(classifier.classes_)
    with pytest.raises(NotFittedError):
        clone(classifier).predict(clips)


def test_transformer_gives_compare_features(dataset, small_corpus):
    clips, labels, speakers = dataset
    expected = pl.read_parquet(small_corpus / "features.parquet")["compare"].to_numpy()
    frame = AudioFeatures().set_output(transform="pandas").fit_transform(clips)
    assert np.array_equal(frame.to_numpy(), expected)
    assert frame.columns[0] == "audspec_lengthL1norm_sma_range"
    pipeline = make_pipeline(AudioFeatures("cry"), StandardScaler(), LogisticRegression())
    scores = cross_val_score(pipeline, clips, labels, groups=speakers, cv=LeaveOneGroupOut())
    assert scores.mean() > 0.6


def test_one_clip_is_not_read_as_many(dataset):
    with pytest.raises(ValueError, match="Expected 2D array"):
        AudioFeatures().transform(dataset[0][0])


@pytest.mark.parametrize("estimator", [SVC(), LogisticRegression()], ids=repr)
def test_evaluate_cross_validates_an_estimator_on_the_speakers(small_corpus, estimator):
    table = pl.read_parquet(small_corpus / "features.parquet")
    evaluation = cryctl.evaluate(table, plugin=estimator, features="cry")
    expected = cross_val_predict(
        make_pipeline(StandardScaler(), estimator),
        table["cry"].to_numpy(),
        table["label"].to_numpy(),
        groups=table["speaker"].to_numpy(),
        cv=LeaveOneGroupOut(),
    )
    assert evaluation.results[0].plugin == type(estimator).__name__
    assert evaluation.predictions["predicted"].to_list() == expected.tolist()


def test_the_seed_fixes_an_unseeded_estimator(small_corpus):
    first, second = (
        cryctl.evaluate(
            small_corpus / "features.parquet", plugin=RandomForestClassifier(5), features="cry"
        ).predictions
        for _ in range(2)
    )
    assert first.equals(second)


@pytest.mark.parametrize("plugin", [AudioClassifier(), make_pipeline(AudioFeatures(), SVC()), SVC])
def test_evaluate_refuses_what_cannot_take_vectors(small_corpus, plugin):
    with pytest.raises(cryctl.UsageError, match="expected"):
        cryctl.evaluate(small_corpus / "features.parquet", plugin=plugin)
