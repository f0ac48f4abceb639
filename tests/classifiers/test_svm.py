import numpy as np
import pytest
from sklearn.svm import SVC

import cryctl
from cryctl import Features, Run, Stream, TrainingSet
from cryctl.classifiers import svm_solvers
from cryctl.classifiers.fusion import Fusion
from cryctl.classifiers.svm import Svm
from cryctl.training.splits import make_inner_splits


def make_training_set(labels, **vectors):
    streams = tuple(Stream(n, tuple(map(str, range(v.shape[1])))) for n, v in vectors.items())
    features = Features(streams, {name: v.astype(np.float32) for name, v in vectors.items()})
    speakers = np.arange(len(labels)) % 7
    splits = make_inner_splits(labels, speakers, speakers, 0)
    return TrainingSet(features, labels, labels.max() + 1, speakers, splits)


def make_blobs(classes, clips, seed):
    random = np.random.default_rng(seed)
    labels = random.choice(classes, clips, p=(odds := np.arange(1, classes + 1)) / odds.sum())
    return make_training_set(labels, x=random.normal(size=(clips, 20)) + 2 * np.eye(20)[labels])


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_gram_solver_matches_scikit_learn(classes):
    training = make_blobs(classes, 90, 0)
    values = training.features.matrix()
    weights, bias = svm_solvers.GramSolver(values, training.labels).fit_hyperplanes(0.05)
    reference = SVC(kernel="linear", C=0.05, class_weight="balanced").fit(values, training.labels)
    sign = -1 if classes == 2 else 1
    assert weights == pytest.approx(sign * reference.coef_, abs=2e-3)
    assert bias == pytest.approx(sign * reference.intercept_, abs=5e-3)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("max_gram_clips", [6000, 0], ids=["exact", "stochastic"])
def test_probabilities_are_calibrated_on_new_clips(classes, max_gram_clips, monkeypatch):
    monkeypatch.setattr(svm_solvers, "MAX_GRAM_CLIPS", max_gram_clips)
    model, new = Svm().fit(make_blobs(classes, 400, 0), Run()), make_blobs(classes, 3000, 1)
    assert model.pairwise == bool(max_gram_clips)
    actual, weights = model.probabilities(new.features), new.balanced_weights()
    uar = np.average(actual.argmax(axis=1) == new.labels, weights=weights)
    assert uar > {2: 0.88, 4: 0.76}[classes]
    assert np.average(actual.max(axis=1), weights=weights) == pytest.approx(uar, abs=0.05)


def test_many_classes_use_the_least_squares_solver():
    random = np.random.default_rng(0)
    means, labels = random.normal(size=(100, 150)), np.arange(700) % 100
    training, test = (
        make_training_set(labels, x=means[labels] + random.normal(size=(700, 150))) for _ in "12"
    )
    assert isinstance(svm_solvers.create_solver(training, 0), svm_solvers.LeastSquaresSolver)
    probabilities = Svm().fit(training, Run()).probabilities(test.features)
    assert np.mean(probabilities.argmax(axis=1) == labels) > 0.95
    assert probabilities.max(axis=1).mean() > 0.8


def test_fusion_gives_no_weight_to_an_uninformative_member():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=900)

    def make_probabilities(separation):
        odds = np.exp(random.normal(size=(900, 3)) + separation * np.eye(3)[labels])
        return odds / odds.sum(axis=1, keepdims=True)

    training = make_training_set(
        labels,
        first=make_probabilities(1.5),
        useless=make_probabilities(0),
        second=make_probabilities(1.5),
    )
    model = Fusion().fit(training, Run())
    assert model.weights[1] < 0.1 * min(model.weights[[0, 2]])
    fused = np.mean(model.probabilities(training.features).argmax(axis=1) == labels)
    assert fused > 0.05 + np.mean(training.features.vectors["first"].argmax(axis=1) == labels)


def test_svm_matches_the_baseline_on_emodb(corpora):
    (result,) = cryctl.evaluate(corpora / "emodb/paper.csv", plugin="svm").results
    assert result.metrics["uar"].value >= 0.795
