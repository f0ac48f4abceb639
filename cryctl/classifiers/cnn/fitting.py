"""Trains the network on labelled clips. Importing it needs the ``neural`` extra."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from cryctl.classifiers.cnn import network
from cryctl.classifiers.cnn.architecture import STRIDE, Architecture, ReceptiveField
from cryctl.classifiers.cnn.conversion import convert_weights
from cryctl.classifiers.cnn.model import CnnModel
from cryctl.extractors.spectrogram import BANDS, SILENCE_DB, STREAM
from cryctl.neural.training import TrainingSchedule, train_network
from cryctl.plugin.contracts import Floats, Run, TrainingSet

_ARCHITECTURE = Architecture(peak_field=ReceptiveField(12, 2), context_field=ReceptiveField(43, 4))
"""More look-ahead than the built-in detector has, which helps to classify short clips."""
_SEQUENCE_FRAMES = (500 + _ARCHITECTURE.field.size - 1) * STRIDE
_MAX_EXCERPT_FRAMES = 300
_MAX_PAUSE_FRAMES = 250
_EQUALISATION_DB = 3.0
_DROPOUT = 0.2
_AUXILIARY_WEIGHT = 0.3


class TrainingSequence(NamedTuple):
    """One batch: excerpts of random clips, concatenated."""

    frames: Floats
    targets: Floats
    """``(steps, classes)``: each class's fraction of the frames of a step."""
    dropout_mask: Floats


def fit_network(training: TrainingSet, step_count: int, learning_rate: float, run: Run) -> CnnModel:
    """Train the default architecture for ``step_count`` optimiser steps."""
    rng, class_count = np.random.default_rng(run.seed), training.class_count
    weights = network.create_weights(_ARCHITECTURE, class_count, class_count, rng)
    schedule = TrainingSchedule(
        steps=step_count, rate=learning_rate, optimiser="muon", weight_decay=0.1
    )
    sequences = _iter_sequences(training, rng)
    weights = train_network(weights, _compute_loss, sequences, schedule, run.progress)
    return convert_weights(_ARCHITECTURE, weights)


def _iter_sequences(training: TrainingSet, rng: Generator) -> Iterator[TrainingSequence]:
    """Yield sequences in which every class has the same expected duration.

    Some clips follow silence, as in ``predict``, and some follow another sound, as in ``detect``.
    """
    clips = training.features.frames[STREAM.name]
    lengths = np.minimum([len(clip) for clip in clips], _MAX_EXCERPT_FRAMES)
    probabilities = 1 / np.bincount(training.labels, lengths)[training.labels]
    probabilities /= probabilities.sum()
    dropout_shape = network.get_dropout_shape(_ARCHITECTURE, _SEQUENCE_FRAMES)
    while True:
        frames = np.full((_SEQUENCE_FRAMES, BANDS), SILENCE_DB, np.float32)
        targets = np.zeros((_SEQUENCE_FRAMES, training.class_count), np.float32)
        offset = 0
        while offset < _SEQUENCE_FRAMES:
            row = rng.choice(len(clips), p=probabilities)
            start = rng.integers(len(clips[row]) - lengths[row] + 1)
            excerpt = clips[row][start : start + min(lengths[row], _SEQUENCE_FRAMES - offset)]
            # A random frequency response simulates another microphone.
            gains_db = rng.normal(0, _EQUALISATION_DB, 5)
            response_db = np.interp(np.linspace(0, 4, BANDS), range(5), gains_db)
            frames[offset : offset + len(excerpt)] = excerpt + response_db
            targets[offset : offset + len(excerpt), training.labels[row]] = 1
            offset += len(excerpt)
            if rng.random() < 0.3:
                offset += int(rng.integers(_MAX_PAUSE_FRAMES))
        dropout_mask = (rng.random(dropout_shape, np.float32) >= _DROPOUT) / np.float32(
            1 - _DROPOUT
        )
        targets = targets.reshape(-1, STRIDE, training.class_count).mean(axis=1)
        yield TrainingSequence(frames, targets, dropout_mask)


def _compute_loss(weights: network.Weights, sequence: TrainingSequence) -> jax.Array:
    logits = network.compute_logits(_ARCHITECTURE, weights, sequence.frames, sequence.dropout_mask)
    classes, auxiliary = map(jax.nn.log_softmax, logits)
    targets = network.crop_steps(jnp.asarray(sequence.targets), _ARCHITECTURE.field)
    return -jnp.sum(targets * (classes + _AUXILIARY_WEIGHT * auxiliary)) / len(targets)
