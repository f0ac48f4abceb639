"""The encoder's input: 80 log-mel bands every 10 ms (Radford et al. 2022, section 2.2)."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryctl import RATE, Doubles, Floats

BAND_COUNT = 80
WINDOW_SAMPLES = 400
HOP_SAMPLES = 160


def compute_log_mel(samples: Floats) -> Floats:
    """Return ``(bands, frames)``, on the scale that Whisper was trained with."""
    # Whisper pads the start of a clip by reflection, and its end with zeros.
    padded = np.pad(np.pad(samples, (0, WINDOW_SAMPLES)), (WINDOW_SAMPLES // 2, 0), mode="reflect")
    frames = sliding_window_view(padded, WINDOW_SAMPLES)[::HOP_SAMPLES][
        : max(len(samples) // HOP_SAMPLES, 1)
    ]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW_SAMPLES + 1)[:-1])) ** 2
    log_power = np.log10(np.maximum(_build_mel_filters() @ power.T, 1e-10))
    return np.asarray(np.maximum(log_power, log_power.max() - 8) / 4 + 1, np.float32)


@cache
def _build_mel_filters() -> Doubles:
    """Return triangles of equal area on Slaney's scale: linear to 1 kHz, then logarithmic."""
    knee, step = 15, np.log(6.4) / 27
    mels = np.linspace(0, knee + np.log(RATE / 2 / 1000) / step, BAND_COUNT + 2)
    edges = 1000 * np.where(mels < knee, mels / knee, np.exp((mels - knee) * step))
    frequencies_hz = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / RATE)
    corners = sliding_window_view(edges, 3)
    return np.array([np.interp(frequencies_hz, hz, [0, 2 / (hz[2] - hz[0]), 0]) for hz in corners])
