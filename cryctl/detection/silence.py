"""Finds the steps that contain no sound, which cannot be part of an event.

A classifier assigns every window to one of its classes. If it was never trained on silence, that
class is arbitrary, and its probability is often 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cryctl.detection.chunks import Chunk, StepLayout
from cryctl.model.trained import TrainedModel
from cryctl.plugin.contracts import RATE, Floats, Indices

_FRAME_SAMPLES = RATE // 20
_CONTEXT_SAMPLES = RATE // 2
_MAX_SILENCE_POWER = 10 ** (-80 / 10)
"""-80 dBFS, which includes 16-bit dither."""
_MAX_NOISE_POWER = 10 ** (-45 / 10)
"""Stationary noise above -45 dBFS may be a class, such as rain."""
_MAX_NOISE_POWER_RATIO = 10 ** (4.5 / 10)
"""The frames of stationary noise lie within 4.5 dB of each other."""


@dataclass(frozen=True)
class SilenceDetector:
    """Marks a step as silent if the half second on each side of it is silent too."""

    step: int
    lookahead: int
    includes_noise: bool
    """Whether low-level stationary noise counts as silence."""

    @classmethod
    def from_model(cls, model: TrainedModel, layout: StepLayout) -> SilenceDetector:
        """Return a detector that adds at most one frame to the latency of ``layout``."""
        lookahead = max(min(layout.lookahead, _CONTEXT_SAMPLES), _FRAME_SAMPLES)
        return cls(layout.step, lookahead, includes_noise=model.background is None)

    def extend_layout(self, layout: StepLayout) -> StepLayout:
        """Return ``layout`` with the context that this detector needs."""
        return layout.extend_context(_CONTEXT_SAMPLES + _FRAME_SAMPLES, self.lookahead)

    def find_silent_steps(self, chunk: Chunk) -> NDArray[np.bool_]:
        """Return a mask with an element for each step of ``chunk``."""
        starts = np.arange(chunk.steps.start, chunk.steps.stop) * self.step
        ends = np.minimum(starts + self.step + self.lookahead, chunk.end)
        bounds = np.column_stack([np.maximum(starts - _CONTEXT_SAMPLES, 0), ends]) // _FRAME_SAMPLES
        samples = chunk.slice_samples(*(bounds[[0, -1], [0, 1]] * _FRAME_SAMPLES))
        if not len(samples):  # the recording is shorter than a frame
            return np.full(len(starts), chunk.samples.var() < _MAX_SILENCE_POWER)
        frames, bounds = samples.reshape(-1, _FRAME_SAMPLES), bounds - bounds[0, 0]
        peak_power = _reduce_ranges(np.maximum, frames.var(axis=1), bounds)
        is_silent = peak_power < _MAX_SILENCE_POWER
        if self.includes_noise:
            # Differencing whitens rumble, whose power would otherwise fluctuate between frames.
            power = np.diff(frames).var(axis=1)
            low, high = (_reduce_ranges(ufunc, power, bounds) for ufunc in (np.minimum, np.maximum))
            is_silent |= (peak_power < _MAX_NOISE_POWER) & (high < _MAX_NOISE_POWER_RATIO * low)
        return is_silent


def create_silence_detector(model: TrainedModel, layout: StepLayout) -> SilenceDetector | None:
    """Return ``None`` for a model with its own event settings: it was tuned on whole recordings."""
    return None if model.hysteresis else SilenceDetector.from_model(model, layout)


def _reduce_ranges(ufunc: np.ufunc, values: Floats, bounds: Indices) -> Floats:
    """Reduce ``values[start:end]`` for each row of ``bounds``."""
    return ufunc.reduceat(np.append(values, np.float32(0)), bounds.ravel())[::2]
