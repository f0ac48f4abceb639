"""Multinomial ridge logistic regression, which combines binary detectors into one classifier.

It is solved here because importing scikit-learn takes longer than cross-validating with it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cryctl.classifiers.validation import check_array
from cryctl.plugin.contracts import Doubles, Indices, State
from cryctl.probabilities import compute_softmax

_TOLERANCE = 1e-6
_MAX_NEWTON_STEPS = 100


@dataclass(frozen=True)
class Logistic:
    """A linear map from inputs to the logits."""

    coefficients: Doubles
    """``(inputs + 1, classes)``; the last row is the intercept."""

    @classmethod
    def fit(
        cls,
        inputs: NDArray[np.floating[Any]],
        labels: Indices,
        class_count: int,
        *,
        ridge: float,
        weights: Doubles | None = None,
        prior: Doubles | None = None,
    ) -> Logistic:
        """Minimise the summed, weighted log loss plus ``ridge / 2`` × the squared coefficients.

        ``ridge`` is scikit-learn's ``1 / C``. The inputs are not rescaled. The penalty
        shrinks the coefficients towards ``prior``, which is ``(inputs, classes)``, or else to 0.
        """
        weights = np.ones(len(labels)) if weights is None else weights
        centre = inputs.mean(axis=0, dtype=np.float64)
        design = np.column_stack([inputs - centre, np.ones(len(labels))])
        # A tiny penalty keeps the intercept of a class without clips finite.
        penalty = np.append(np.full(len(centre), ridge), 1e-6)[:, None]
        start = np.zeros((design.shape[1], class_count))
        start[:-1] = 0 if prior is None else prior
        targets = np.eye(class_count)[labels]
        coefficients = _minimise_loss(design, targets, weights[:, None], penalty, start)
        coefficients[-1] -= centre @ coefficients[:-1]
        return cls(coefficients)

    def probabilities(self, inputs: NDArray[np.floating[Any]]) -> Doubles:
        """Return ``(clips, classes)``."""
        # Unlike BLAS, einsum gives bit-identical results for a row alone and in a batch.
        logits = np.einsum(
            "ni,ik->nk", inputs.astype(np.float64, order="C"), self.coefficients[:-1]
        )
        return compute_softmax(logits + self.coefficients[-1])

    def state(self) -> State:
        """Return the entry to add to a model's state."""
        return {"logistic": self.coefficients}

    @classmethod
    def restore(cls, state: State, input_count: int, class_count: int) -> Logistic:
        """Validate and read an untrusted ``state``."""
        shape = input_count + 1, class_count
        return cls(check_array(state, "logistic", np.float64, shape, limit=1e30))


def _minimise_loss(
    design: Doubles, targets: Doubles, weights: Doubles, penalty: Doubles, start: Doubles
) -> Doubles:
    """Take Newton steps, halving each until it lowers the loss."""

    def evaluate_loss(coefficients: Doubles) -> tuple[float, Doubles]:
        probabilities = compute_softmax(design @ coefficients)
        losses = -np.log((probabilities * targets).sum(axis=1, keepdims=True) + 1e-300)
        regularisation = (penalty * (coefficients - start) ** 2).sum() / 2
        return (weights * losses).sum() + regularisation, probabilities

    coefficients = start.copy()
    loss, probabilities = evaluate_loss(coefficients)
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = design.T @ (weights * (probabilities - targets)) + penalty * (
            coefficients - start
        )
        if abs(gradient).max() <= _TOLERANCE * weights.sum():
            break
        step = _solve_newton_step(design, weights, penalty, probabilities, gradient)
        while (trial := evaluate_loss(coefficients + step))[0] > loss and abs(step).max() > 1e-12:
            step /= 2
        coefficients += step
        loss, probabilities = trial
    return coefficients


def _solve_newton_step(
    design: Doubles, weights: Doubles, penalty: Doubles, probabilities: Doubles, gradient: Doubles
) -> Doubles:
    """Run truncated conjugate gradients; with many classes, the Hessian is too large to form."""
    step, residual, direction = np.zeros_like(gradient), -gradient, -gradient
    initial_norm = norm = np.vdot(gradient, gradient)
    for _ in range(gradient.size):
        change = probabilities * (design @ direction)
        change -= probabilities * change.sum(axis=1, keepdims=True)
        hessian_product = design.T @ (weights * change) + penalty * direction
        step_size = norm / np.vdot(direction, hessian_product)
        step += step_size * direction
        residual = residual - step_size * hessian_product
        norm, previous_norm = np.vdot(residual, residual), norm
        if norm < 0.01 * initial_norm:
            break
        direction = residual + norm / previous_norm * direction
    return step
