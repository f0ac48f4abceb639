"""Late fusion of classifiers by a weighted product of their probabilities.

The weights minimise the log loss on held-out training speakers. They are non-negative, so an
uninformative member gets 0 and does not degrade the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cryctl.classifiers.validation import check_array
from cryctl.plugin.contracts import (
    Classifier,
    Doubles,
    Features,
    Model,
    Run,
    State,
    Stream,
    TrainingSet,
    setting,
)
from cryctl.probabilities import compute_softmax

_PROBABILITY_FLOOR = 1e-4  # so that a probability of 0 from one member does not exclude a class
_RIDGE = 1e-3  # keeps the weights finite if a member is always correct


@dataclass(frozen=True)
class Fusion(Classifier):
    """Late fusion of any installed classifiers."""

    classifiers: tuple[str, ...] = setting(
        ("svm", "stbf"), "The members, as in --plugin: svm:whisper,stbf for example."
    )

    def __post_init__(self) -> None:
        if len(set(self.classifiers)) < 2:
            raise ValueError(
                f"classifiers is {self.classifiers}; expected two or more, separated by commas."
            )

    def members(self) -> Sequence[str]:
        return self.classifiers

    def fit(self, training: TrainingSet, run: Run) -> FusionModel:
        from scipy.optimize import minimize

        logs, clip_weights = (
            _get_log_probabilities(training.features),
            training.balanced_weights() / len(training.labels),
        )
        one_hot = np.eye(training.class_count)[training.labels]

        def compute_loss(weights: Doubles) -> tuple[float, Doubles]:
            fused = _fuse_probabilities(logs, weights)
            log_loss = -clip_weights @ np.log((fused * one_hot).sum(axis=1))
            gradient = np.einsum("ncm,nc,n->m", logs, fused - one_hot, clip_weights)
            return log_loss + _RIDGE * weights @ weights, gradient + 2 * _RIDGE * weights

        uniform = np.full(logs.shape[2], 1 / logs.shape[2])
        weights = minimize(compute_loss, uniform, jac=True, bounds=[(0, 10)] * len(uniform)).x
        # If no member beats chance, their mean still ranks the classes.
        return FusionModel(weights if weights.any() else uniform / 100)

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> FusionModel:
        return FusionModel(check_array(state, "weights", np.float64, (len(streams),)))


@dataclass(frozen=True)
class FusionModel(Model):
    """A weight for each member."""

    weights: Doubles

    def probabilities(self, features: Features) -> Doubles:
        return _fuse_probabilities(_get_log_probabilities(features), self.weights)

    def state(self) -> State:
        return {"weights": self.weights}

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        return [f"{s.name}: weight {w:.2f}" for s, w in zip(streams, self.weights, strict=True)]


def _get_log_probabilities(features: Features) -> Doubles:
    """Return ``(clips, classes, members)``."""
    probabilities = np.stack([features.vectors[stream.name] for stream in features.streams], axis=2)
    return np.log(probabilities.astype(np.float64) + _PROBABILITY_FLOOR)


def _fuse_probabilities(logs: Doubles, weights: Doubles) -> Doubles:
    return compute_softmax(logs @ weights)
