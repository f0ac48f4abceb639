"""Trains the network on scenes that are mixed from a bank."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cryctl.classifiers.cnn import network
from cryctl.classifiers.cnn.architecture import Architecture
from cryctl.classifiers.cnn.conversion import convert_weights
from cryctl.extractors.spectrogram import BANDS, SILENCE_DB
from cryctl.neural.training import TrainingSchedule, train_network
from cryctl.plugin.contracts import Doubles, Floats
from cryctl.progress import show_progress
from recipes.cry_detector.bank import Bank, Category, FrameLabel
from recipes.cry_detector.scenes import (
    MIN_MEAN_SCENE_FRAMES,
    NO_CATEGORY,
    SceneSequence,
    mix_sequence,
)

_SEQUENCE_FRAMES = 6144
_CRY_FRACTION = 0.37
"""The fraction of the scenes that are of crying."""
_LABEL_WEIGHTS = {
    FrameLabel.CRY: 1.0,
    FrameLabel.BABBLE: 2.0,
    FrameLabel.OTHER: 2.0,
    FrameLabel.PAUSE: 0.4,  # a pause that is scored as crying is a smaller error than a false alarm
    FrameLabel.UNCERTAIN: 0.0,
}
_FROZEN_LAYERS = ("texture_0", "texture_1")
"""Their gradients take much of the time of a step on a CPU."""
_DROPOUT = 0.1
_WEIGHT_DECAY = 0.1
_AUXILIARY_WEIGHT = 0.3
_PEAK_WEIGHT = 0.15
_MEAN_SCENE_FRAMES = 300
_ABSENT_LOGIT = -50.0
_EASY_WEIGHT = 0.1
"""The sampling weight of a negative clip is this plus its peak score."""
_UNMINED_PEAK = 0.2
_MINING_PAUSE_FRAMES = 60


class Round(NamedTuple):
    """Hard-negative mining, then one run of the optimiser from warm-up to a learning rate of 0."""

    step_count: int
    learning_rate: float


@dataclass(frozen=True)
class Stage:
    """Some rounds of training on one set of categories."""

    name: str
    architecture: Architecture
    classes: tuple[str, ...]
    """The first is ``cry``, and the last is the background."""
    categories: tuple[Category, ...]
    rounds: tuple[Round, ...]
    base_fraction: float = 0
    """The result is averaged with the base stage's weights, which have this fraction."""


class _Batch(NamedTuple):
    sequence: SceneSequence
    dropout_mask: Floats
    frozen_weights: network.Weights


def train_stage(
    stage: Stage,
    bank: Bank,
    initial_weights: network.Weights,
    excluded_recordings: Collection[int],
) -> network.Weights:
    """Train on ``bank``, which holds the stage's categories, without the excluded recordings."""
    rng = np.random.default_rng(zlib.crc32(stage.name.encode()))
    weights = _resize_output_layers(stage, initial_weights, rng)
    is_allowed = ~np.isin(bank.recordings, list(excluded_recordings))
    background_shares = [category.background_share for category in stage.categories]
    background_weights = _divide_shares(background_shares, bank, is_allowed)
    for index, (step_count, learning_rate) in enumerate(stage.rounds, 1):
        clip_weights = _divide_shares([one.share for one in stage.categories], bank, is_allowed)
        clip_weights = _mine_hard_negatives(stage, bank, weights, clip_weights)
        frozen = {name: weights[name] for name in _FROZEN_LAYERS}
        trainable = {name: layer for name, layer in weights.items() if name not in frozen}
        batches = _iter_batches(stage, bank, clip_weights, background_weights, frozen, rng)
        schedule = TrainingSchedule(
            steps=step_count, rate=learning_rate, optimiser="muon", weight_decay=_WEIGHT_DECAY
        )
        with show_progress(f"Training {stage.name}, round {index}") as report_progress:
            loss = _Loss(stage.architecture)
            weights = frozen | train_network(trainable, loss, batches, schedule, report_progress)
    return weights


def _resize_output_layers(
    stage: Stage, weights: network.Weights, rng: Generator
) -> network.Weights:
    """Start a new class as a copy of the background, and the auxiliary layer anew if it must."""
    class_count, category_count = len(stage.classes), len(stage.categories)
    kernel, bias = weights["classes"]
    if len(bias) != class_count:
        columns = [0] + [-1] * (class_count - 1)
        weights = weights | {"classes": (kernel[:, columns], bias[columns])}
    if "auxiliary" not in weights or len(weights["auxiliary"][1]) != category_count:
        new_weights = network.create_weights(stage.architecture, class_count, category_count, rng)
        weights = weights | {"auxiliary": new_weights["auxiliary"]}
    return weights


def _divide_shares(shares: Sequence[float], bank: Bank, is_allowed: NDArray[np.bool_]) -> Doubles:
    """Divide each category's share evenly among its allowed clips."""
    clip_counts = np.bincount(bank.categories, is_allowed, len(shares))
    return np.asarray(is_allowed * (shares / np.maximum(clip_counts, 1))[bank.categories])


def _mine_hard_negatives(
    stage: Stage, bank: Bank, weights: network.Weights, clip_weights: Doubles
) -> Doubles:
    """Weight each negative clip by its peak score, and give the cries ``_CRY_FRACTION`` in all."""
    categories, model = stage.categories, convert_weights(stage.architecture, weights)
    is_cry = np.array([one.label == FrameLabel.CRY for one in categories])[bank.categories]
    is_mined = np.array([one.is_mined for one in categories])[bank.categories] & (clip_weights > 0)
    peaks = np.full(len(clip_weights), _UNMINED_PEAK)
    pause = np.full((_MINING_PAUSE_FRAMES, BANDS), SILENCE_DB, np.float32)
    for clips in batched(np.flatnonzero(is_mined), 200, strict=False):
        parts = [
            np.vstack([pause, bank.levels[bank.offsets[i] :][: bank.lengths[i]]]) for i in clips
        ]
        starts = np.cumsum([0, *map(len, parts[:-1])]) // model.stride
        peaks[list(clips)] = np.maximum.reduceat(model.score_clip(np.vstack(parts))[:, 0], starts)
    cry_weights, other_weights = (
        clip_weights * is_cry,
        clip_weights * ~is_cry * (_EASY_WEIGHT + peaks),
    )
    cry_weights *= _CRY_FRACTION / cry_weights.sum()
    return np.asarray(cry_weights + other_weights * (1 - _CRY_FRACTION) / other_weights.sum())


def _iter_batches(
    stage: Stage,
    bank: Bank,
    clip_weights: Doubles,
    background_weights: Doubles,
    frozen_weights: network.Weights,
    rng: Generator,
) -> Iterator[_Batch]:
    arrays = jax.device_put((bank, clip_weights.cumsum(), background_weights.cumsum()))
    dropout_shape = network.get_dropout_shape(stage.architecture, _SEQUENCE_FRAMES)
    while True:
        sequence = mix_sequence(*arrays, rng.integers(2**31), _SEQUENCE_FRAMES)
        dropout_mask = (rng.random(dropout_shape, np.float32) >= _DROPOUT) / np.float32(
            1 - _DROPOUT
        )
        yield _Batch(jax.device_get(sequence), dropout_mask, frozen_weights)


@dataclass(frozen=True)
class _Loss:
    """Cross-entropy on each step, on each step's category, and on each scene's peak score."""

    architecture: Architecture

    def __call__(self, weights: network.Weights, batch: _Batch) -> jax.Array:
        sequence, dropout_mask, frozen_weights = batch
        weights = frozen_weights | weights
        logits = network.compute_logits(self.architecture, weights, sequence.frames, dropout_mask)
        labels, categories, scenes = (
            network.crop_steps(values, self.architecture.field) for values in sequence[1:]
        )
        class_count = logits.classes.shape[1]
        targets = jax.nn.one_hot(jnp.minimum(labels, class_count - 1), class_count)
        targets *= jnp.array([_LABEL_WEIGHTS[label] for label in FrameLabel])[labels, None]
        auxiliary_targets = _AUXILIARY_WEIGHT * jax.nn.one_hot(
            categories, logits.auxiliary.shape[1]
        )
        loss = -jnp.sum(targets * jax.nn.log_softmax(logits.classes))
        loss -= jnp.sum(auxiliary_targets * jax.nn.log_softmax(logits.auxiliary))

        # Hysteresis accepts or rejects an event by its peak, so the peak has a loss of its own.
        log_odds = logits.classes[:, 0] - jax.nn.logsumexp(logits.classes[:, 1:], axis=1)

        def find_peaks(mask: jax.Array) -> jax.Array:
            scene_count = _SEQUENCE_FRAMES // MIN_MEAN_SCENE_FRAMES
            peaks = jax.ops.segment_max(
                jnp.where(mask, log_odds, _ABSENT_LOGIT), scenes, scene_count
            )
            return jnp.maximum(peaks, _ABSENT_LOGIT)

        is_cry = labels == FrameLabel.CRY
        cry_peaks, other_peaks = (
            find_peaks(is_cry),
            find_peaks((categories != NO_CATEGORY) & ~is_cry),
        )
        peak_losses = jax.nn.softplus(other_peaks) + jax.nn.softplus(-cry_peaks) * (
            cry_peaks > _ABSENT_LOGIT
        )
        return (
            loss / len(labels)
            + _PEAK_WEIGHT * peak_losses.sum() * _MEAN_SCENE_FRAMES / _SEQUENCE_FRAMES
        )
