"""Solvers for a linear SVM's hyperplanes, chosen by the number of clips and classes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from cryctl import _native
from cryctl.plugin.contracts import Doubles, Floats, Indices, Split, TrainingSet
from cryctl.probabilities import compute_balanced_weights

MAX_GRAM_CLIPS = 6000
"""Their Gram matrix takes 144 MB."""
MAX_PAIRWISE_CLASSES = 60
"""They have 1770 hyperplanes."""

# In units of 1 / (the mean squared norm of a clip's vector), so that they suit any features.
# The first, about 10⁻³ for ComParE, is the default unless another is significantly better.
_RELATIVE_COSTS = (6.0, 1.0, 30.0)
_MIN_STOCHASTIC_STEPS = 200_000


def create_solver(training: TrainingSet, seed: int) -> GramSolver | OneVsRestSolver:
    values, labels = training.features.matrix(), training.labels
    if training.class_count > MAX_PAIRWISE_CLASSES:
        return LeastSquaresSolver(values, labels, seed)
    if len(labels) > MAX_GRAM_CLIPS:
        return StochasticSolver(values, labels, seed)
    return GramSolver(values, labels)


class GramSolver:
    """Solves the one-vs-one duals exactly, on one Gram matrix for every cost and split.

    scikit-learn's SVC gives the same solution, but its import takes longer than a whole
    cross-validation.
    """

    pairwise = True
    max_splits = None

    def __init__(self, values: Floats, labels: Indices):
        self._values, self._labels = values, labels
        self._gram = values @ values.T
        self.costs = _compute_costs(values)

    def compute_held_out_margins(self, split: Split, costs: Sequence[float]) -> list[Doubles]:
        train, test = split
        held_out = self._gram[test]
        duals = (self._solve_duals(train, cost) for cost in costs)
        return [held_out @ coefficients.T + bias for coefficients, bias in duals]

    def fit_hyperplanes(self, cost: float) -> tuple[Doubles, Doubles]:
        coefficients, bias = self._solve_duals(np.arange(len(self._labels)), cost)
        return (coefficients @ self._values).astype(np.float64), bias

    def _solve_duals(self, rows: Indices, cost: float) -> tuple[Floats, Doubles]:
        labels = self._labels[rows].astype(np.intp)
        upper_bounds = cost * compute_balanced_weights(labels)
        return _native.solve_svm_duals(self._gram, rows.astype(np.intp), labels, upper_bounds)


class OneVsRestSolver(ABC):
    """The base class of solvers that fit one hyperplane per class."""

    pairwise = False
    max_splits = 1

    def __init__(self, values: Floats, labels: Indices, seed: int):
        self._values, self._labels, self._seed = values, labels, seed
        self.costs = _compute_costs(values)

    def compute_held_out_margins(self, split: Split, costs: Sequence[float]) -> list[Doubles]:
        train, test = split
        values, held_out = self._values[train], self._values[test]
        planes = (self._fit_subset(values, self._labels[train], cost) for cost in costs)
        return [held_out @ weights.T.astype(np.float32) + bias for weights, bias in planes]

    def fit_hyperplanes(self, cost: float) -> tuple[Doubles, Doubles]:
        return self._fit_subset(self._values, self._labels, cost)

    @abstractmethod
    def _fit_subset(
        self, values: Floats, labels: Indices, cost: float
    ) -> tuple[Doubles, Doubles]: ...


class StochasticSolver(OneVsRestSolver):
    """Averaged stochastic gradient descent on the hinge loss, in linear memory."""

    def _fit_subset(self, values: Floats, labels: Indices, cost: float) -> tuple[Doubles, Doubles]:
        from sklearn.linear_model import SGDClassifier

        estimator = SGDClassifier(
            alpha=1 / (cost * len(labels)),
            learning_rate="constant",
            eta0=min(cost, *self.costs) / 4,
            average=len(labels),
            max_iter=min(max(4, _MIN_STOCHASTIC_STEPS // len(labels)), 100),
            tol=None,
            random_state=self._seed,
        ).fit(values, labels, sample_weight=compute_balanced_weights(labels))
        weights, bias = estimator.coef_.astype(np.float64), estimator.intercept_.astype(np.float64)
        if len(bias) == 1:  # two classes share one hyperplane
            return np.vstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
        return weights, bias


class LeastSquaresSolver(OneVsRestSolver):
    """A least-squares SVM, whose one factorisation serves any number of classes."""

    def __init__(self, values: Floats, labels: Indices, seed: int):
        super().__init__(values, labels, seed)
        self.costs = self.costs[:1]

    def _fit_subset(self, values: Floats, labels: Indices, cost: float) -> tuple[Doubles, Doubles]:
        from sklearn.linear_model import Ridge

        one_hot = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        estimator = Ridge(1 / (2 * cost)).fit(values, one_hot, compute_balanced_weights(labels))
        return estimator.coef_.astype(np.float64), estimator.intercept_.astype(np.float64)


def _compute_costs(values: Floats) -> list[float]:
    squared_norm = float(np.einsum("ij,ij->i", values, values).mean(dtype=np.float64))
    return [cost / (squared_norm or 1) for cost in _RELATIVE_COSTS]
