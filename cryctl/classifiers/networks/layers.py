"""The trunks, their heads and the loss, in JAX.

The weights are a dict with whichever of these keys a network has. A layer is ``(matrix, bias)``.

- ``dense``: two layers.
- ``lstm``: two levels of two directions, each ``(layer, recurrent matrix)``. The gates are in
  ONNX's order: input, output, forget, cell.
- ``step_head``: the layer that scores each step of the recurrent trunk.
- ``head``: the layer that scores a clip from the dense trunk, and then the recurrent one's mean.
"""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from cryctl.classifiers.networks.batches import TrainingBatch
from cryctl.classifiers.networks.settings import HIDDEN_WIDTH
from cryctl.neural.training import PyTree
from cryctl.plugin.contracts import Floats

LSTM_UNITS = HIDDEN_WIDTH // 2
"""The number of units in one direction."""

_AUXILIARY_WEIGHT = 0.25
_DENSE_WEIGHT = 0.65


def initialise_weights(
    random: Generator, vector_columns: int, frame_columns: int, class_count: int
) -> PyTree:
    """Use Keras's initialisers. A trunk with no columns is omitted."""

    def initialise_layer(inputs: int, outputs: int) -> tuple[Floats, Floats]:
        bound = math.sqrt(6 / (inputs + outputs))
        matrix = random.uniform(-bound, bound, (inputs, outputs))
        return matrix.astype(np.float32), np.zeros(outputs, np.float32)

    def initialise_direction(inputs: int) -> PyTree:
        matrix, bias = initialise_layer(inputs, 4 * LSTM_UNITS)
        bias[2 * LSTM_UNITS : 3 * LSTM_UNITS] = 1  # the forget gate
        orthogonal = np.linalg.qr(random.standard_normal((4 * LSTM_UNITS, LSTM_UNITS)))[0]
        return (matrix, bias), np.ascontiguousarray(orthogonal.T, np.float32)

    weights: PyTree = {}
    if vector_columns:
        weights["dense"] = [
            initialise_layer(n, HIDDEN_WIDTH) for n in (vector_columns, HIDDEN_WIDTH)
        ]
        weights["head"] = initialise_layer(HIDDEN_WIDTH * (2 if frame_columns else 1), class_count)
    if frame_columns:
        weights["lstm"] = [
            (initialise_direction(n), initialise_direction(n))
            for n in (frame_columns, HIDDEN_WIDTH)
        ]
        weights["step_head"] = initialise_layer(HIDDEN_WIDTH, class_count)
    return weights


@dataclass(frozen=True)
class NetworkLoss:
    """Cross-entropy, weighted by the sum of each clip's target."""

    clip_loss: bool

    def __call__(self, weights: PyTree, batch: TrainingBatch) -> jax.Array:
        def compute_cross_entropy(log_probabilities: jax.Array, is_recurrent: bool) -> jax.Array:
            targets = batch["targets"][: len(log_probabilities)]
            if is_recurrent:  # a clip that did not fit into a lane has no steps
                targets = targets * batch["pooling"].sum(axis=1, keepdims=True)
            return -jnp.sum(targets * log_probabilities, axis=-1).mean()

        def compute_clip_loss(logits: jax.Array, is_recurrent: bool) -> jax.Array:
            log_probabilities = jax.nn.log_softmax(logits * batch["logit_scale"])
            return compute_cross_entropy(log_probabilities, is_recurrent)

        embeddings, step_logits = apply_trunks(weights, batch)
        if step_logits is None:
            return compute_clip_loss(apply_head(weights, embeddings), False)
        step_loss = compute_cross_entropy(batch["pooling"] @ jax.nn.log_softmax(step_logits), True)
        if "head" not in weights:
            if not self.clip_loss:
                return step_loss
            loss = compute_clip_loss(batch["pooling"] @ step_logits, True)
        elif self.clip_loss:
            # Under a joint loss the dense trunk memorises the clips, and the recurrent one learns
            # nothing. So each is scored without the other, rescaled as in inverted dropout.
            (dense, recurrent), (matrix, bias) = embeddings, weights["head"]
            dense_logits = dense / _DENSE_WEIGHT @ matrix[:HIDDEN_WIDTH] + bias
            recurrent_logits = recurrent / (1 - _DENSE_WEIGHT) @ matrix[HIDDEN_WIDTH:] + bias
            loss = compute_clip_loss(dense_logits, False) + compute_clip_loss(
                recurrent_logits, True
            )
        else:
            loss = compute_clip_loss(apply_head(weights, embeddings), False)
        return loss + _AUXILIARY_WEIGHT * step_loss


def apply_trunks(weights: PyTree, batch: TrainingBatch) -> tuple[list[jax.Array], jax.Array | None]:
    """Return each trunk's clip embeddings, and the logits of all steps of all lanes, if any."""
    embeddings, step_logits = [], None
    if "dense" in weights:
        values = batch["vectors"]
        for layer, mask in zip(weights["dense"], batch["dense_dropout_mask"], strict=True):
            values = jnp.tanh(_apply_layer(layer, values)) * mask
        embeddings.append(values)
    if "lstm" in weights:
        values = batch["frames"]
        for directions, mask in zip(weights["lstm"], batch["lstm_dropout_mask"], strict=True):
            values = _apply_bilstm(directions, values, batch["step_mask"]) * mask
        values = values.reshape(-1, HIDDEN_WIDTH)
        embeddings.append(batch["pooling"] @ values)
        step_logits = _apply_layer(weights["step_head"], values)
    return embeddings, step_logits


def apply_head(weights: PyTree, embeddings: list[jax.Array]) -> jax.Array:
    return _apply_layer(weights["head"], jnp.concatenate(embeddings, axis=-1))


def _apply_bilstm(directions: PyTree, values: jax.Array, mask: jax.Array) -> jax.Array:
    step_count, lane_count, _ = values.shape
    rows, outputs = values.reshape(step_count * lane_count, -1), []
    for (layer, recurrent), reverse in zip(directions, (False, True), strict=True):
        projected = _apply_layer(layer, rows).reshape(step_count, lane_count, -1)
        outputs.append(_scan_lstm(recurrent, projected, mask, reverse=reverse))
    return jnp.concatenate(outputs, axis=-1)


def _scan_lstm(
    recurrent: jax.Array, projected: jax.Array, mask: jax.Array, *, reverse: bool
) -> jax.Array:
    def advance_step(state: PyTree, inputs: PyTree) -> tuple[PyTree, jax.Array]:
        (output, cell), (projected_step, step_mask) = state, inputs
        gates = projected_step + output @ recurrent
        input_gate, output_gate, forget_gate, candidate = jnp.split(gates, 4, axis=-1)
        cell = _apply_sigmoid(forget_gate) * cell + _apply_sigmoid(input_gate) * jnp.tanh(candidate)
        cell *= step_mask  # a zero cell gives a zero output, so padding resets the state
        output = _apply_sigmoid(output_gate) * jnp.tanh(cell)
        return (output, cell), output

    zeros = jnp.zeros((projected.shape[1], LSTM_UNITS))
    return jax.lax.scan(advance_step, (zeros, zeros), (projected, mask), reverse=reverse)[1]


def _apply_layer(layer: PyTree, values: jax.Array) -> jax.Array:
    return jnp.matmul(values, layer[0]) + jnp.asarray(layer[1])


def _apply_sigmoid(values: jax.Array) -> jax.Array:
    return 0.5 * jnp.tanh(0.5 * values) + 0.5  # XLA's tanh needs no exponential
