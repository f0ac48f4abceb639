"""Samples and augments training batches. Every batch of a training set has the same shape.

Frames are time-major, ``(steps, lanes, columns)``. Sequence packing puts several clips in one lane,
with a padding step between them that resets the LSTM. ``slots``, ``(steps, lanes)``, has each
step's clip index within the batch, or -1 for padding.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from cryctl.classifiers.networks.augmentation import OffsetSampler, draw_dropout_mask
from cryctl.classifiers.networks.front_end import FrontEnd
from cryctl.classifiers.networks.settings import (
    HIDDEN_WIDTH,
    DenseSettings,
    NetworkSettings,
    RecurrentSettings,
)
from cryctl.errors import UsageError, format_list
from cryctl.neural.signature import join_frames
from cryctl.plugin.contracts import RATE, Floats, Indices, TrainingSet

type TrainingBatch = dict[str, Any]

_STEPS_PER_CLIP = 18
_MAX_STEP_S = 0.25
_MAX_STEPS = 512
_MIN_CROP_FRACTION = 0.6
_COLUMN_BLOCKS = 50
_MARGIN_POWER = 0.2


class VectorSampler:
    """Samples the input of the dense trunk."""

    def __init__(self, settings: DenseSettings, training: TrainingSet) -> None:
        self._settings, values = settings, training.features.matrix()
        self.column_count, self.front_end = values.shape[1], FrontEnd()
        if settings.compress:
            self.front_end = self.front_end.fit_compression([values])
            values = self.front_end.compress_frames(values)
            # Adam moves every weight equally, so a layer's output changes with its input width.
            deviation = min(1, 45 / self.column_count)
            self.front_end = self.front_end.fit_standardisation(values, deviation)
        self._values = self.front_end.standardise_steps(values)
        self._offsets = OffsetSampler(self._values, training)

    def sample_batch(self, rows: Indices, random: Generator) -> TrainingBatch:
        values, count = self._values[rows], len(rows)
        if self._settings.augment:
            values += self._offsets.sample_offsets(count, random, clip_gain=0.6, speaker_gain=0.5)
            # Neighbouring columns are correlated, so whole blocks of them are dropped too.
            dropout, width = self._offsets.strength / 2, -(-self.column_count // _COLUMN_BLOCKS)
            blocks = draw_dropout_mask(random, dropout, count, _COLUMN_BLOCKS + 1).repeat(width, 1)
            values *= blocks[:, random.integers(width) :][:, : self.column_count]
            values *= draw_dropout_mask(random, dropout, *values.shape)
        mask = draw_dropout_mask(random, self._settings.dense_dropout, 2, count, HIDDEN_WIDTH)
        return {"vectors": values, "dense_dropout_mask": mask}


class FrameSampler:
    """Samples the input of the recurrent trunk, for the first ``clip_count`` clips of a batch."""

    def __init__(self, settings: RecurrentSettings, training: TrainingSet) -> None:
        self._settings, features = settings, training.features
        hops = {stream.name: stream.hop for stream in features.streams if stream.hop}
        if len(set(hops.values())) > 1:
            actual = format_list(f"{name} {1000 * hop / RATE:g} ms" for name, hop in hops.items())
            raise UsageError(f"The frame streams have the hops {actual}; a network needs one hop.")
        clips = [join_frames(features, row) for row in range(len(features))]
        pool = settings.pool or _choose_pool_size(clips, *set(hops.values()))
        front_end = FrontEnd(settings.last_frames, pool=pool)
        if settings.compress:
            front_end = front_end.fit_compression(clips)
        # Augmentation also uses each clip pooled half a step later.
        shifts = (0, pool) if settings.augment and pool > 1 else (0,)
        steps = [
            front_end.pool_frames(frames[min(shift, len(frames)) // 2 :])
            for frames in map(front_end.compress_frames, clips)
            for shift in shifts
        ]
        self._lengths = np.array(list(map(len, steps))).reshape(len(clips), len(shifts))
        self._starts = (self._lengths.cumsum() - self._lengths.ravel()).reshape(self._lengths.shape)
        if settings.compress:
            front_end = front_end.fit_standardisation(np.vstack(steps[:: len(shifts)]), 0.4)
        self.front_end, self._steps = front_end, front_end.standardise_steps(np.vstack(steps))
        means = np.stack([clip.mean(axis=0) for clip in steps[:: len(shifts)]])
        self._offsets = OffsetSampler(front_end.standardise_steps(means), training)
        self.column_count = self._steps.shape[1]

        # With its own loss, the recurrent trunk of `combined` is as accurate on half of each batch.
        is_auxiliary = isinstance(settings, DenseSettings) and settings.clip_loss
        self.clip_count = -(-settings.batch_size // 2) if is_auxiliary else settings.batch_size
        lengths = self._lengths[:, 0]
        self.step_count = int(lengths[0]) if settings.last_frames else _choose_step_count(lengths)
        crop_fraction = (1 + _MIN_CROP_FRACTION) / 2 if settings.augment else 1
        used = np.minimum(crop_fraction * lengths + 1.5, self.step_count)
        occupancy = np.average(used, weights=training.balanced_weights()) / self.step_count
        # Rounded up to eighths, so that folds share a shape and therefore a compiled step.
        self.lane_count = math.ceil(self.clip_count * math.ceil(8 * occupancy - 1e-6) / 8)

    def sample_batch(self, rows: Indices, random: Generator) -> TrainingBatch:
        rows, count, augment = rows[: self.clip_count], self.clip_count, self._settings.augment
        shifts = random.integers(self._lengths.shape[1], size=count)
        full_lengths = self._lengths[rows, shifts]
        fractions = random.uniform(_MIN_CROP_FRACTION if augment else 1, 1, count)
        slots, positions, lengths = pack_sequences(
            np.ceil(fractions * full_lengths).astype(np.intp), self.step_count, self.lane_count
        )
        # With uniform positions, crops would seldom contain a clip's start or end.
        crop_starts = random.uniform(-0.25, 1.25, count).clip(0, 1) * (full_lengths - lengths)
        starts = self._starts[rows, shifts] + np.rint(crop_starts).astype(np.intp)
        values = self._steps[starts[slots] + positions]
        dropout = self._settings.lstm_dropout
        if augment:
            offsets = self._offsets.sample_offsets(count, random, clip_gain=0.85, speaker_gain=1.8)
            values += offsets[slots]
            values *= draw_dropout_mask(random, self._offsets.strength / 2, *offsets.shape)[slots]
            # Dropping a unit for one step has little effect, so it is dropped for the whole clip.
            mask = draw_dropout_mask(random, dropout, 2, count, HIDDEN_WIDTH)[:, slots]
        else:
            mask = draw_dropout_mask(random, dropout, 2, *slots.shape, HIDDEN_WIDTH)
        pooling = (slots.ravel() == np.arange(count)[:, None]) / np.maximum(lengths, 1)[:, None]
        return {
            "frames": values,
            "step_mask": (slots >= 0)[..., None].astype(np.float32),
            "pooling": pooling.astype(np.float32),
            "lstm_dropout_mask": mask,
        }


@dataclass(frozen=True)
class BatchSampler:
    """Samples the batches of one training set."""

    settings: NetworkSettings
    training: TrainingSet
    vectors: VectorSampler | None
    frames: FrameSampler | None

    @classmethod
    def from_training_set(cls, settings: NetworkSettings, training: TrainingSet) -> BatchSampler:
        return cls(
            settings,
            training,
            VectorSampler(settings, training) if isinstance(settings, DenseSettings) else None,
            FrameSampler(settings, training) if isinstance(settings, RecurrentSettings) else None,
        )

    def iter_batches(self, random: Generator) -> Iterator[TrainingBatch]:
        labels, size = self.training.labels, self.settings.batch_size
        weights, counts = self.training.balanced_weights(), np.bincount(labels)
        is_sampling = self.settings.balance == "sampling"
        # Class weights have no effect once a network has memorised its clips. Scaling down the
        # logits of rare classes in training still moves the decision boundaries away from them.
        logit_scale = ((counts / counts.max()) ** (_MARGIN_POWER * is_sampling)).astype(np.float32)
        targets = np.zeros((len(labels), len(counts)), np.float32)
        targets[np.arange(len(labels)), labels] = 1 if is_sampling else weights
        while True:
            if is_sampling:
                epoch = random.choice(len(labels), max(len(labels), size), p=weights / len(labels))
            else:
                epoch = random.permutation(len(labels))
            for rows in np.resize(epoch, (-(-len(epoch) // size), size)):
                batch = {"targets": targets[rows], "logit_scale": logit_scale}
                for sampler in (self.vectors, self.frames):
                    batch |= sampler.sample_batch(rows, random) if sampler else {}
                yield batch


def pack_sequences(
    lengths: Indices, step_count: int, lane_count: int
) -> tuple[Indices, Indices, Indices]:
    """Assign sequences to lanes, longest first, each to the emptiest lane.

    Returns ``slots``, each step's position within its sequence, and the packed lengths. A sequence
    is truncated to the space that remains, which may be none.
    """
    slots = np.full((step_count, lane_count), -1, np.intp)
    packed, starts = np.zeros_like(lengths), np.zeros_like(lengths)
    lanes = [(0, lane) for lane in range(lane_count)]
    for slot in np.argsort(-lengths, kind="stable").tolist():
        start, lane = lanes[0]
        length = max(min(int(lengths[slot]), step_count - start), 0)
        slots[start : start + length, lane], packed[slot], starts[slot] = slot, length, start
        heapq.heapreplace(lanes, (start + length + 1, lane))
    return slots, (np.arange(step_count)[:, None] - starts[slots]) * (slots >= 0), packed


def _choose_pool_size(clips: Sequence[Floats], hop: int) -> int:
    frame_count = np.median([len(clip) for clip in clips]) / _STEPS_PER_CLIP
    return max(1, round(min(float(frame_count), _MAX_STEP_S * RATE / hop)))


def _choose_step_count(lengths: Indices) -> int:
    """Return the 90th percentile of ``lengths``; longer clips are cropped at random.

    It is rounded up so that folds share a shape, since each new shape takes seconds to compile.
    """
    length = math.ceil(np.percentile(lengths, 90))
    unit = 1 << max(3, length.bit_length() - 3)
    return min(-(-length // unit) * unit, _MAX_STEPS)
