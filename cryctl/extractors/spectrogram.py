"""A log-mel spectrogram of the telephone band.

It ends below 4 kHz so that a model cannot classify sounds by the bandwidth of their recording, and
its bands are narrow enough to resolve the harmonics of a cry. Frame ``t`` is centred on sample
``t * HOP``. Values are decibels, and a full-scale sine peaks slightly below 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cryctl import _native
from cryctl.neural.signature import FRAMES, SAMPLES
from cryctl.plugin.contracts import RATE, Extractor, Floats, Stream

HOP = 320
WINDOW = _native.SPECTROGRAM_WINDOW
BANDS = len(_native.SPECTROGRAM_HZ)
SILENCE_DB = -120.0
STREAM = Stream(
    "spectrogram",
    columns=tuple(f"mel_{hz:.0f}_hz" for hz in _native.SPECTROGRAM_HZ),
    hop=HOP,
    bands_hz=tuple(round(hz, 1) for hz in _native.SPECTROGRAM_HZ),
    context=WINDOW // 2,
)

_RANGE_HZ = (120.0, 3650.0)
_POWER_FLOOR = np.float32(10 ** (SILENCE_DB / 10))
_DECIBELS_PER_LOG = np.float32(10 / np.log(10))


@dataclass(frozen=True)
class Spectrogram(Extractor):
    """64 mel bands from 120 to 3650 Hz, every 20 ms."""

    def streams(self) -> Sequence[Stream]:
        return [STREAM]

    def extract(self, samples: Floats) -> Mapping[str, Floats]:
        return {STREAM.name: to_decibels(compute_band_power(samples))}

    def to_onnx(self) -> bytes:
        from cryctl.neural.graph import GraphBuilder

        # A convolution computes the DFT, since fewer runtimes implement the STFT operator.
        bins = np.flatnonzero(create_filterbank().any(axis=1))
        phases = 2 * np.pi * np.outer(bins, np.arange(WINDOW)) / WINDOW
        kernels = np.vstack([np.cos(phases), np.sin(phases)]) * create_window(WINDOW)
        graph = GraphBuilder()
        add = graph.add_node
        samples = add("Reshape", graph.add_input(SAMPLES, ["samples"]), [1, 1, -1])
        padding = [WINDOW // 2, WINDOW // 2 - 1]
        spectra = add("Conv", samples, kernels[:, None], strides=[HOP], pads=padding)
        squares = add("Transpose", add("Squeeze", add("Mul", spectra, spectra), [0]))
        power = add("MatMul", squares, np.tile(create_filterbank()[bins], (2, 1)))
        levels = add("Mul", add("Log", add("Add", power, _POWER_FLOOR)), _DECIBELS_PER_LOG)
        return graph.to_bytes(levels, FRAMES, ["frames", BANDS])


def compute_band_power(samples: Floats, hop: int = HOP) -> Floats:
    """Return the power of each frame and band, ``(frames, BANDS)``."""
    return _native.compute_band_power(np.ascontiguousarray(samples), hop)


def to_decibels(power: Floats) -> Floats:
    """Return the level of ``power``, with a floor of ``SILENCE_DB``."""
    level: Floats = np.log(power + _POWER_FLOOR)
    return level * _DECIBELS_PER_LOG


@cache
def create_window(length: int) -> Floats:
    """Return the Hann window, scaled so that a full-scale sine has a total power of 1."""
    hann = np.hanning(length + 1)[:-1]
    return np.asarray(hann * np.sqrt(32 / 3) / length, np.float32)


@cache
def create_filterbank() -> Floats:
    """Return the triangular filters of ``compute_band_power``, ``(bins, BANDS)``."""
    edges = [_RANGE_HZ[0], *_native.SPECTROGRAM_HZ, _RANGE_HZ[1]]
    bin_hz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    filters = np.array([np.interp(bin_hz, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)]).T
    return np.asarray(filters / filters.sum(axis=0), np.float32)
