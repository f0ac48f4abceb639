"""Feature-space augmentation and dropout masks."""

import math

import numpy as np
from numpy.random import Generator

from cryctl.plugin.contracts import Floats, Indices, TrainingSet

_MAX_BLENDED_SPEAKERS = 16


class OffsetSampler:
    """Samples within-class variation, as offsets to add to other clips."""

    def __init__(self, summaries: Floats, training: TrainingSet) -> None:
        self._residuals = summaries - _average_groups(summaries, training.labels)[training.labels]
        self._speaker_residuals = _average_groups(self._residuals, training.speakers)
        # Noise regularises wide inputs, whose columns are redundant, but would swamp narrow ones.
        self.strength = summaries.shape[1] / (summaries.shape[1] + 64)

    def sample_offsets(
        self, count: int, random: Generator, *, clip_gain: float, speaker_gain: float
    ) -> Floats:
        """Return a random clip's residual from its class mean, plus a random blend of speakers'."""
        order = random.permutation(len(self._speaker_residuals))
        speakers = self._speaker_residuals[order[:_MAX_BLENDED_SPEAKERS]]
        blend = random.standard_normal((count, len(speakers)), np.float32)
        offsets: Floats = self._residuals[random.integers(len(self._residuals), size=count)]
        offsets *= self.strength * clip_gain
        offsets += (self.strength * speaker_gain / math.sqrt(len(speakers)) * blend) @ speakers
        return offsets


def draw_dropout_mask(random: Generator, dropout: float, *shape: int) -> Floats:
    """Return a mask with mean 1. Random bytes are drawn several times faster than floats."""
    threshold, size = round(dropout * 256), math.prod(shape)
    draws = random.bit_generator.random_raw(-(-size // 8)).view(np.uint8)[:size].reshape(shape)
    mask: Floats = (draws >= threshold).astype(np.float32)
    mask *= 256 / (256 - threshold)
    return mask


def _average_groups(values: Floats, groups: Indices) -> Floats:
    return np.stack([values[groups == group].mean(axis=0) for group in np.unique(groups)])
