"""A synthetic signal that exercises every ComParE descriptor."""

import numpy as np

from cryctl.plugin.contracts import RATE


def synthesise_babble(seconds=3.0):
    """Return bursts of a harmonic tone with vibrato in modulated noise, as exact 16-bit samples."""
    time = np.arange(round(seconds * RATE)) / RATE
    # A bit generator's raw stream is the same in every version of numpy.
    noise = np.random.PCG64(2016).random_raw(len(time)) / 2**63 - 1
    pitch = 260 + 150 * np.sin(2.9 * time) + 6 * np.sin(47 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    tone = sum(np.sin(k * phase + k * k) * (1.2 + np.sin(k * time)) / k for k in range(1, 13))
    samples = 0.1 * tone * np.maximum(np.sin(7 * time) + 0.5, 0)
    samples += noise * (0.012 + 0.01 * np.sin(11 * time))
    return (np.round(samples * 32768) / 32768).astype(np.float32)
