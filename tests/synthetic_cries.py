"""Synthetic cries whose measures are known."""

import numpy as np

from cryctl.plugin.contracts import RATE


def synthesise_tone(hz, seconds=1.0, *, rms=0.1, slope=1.0, first=1):
    """Harmonics falling as ``k ** -slope``; ``hz`` is a pitch, or the corners of a melody."""
    corners = np.atleast_1d(hz)
    time = np.linspace(0, 1, round(seconds * RATE))
    pitch = np.interp(time, np.linspace(0, 1, len(corners)), corners)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    harmonics = range(first, int(0.49 * RATE / corners.max()) + 1)
    samples = sum(np.sin(k * phase + k * k) * k**-slope for k in harmonics)
    return (samples * rms / samples.std()).astype(np.float32)


def synthesise_noise(seconds, rms=0.0):
    return np.random.default_rng(0).normal(0, rms, round(seconds * RATE)).astype(np.float32)
