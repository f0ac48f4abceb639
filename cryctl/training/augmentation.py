"""Data augmentation: speed perturbation, random equalisation and random gain.

All three act on one FFT of the clip. Stored models that average their predictions depend on these
exact perturbations.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cryctl.plugin.contracts import RATE, Floats

SPEED_CHANGE_RANGE = (0.03, 0.1)
MAX_EQUALISATION_DB = 6.0
MAX_GAIN_DB = 6.0

_EQUALISER_HZ = np.array([0, 300, 800, 1550, 2800, 4800, RATE / 2])  # about even in mels
_PASSBAND_FRACTION = 0.9
_PADDING_SAMPLES = 512
_FFT_LENGTHS = np.sort(
    np.outer(np.outer(2.0 ** np.arange(1, 27), 3.0 ** np.arange(8)), 5.0 ** np.arange(6)), axis=None
)
"""Even lengths with only small prime factors, for which the FFT is fast."""


@dataclass(frozen=True)
class Augmenter:
    """Returns ``copy_count`` perturbed copies of a clip, determined by ``seed`` and its samples."""

    copy_count: int
    seed: int

    def __call__(self, samples: Floats) -> list[Floats]:
        checksum = zlib.crc32(np.ascontiguousarray(samples).data)
        input_length = int(_FFT_LENGTHS[_FFT_LENGTHS.searchsorted(len(samples) + _PADDING_SAMPLES)])
        spectrum, copies = np.fft.rfft(samples, input_length), []
        for index in range(self.copy_count):
            generator = np.random.default_rng([self.seed, checksum, index])
            # Slower and faster copies alternate, so the augmented set keeps the mean pitch.
            speeds = 1 + np.array(SPEED_CHANGE_RANGE) * (1 if index % 2 else -1)
            first, stop = _FFT_LENGTHS.searchsorted(np.sort(input_length / speeds))
            output_length = int(_FFT_LENGTHS[generator.integers(first, max(stop, first + 1))])
            levels_db = MAX_EQUALISATION_DB * generator.uniform(-1, 1, len(_EQUALISER_HZ))
            levels_db += MAX_GAIN_DB * generator.uniform(-1, 1)
            gains = 10 ** (levels_db / 20) * output_length / input_length
            perturbed = _resize_spectrum(spectrum, output_length // 2 + 1)
            frequencies = np.linspace(0, RATE / 2, len(perturbed))
            perturbed *= np.interp(frequencies, _EQUALISER_HZ, gains).astype(np.float32)
            sample_count = max(1, round(len(samples) * output_length / input_length))
            copies.append(np.fft.irfft(perturbed, output_length)[:sample_count])
        return copies


def create_augmenter(copy_count: int, seed: int) -> Augmenter | None:
    """Return the augmenter, or ``None`` if ``copy_count`` is 0."""
    return Augmenter(copy_count, seed) if copy_count else None


def _resize_spectrum(spectrum: NDArray[Any], bin_count: int) -> NDArray[Any]:
    """Return ``bin_count`` bins, whose inverse FFT is the clip at another speed."""
    if bin_count <= len(spectrum):
        return spectrum[:bin_count].copy()
    # Slowing down would leave the highest band empty, as in no real clip. It is repeated instead.
    kept_count = int(_PASSBAND_FRACTION * len(spectrum))
    return np.concatenate([spectrum[:kept_count], spectrum[kept_count - bin_count :]])
