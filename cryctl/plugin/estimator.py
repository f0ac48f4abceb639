"""Adapts a scikit-learn estimator to the ``Classifier`` contract, for cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cryctl.errors import UsageError
from cryctl.plugin.contracts import (
    Classifier,
    Doubles,
    Features,
    Model,
    Run,
    State,
    Stream,
    TrainingSet,
)
from cryctl.probabilities import compute_softmax

_CANNOT_SAVE = (
    "A scikit-learn estimator can be evaluated but not saved, as a model file holds no pickle. "
    "Fit it in a Pipeline after cryctl.sklearn.AudioFeatures, or write a classifier plugin."
)


class EstimatorClassifier(Classifier):
    """Fits a clone of ``estimator`` to the vector streams of each fold."""

    streams = ("compare",)

    def __init__(self, estimator: Any) -> None:
        if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
            raise UsageError(
                f"plugin is {estimator!r}; expected a classifier's name or a scikit-learn "
                "classifier."
            )
        if isinstance(estimator, type):
            raise UsageError(f"plugin is a class; expected an instance: {estimator.__name__}().")
        parts = [estimator, *estimator.get_params().values()]
        if any(getattr(part, "takes_audio", False) for part in parts):
            raise UsageError(
                f"plugin is {estimator!r}, which takes audio; expected an estimator that takes "
                "feature vectors. Pass the cryctl classifier's name, or the steps after the "
                "feature extraction."
            )
        self.estimator = estimator

    def fit(self, training: TrainingSet, run: Run) -> Model:
        from sklearn.base import clone

        estimator = clone(self.estimator)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, run.seed))
        return EstimatorModel(estimator.fit(training.features.matrix(), training.labels))

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> Model:
        raise UsageError(_CANNOT_SAVE)


@dataclass(frozen=True)
class EstimatorModel(Model):
    """A fitted estimator. One without ``predict_proba`` gives the softmax of its margins."""

    estimator: Any

    def probabilities(self, features: Features) -> Doubles:
        estimator, matrix = self.estimator, features.matrix()
        if hasattr(estimator, "predict_proba"):
            return np.asarray(estimator.predict_proba(matrix), np.float64)
        predicted = np.eye(len(estimator.classes_))[estimator.predict(matrix)]
        if not hasattr(estimator, "decision_function"):
            return np.asarray(predicted)
        margins = np.asarray(estimator.decision_function(matrix), np.float64)
        if margins.ndim == 1:
            return compute_softmax(np.column_stack([np.zeros_like(margins), margins]))
        if margins.shape != predicted.shape:
            return np.asarray(predicted)
        # An SVC resolves tied votes differently in predict, whose class must rank first.
        is_overruled = predicted[np.arange(len(margins)), margins.argmax(axis=1)] == 0
        margins[is_overruled] += (
            predicted[is_overruled] * (np.ptp(margins[is_overruled], 1) + 1e-6)[:, None]
        )
        return compute_softmax(margins)

    def state(self) -> State:
        raise UsageError(_CANNOT_SAVE)
