"""Metrics from per-class counts. A class without clips has no recall, and is excluded."""

from dataclasses import dataclass

import numpy as np

from cryctl.plugin.contracts import Doubles, Evaluator, Predictions


@dataclass(frozen=True)
class Uar(Evaluator):
    """The mean of the per-class recalls."""

    def score(self, predictions: Predictions, weights: Doubles) -> float:
        correct, true, _ = _count_by_class(predictions, weights)
        return _average_ratios(correct, true)


@dataclass(frozen=True)
class Accuracy(Evaluator):
    """The fraction of clips classified correctly."""

    def score(self, predictions: Predictions, weights: Doubles) -> float:
        return float(weights @ (predictions.labels == predictions.predicted) / weights.sum())


@dataclass(frozen=True)
class F1(Evaluator):
    """The macro-averaged F1 of the classes that occur or are predicted."""

    def score(self, predictions: Predictions, weights: Doubles) -> float:
        correct, true, predicted = _count_by_class(predictions, weights)
        return _average_ratios(2 * correct, true + predicted)


def _count_by_class(predictions: Predictions, weights: Doubles) -> tuple[Doubles, ...]:
    """Return the correct, true and predicted counts, without a quadratic confusion matrix."""
    labels, predicted = predictions.labels, predictions.predicted
    pairs = (labels, weights * (labels == predicted)), (labels, weights), (predicted, weights)
    class_count = predictions.probabilities.shape[1]
    return tuple(np.asarray(np.bincount(*pair, class_count), np.float64) for pair in pairs)


def _average_ratios(numerators: Doubles, denominators: Doubles) -> float:
    is_defined = denominators > 0
    return float(np.mean(numerators[is_defined] / denominators[is_defined]))
