import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from cryctl import Predictions
from cryctl.calibration import maximise_uar
from cryctl.evaluators.auc import Auc
from cryctl.evaluators.counts import F1, Accuracy, Uar
from cryctl.evaluators.uarmax import UarMax


def make_predictions(seed, classes, clips=40):
    random = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), random.integers(classes, size=clips)])
    # Rounding makes ties and zeros.
    odds = (random.random((len(labels), classes)) + 0.3 * np.eye(classes)[labels]).round(1)
    odds[:, 0] += 0.1
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return Predictions(labels, probabilities.argmax(axis=1), probabilities)


def compute_score(evaluator, predictions, weights=None):
    weights = np.ones(len(predictions.labels)) if weights is None else weights
    return evaluator.score(evaluator.adjust(predictions), weights)


@given(st.integers(0, 999), st.integers(2, 5))
def test_weighted_scores_match_scikit_learn(seed, classes):
    predictions = make_predictions(seed, classes)
    weights = np.random.default_rng(seed).integers(1, 4, len(predictions.labels)).astype(float)
    pair, weighted = (predictions.labels, predictions.predicted), {"sample_weight": weights}
    areas = [
        metrics.roc_auc_score(predictions.labels == target, column, **weighted)
        for target, column in enumerate(predictions.probabilities.T)
    ]
    assert [
        compute_score(evaluator, predictions, weights)
        for evaluator in (Uar(), Accuracy(), F1(), Auc())
    ] == (
        pytest.approx(
            [
                metrics.balanced_accuracy_score(*pair, **weighted),
                metrics.accuracy_score(*pair, **weighted),
                metrics.f1_score(*pair, average="macro", **weighted),
                np.mean(areas),
            ]
        )
    )


@given(st.integers(0, 999), st.integers(2, 5))
def test_uarmax_is_never_below_uar(seed, classes):
    predictions = make_predictions(seed, classes)
    assert compute_score(UarMax(), predictions) >= compute_score(Uar(), predictions)
    perfect = Predictions(predictions.labels, predictions.labels, predictions.probabilities)
    assert compute_score(UarMax(), perfect) == 1


@given(st.integers(0, 999))
def test_uarmax_of_two_classes_reaches_the_best_threshold(seed):
    predictions = make_predictions(seed, 2)
    second = predictions.probabilities[:, 1].round(9)
    best = max(
        metrics.balanced_accuracy_score(predictions.labels, second >= at) for at in set(second)
    )
    assert compute_score(UarMax(), predictions) >= best - 1e-9


def test_uarmax_undoes_a_bias_and_is_the_papers_transform():
    labels = np.arange(60) % 3
    biased = (np.eye(3)[labels] + 1) * [50, 1, 0.1]
    biased /= biased.sum(axis=1, keepdims=True)
    assert set(biased.argmax(axis=1)) == {0}
    weights = maximise_uar(biased, labels)
    expected = (np.exp(weights.shift / weights.power) * biased) ** weights.power
    assert expected.argmax(axis=1).tolist() == labels.tolist()
    assert weights.apply(biased) == pytest.approx(expected / expected.sum(axis=1, keepdims=True))


def test_a_class_without_clips_is_left_out():
    labels, predicted = np.array(list(itertools.product([0, 1], [0, 1]))).T
    predictions = Predictions(labels, predicted, np.eye(3)[predicted])
    assert [compute_score(evaluator, predictions) for evaluator in (Uar(), F1(), Auc())] == [
        0.5,
        0.5,
        0.5,
    ]
