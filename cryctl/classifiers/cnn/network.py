"""The network of ``architecture`` in JAX. Importing it needs the ``neural`` extra.

Every hidden layer has a kernel of shape ``(steps, bands, inputs, outputs)``. The two output layers
are plain matrices, for which the Muon optimiser uses Adam: an orthogonalised update has the same
size however small the error is.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from numpy.random import Generator

from cryctl.classifiers.cnn.architecture import STRIDE, Architecture, ReceptiveField
from cryctl.extractors.spectrogram import BANDS, SILENCE_DB
from cryctl.plugin.contracts import Floats

type Weights = dict[str, tuple[Floats, Floats]]
"""Each layer's kernel and bias."""

CENTRE_DB = -35.0
"""The level, relative to the peak, that the first layer receives as 0."""
VARIANCE_EPSILON = 0.01


class Logits(NamedTuple):
    """The network's outputs, with a row for each whole window."""

    classes: jax.Array
    auxiliary: jax.Array
    """Computed below the context pooling. A loss on it speeds up the training of those layers."""


def create_weights(
    architecture: Architecture, class_count: int, auxiliary_class_count: int, rng: Generator
) -> Weights:
    """Return He-initialised weights."""
    weights: Weights = {}

    def add_layer(name: str, *shape: int, scale: float = 1) -> None:
        kernel = rng.normal(0, scale * np.sqrt(2 / np.prod(shape[:-1])), shape)
        weights[name] = kernel.astype(np.float32), np.zeros(shape[-1], np.float32)

    feature_count, width = 0, architecture.channel_count
    for branch, layers in architecture.branches.items():
        input_count, band_count = STRIDE, BANDS
        for index, layer in enumerate(layers):
            kernel_size = layer.field.size, layer.band_count
            add_layer(f"{branch}_{index}", *kernel_size, input_count, layer.channel_count)
            input_count = layer.channel_count
            band_count = (band_count - layer.band_count) // layer.band_stride + 1
        feature_count += input_count * band_count
    add_layer("projection", 1, 1, feature_count, width)
    for index in range(len(architecture.dilations)):
        add_layer(f"temporal_{index}", 3, 1, width, width, scale=0.4)
    add_layer("hidden", 1, 1, 3 * width, width, scale=0.5)
    add_layer("classes", width, class_count, scale=0.1)
    add_layer("auxiliary", width, auxiliary_class_count, scale=0.1)
    return weights


def compute_logits(
    architecture: Architecture, weights: Weights, frames: ArrayLike, dropout_mask: ArrayLike = 1
) -> Logits:
    """Score ``frames``, a whole number of steps.

    ``dropout_mask`` scales the input of the context pooling; ``get_dropout_shape`` gives its shape.
    """

    def apply_dense(name: str, *parts: jax.Array) -> jax.Array:
        kernel, bias = weights[name]
        return jnp.hstack(parts) @ kernel.reshape(-1, len(bias)) + bias

    def apply_branch(branch: str, x: jax.Array) -> jax.Array:
        for index, layer in enumerate(architecture.branches[branch]):
            kernel, bias = map(jnp.asarray, weights[f"{branch}_{index}"])
            if layer.band_count == x.shape[1]:  # XLA's matrix product is faster on a CPU
                flat, size = x.reshape(len(x), -1), layer.field.size
                steps = (flat[offset : len(x) - size + 1 + offset] for offset in range(size))
                x = apply_dense(f"{branch}_{index}", *steps)[:, None]
            else:
                strides, layout = (1, layer.band_stride), ("NHWC", "HWIO", "NHWC")
                x = jax.lax.conv_general_dilated(
                    x[None], kernel, strides, "VALID", None, None, layout
                )
                x = x[0] + bias
            x = jax.nn.relu(x)
        return x.transpose(0, 2, 1).reshape(len(x), -1)

    x = _normalise_levels(architecture, jnp.reshape(frames, (-1, STRIDE, BANDS)))
    x = x.transpose(0, 2, 1)  # the frames of a step are its channels
    x = apply_dense("projection", *(apply_branch(branch, x) for branch in architecture.branches))
    x = jax.nn.standardize(x, epsilon=VARIANCE_EPSILON)
    for index, dilation in enumerate(architecture.dilations):
        past, present, future = x[: -2 * dilation], x[dilation:-dilation], x[2 * dilation :]
        x = present + jax.nn.relu(apply_dense(f"temporal_{index}", past, present, future))
    x = jax.nn.standardize(x, epsilon=VARIANCE_EPSILON) * dropout_mask

    field = architecture.context_field
    pools = (
        _pool_steps(jnp.add, x, field.size) / field.size,
        _pool_steps(jnp.maximum, x, field.size),
    )
    x = crop_steps(x, field)
    hidden = jax.nn.relu(apply_dense("hidden", x, *pools))
    return Logits(apply_dense("classes", hidden), apply_dense("auxiliary", x))


def get_dropout_shape(architecture: Architecture, frame_count: int) -> tuple[int, int]:
    step_count = frame_count // STRIDE - architecture.field.size + architecture.context_field.size
    return step_count, architecture.channel_count


def crop_steps(values: jax.Array, field: ReceptiveField) -> jax.Array:
    """Remove the rows that are only context to a layer with the receptive field ``field``."""
    return values[field.past : len(values) - field.future]


def create_sharpening_matrix() -> Floats:
    """Return the matrix that scales decibels to about ±1, harmonics more than their envelope."""
    bands = np.arange(BANDS)
    smoothing = np.exp(-0.5 * np.minimum(((bands[:, None] - bands) / 4) ** 2, 40))
    smoothing /= smoothing.sum(axis=0)
    return np.asarray((np.eye(BANDS) - smoothing) / 6 + smoothing / 20, np.float32)


def pool_windows[T](
    join: Callable[[T, T], T], crop: Callable[[T, ReceptiveField], T], values: T, size: int
) -> T:
    """Reduce every run of ``size`` steps with ``join``, in O(log ``size``) array operations."""
    if size == 1:
        return values
    if size % 2:
        head = pool_windows(join, crop, crop(values, ReceptiveField(0, 1)), size - 1)
        return join(head, crop(values, ReceptiveField(size - 1, 0)))
    halves = pool_windows(join, crop, values, half := size // 2)
    return join(crop(halves, ReceptiveField(0, half)), crop(halves, ReceptiveField(half, 0)))


def _pool_steps(
    join: Callable[[jax.Array, jax.Array], jax.Array], values: jax.Array, size: int
) -> jax.Array:
    return pool_windows(join, crop_steps, values, size)


def _normalise_levels(architecture: Architecture, steps: jax.Array) -> jax.Array:
    field, range_db = architecture.peak_field, architecture.range_db
    peaks = _pool_steps(jnp.maximum, steps.max(axis=(1, 2)), field.size)
    peaks = jnp.maximum(peaks, SILENCE_DB + range_db)
    levels = jnp.maximum(crop_steps(steps, field) - peaks[:, None, None], -range_db)
    return (levels - CENTRE_DB) @ create_sharpening_matrix()
