"""The class weights of UARmax: Huckvale (2018), section 3.5.

The paper maps the probability p of class j to (a_j · p) ^ b_j. Its logarithm is
``power_j · ln p + shift_j``, with ``power = b`` and ``shift = b · ln a``; those are searched.
"""

from dataclasses import dataclass

import numpy as np

from cryctl.plugin.contracts import Doubles, Indices
from cryctl.probabilities import compute_softmax

_POWERS = (1.0, 0.8, 1.25, 0.6, 1.6, 0.4, 2.5, 0.25, 4.0)
_MAX_SWEEPS = 20
_MIN_PROBABILITY = 1e-300


@dataclass(frozen=True)
class Calibration:
    """A power and a shift for each class."""

    power: Doubles
    shift: Doubles

    def apply(self, probabilities: Doubles) -> Doubles:
        """Return the reweighted probabilities, with each row summing to 1."""
        return compute_softmax(self.power * _compute_logs(probabilities) + self.shift)


def maximise_uar(probabilities: Doubles, labels: Indices) -> Calibration:
    """Maximise UAR by coordinate ascent over the classes, starting from the identity."""
    logs, clips = _compute_logs(probabilities), np.arange(len(labels))
    weights = 1 / np.bincount(labels)[labels]
    power, shift = np.ones(logs.shape[1]), np.zeros(logs.shape[1])
    # Tracking each clip's two best classes keeps a sweep linear in the number of classes.
    scores = logs.copy()
    top_two = _find_top_two(scores)
    best_total = weights @ (top_two[:, 0] == labels)
    for _ in range(_MAX_SWEEPS):
        previous_total = best_total
        for target in range(logs.shape[1]):
            competitors = np.where(top_two[:, 0] == target, top_two[:, 1], top_two[:, 0])
            competitor_scores, baseline = (
                scores[clips, competitors],
                weights * (competitors == labels),
            )
            gains = weights * (labels == target) - baseline
            for candidate in _POWERS:
                thresholds = competitor_scores - candidate * logs[:, target]
                gain, candidate_shift = _find_best_shift(thresholds, gains)
                if baseline.sum() + gain > best_total + 1e-12:
                    best_total = baseline.sum() + gain
                    power[target], shift[target] = candidate, candidate_shift
            scores[:, target] = power[target] * logs[:, target] + shift[target]
            is_stale = (top_two == target).any(axis=1)
            is_stale |= scores[:, target] >= scores[clips, top_two[:, 1]]
            top_two[is_stale] = _find_top_two(scores[is_stale])
        if best_total == previous_total:
            break
    return Calibration(power, shift)


def _find_top_two(scores: Doubles) -> Indices:
    """Return the columns of each row's highest and second-highest score; the first wins a tie."""
    first = scores.argmax(axis=1)
    second = np.where(np.arange(scores.shape[1]) == first[:, None], -np.inf, scores).argmax(axis=1)
    return np.column_stack([first, second])


def _find_best_shift(thresholds: Doubles, gains: Doubles) -> tuple[float, float]:
    """Return the highest sum of ``gains`` over the thresholds below a shift, and that shift."""
    order = np.argsort(thresholds)
    sorted_thresholds = thresholds[order]
    edges = np.concatenate(
        [sorted_thresholds[:1] - 2, sorted_thresholds, sorted_thresholds[-1:] + 2]
    )
    totals = np.concatenate([[0], np.cumsum(gains[order])])
    totals[np.diff(edges) < 1e-9] = -np.inf  # no shift separates tied clips
    best = totals.argmax()
    return totals[best], (edges[best] + edges[best + 1]) / 2


def _compute_logs(probabilities: Doubles) -> Doubles:
    return np.log(np.maximum(probabilities, _MIN_PROBABILITY))
