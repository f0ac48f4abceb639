"""A linear support vector machine: Huckvale (2018), section 3.3.

Classes are weighted to be balanced, which the paper states only for its networks. There is one
margin per pair of classes or, for the one-vs-rest solvers, per class. One slope converts margins to
log-odds. The slope and the cost are fitted on held-out training speakers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cryctl.classifiers.svm_solvers import create_solver
from cryctl.classifiers.validation import check_array
from cryctl.plugin.contracts import (
    Classifier,
    Doubles,
    Features,
    Indices,
    Model,
    Run,
    State,
    Stream,
    TrainingSet,
    setting,
)
from cryctl.probabilities import compute_balanced_weights, compute_softmax

_SLOPES = np.geomspace(0.25, 16, 25)
_UNTUNED_SLOPE = 2.0
_MIN_STANDARD_ERRORS = 2
_DESCRIBED_COLUMN_COUNT = 10


@dataclass(frozen=True)
class Svm(Classifier):
    """The paper's baseline classifier."""

    cost: float | None = setting(
        None,
        "The regularisation parameter C; none selects it on the training speakers.",
        low=1e-12,
        high=1e4,
    )

    streams = ("compare",)
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {"cost": 1e-5}}

    def fit(self, training: TrainingSet, run: Run) -> SvmModel:
        solver = create_solver(training, run.seed)
        costs = solver.costs if self.cost is None else [self.cost]
        chosen, slopes = 0, [_UNTUNED_SLOPE]
        if splits := training.splits[: solver.max_splits]:
            margins = []
            for index, split in enumerate(splits):
                run.progress(index / (len(splits) + 1), "selecting the cost")
                margins.append(solver.compute_held_out_margins(split, costs))
            labels = training.labels[np.concatenate([test for _, test in splits])]
            trials = [
                _fit_slope(
                    np.concatenate(cost_margins), labels, training.class_count, solver.pairwise
                )
                for cost_margins in zip(*margins, strict=True)
            ]
            chosen = _select_cost(np.array([losses for losses, _ in trials]))
            slopes = [slope for _, slope in trials]
        cost, slope = costs[chosen], slopes[chosen]
        weights, bias = solver.fit_hyperplanes(cost)
        return SvmModel(slope * weights, slope * bias, training.class_count, solver.pairwise, cost)

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> SvmModel:
        pairwise = bool(state["pairwise"])
        plane_count = class_count * (class_count - 1) // 2 if pairwise else class_count
        width = sum(len(stream.columns) for stream in streams)
        weights = check_array(state, "weights", np.float64, (plane_count, width))
        bias = check_array(state, "bias", np.float64, (plane_count,))
        return SvmModel(weights, bias, class_count, pairwise, float(state["cost"]))


@dataclass(frozen=True)
class SvmModel(Model):
    """Hyperplanes, with the slope multiplied in."""

    weights: Doubles
    bias: Doubles
    class_count: int
    pairwise: bool
    cost: float

    def probabilities(self, features: Features) -> Doubles:
        margins = features.matrix() @ self.weights.T + self.bias
        return couple_margins(margins, self.class_count, self.pairwise)

    def state(self) -> State:
        return {
            "weights": self.weights,
            "bias": self.bias,
            "pairwise": self.pairwise,
            "cost": self.cost,
        }

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        columns = [column for stream in streams for column in stream.columns]
        strongest = np.argsort(-np.square(self.weights).sum(axis=0))[:_DESCRIBED_COLUMN_COUNT]
        heading = f"Cost {self.cost:.2g}. The features with the largest weights:"
        return [heading, *(f"  {columns[index]}" for index in strongest)]


def couple_margins(margins: Doubles, class_count: int, pairwise: bool) -> Doubles:
    """Convert log-odds to probabilities, with the pairwise coupling of Price et al. (1994)."""
    if not pairwise:
        return compute_softmax(margins)
    first, second = np.triu_indices(class_count, 1)
    odds_against = np.ones((len(margins), class_count, class_count))
    odds_against[:, second, first] = odds = np.exp(margins.clip(-300, 300))
    odds_against[:, first, second] = 1 / odds
    scores = 1 / odds_against.sum(axis=2)
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def _fit_slope(
    margins: Doubles, labels: Indices, class_count: int, pairwise: bool
) -> tuple[Doubles, float]:
    """Return each held-out clip's class-balanced log loss at the best slope, and that slope."""
    clip_weights, spread = (
        compute_balanced_weights(labels),
        max(float(np.abs(margins).mean()), 1e-12),
    )
    best = np.full(len(labels), np.inf), _UNTUNED_SLOPE
    for slope in _SLOPES / spread:
        true_probabilities = couple_margins(slope * margins, class_count, pairwise)[
            np.arange(len(labels)), labels
        ]
        losses = -clip_weights * np.log(true_probabilities + 1e-9)
        if losses.sum() > best[0].sum():
            break
        best = losses, float(slope)
    return best


def _select_cost(losses: Doubles) -> int:
    """Return the row with the lowest loss if it is significantly below the first, otherwise 0."""
    excess = losses - losses[0]
    errors = excess.std(axis=1) / np.sqrt(losses.shape[1])
    return int(np.argmin(excess.mean(axis=1) + _MIN_STANDARD_ERRORS * errors))
