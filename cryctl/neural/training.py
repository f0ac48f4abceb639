"""The training loop of every network. Importing it needs the ``neural`` extra.

Batches are made with numpy, random masks included, so a compiled step holds no generator and a
seed fixes the result. A step is compiled once for each loss and shape, and serves every fold.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import jax
import numpy as np
import optax

from cryctl.errors import DataError
from cryctl.neural.device import acquire_device

type PyTree = Any
"""Arrays in nested dicts, lists and tuples."""
type LossFunction = Callable[[PyTree, PyTree], jax.Array]
"""Takes weights and a batch. Equal losses share a compiled step, so avoid new closures."""

_OPTIMISERS = {
    "adam": optax.scale_by_adam(),
    "rmsprop": optax.scale_by_rms(decay=0.9, eps=1e-7, eps_in_sqrt=False),  # as in Keras
    # Orthogonal steps for convolution kernels, Adam's for the rest; a rate of -1 scales neither.
    "muon": optax.contrib.muon(
        -1.0,
        beta=0.9,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=partial(
            jax.tree.map,
            lambda w: optax.contrib.MuonDimensionNumbers((0, 1, 2), 3) if w.ndim == 4 else None,
        ),
    ),
}
_WARM_UP_FRACTION = 0.1


@dataclass(frozen=True, kw_only=True)
class TrainingSchedule:
    """The number of steps, the peak learning rate and the optimiser."""

    steps: int
    rate: float
    optimiser: Literal["adam", "rmsprop", "muon"] = "adam"
    anneal: bool = True
    """Warm up linearly over the first tenth of the steps, then decay linearly to 0."""
    weight_decay: float = 0.0

    def get_learning_rate(self, step: int) -> float:
        fraction = (step + 0.5) / self.steps
        factor = (
            min(fraction / _WARM_UP_FRACTION, (1 - fraction) / (1 - _WARM_UP_FRACTION))
            if self.anneal
            else 1
        )
        return self.rate * factor


def train_network(
    weights: PyTree,
    loss: LossFunction,
    batches: Iterator[PyTree],
    schedule: TrainingSchedule,
    progress: Callable[[float, str], None],
) -> PyTree:
    """Take a step on each batch, and return the weights as numpy arrays."""
    with acquire_device() as device:
        weights = jax.device_put(weights, device)
        optimiser_state = jax.device_put(_initialise_optimiser(weights, schedule.optimiser), device)
        mean_loss, decay = 0.0, np.float32(schedule.weight_decay)
        for step in range(schedule.steps):
            learning_rate = np.float32(schedule.get_learning_rate(step))
            weights, optimiser_state, value = _run_step(
                weights,
                optimiser_state,
                next(batches),
                learning_rate,
                decay,
                loss,
                schedule.optimiser,
            )
            mean_loss += (float(value) - mean_loss) / min(step + 1, 20)
            if not math.isfinite(mean_loss):
                raise DataError(
                    f"Training diverged: the loss is {mean_loss} at step {step + 1}. Lower the "
                    f"learning rate from {schedule.rate:g}, or normalise the features."
                )
            progress((step + 1) / schedule.steps, f"loss {mean_loss:.2f}")
        return jax.tree.map(np.array, weights)


@partial(jax.jit, static_argnames="optimiser")
def _initialise_optimiser(weights: PyTree, optimiser: str) -> PyTree:
    return _OPTIMISERS[optimiser].init(weights)


@partial(
    jax.jit,
    static_argnames=("loss", "optimiser"),
    donate_argnames=("weights", "optimiser_state"),
    # Level 1 compiles in two thirds of the time, and the step is no slower.
    compiler_options={"xla_backend_optimization_level": 1},
)
def _run_step(
    weights: PyTree,
    optimiser_state: PyTree,
    batch: PyTree,
    learning_rate: float,
    decay: float,
    loss: LossFunction,
    optimiser: str,
) -> tuple[PyTree, PyTree, jax.Array]:
    value, gradients = jax.value_and_grad(loss)(weights, batch)
    updates, optimiser_state = _OPTIMISERS[optimiser].update(gradients, optimiser_state, weights)
    weights = jax.tree.map(
        lambda w, update: w - learning_rate * (update + decay * w), weights, updates
    )
    return weights, optimiser_state, value
