"""Detects samples that are stored on a smaller or larger scale than their type implies.

The decision is made once for a whole recording. ``probes`` are arrays that together cover it, each
spread over its length, so that the first one usually decides.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

INT16_FULL_SCALE = 32768
MAX_FLOAT_PEAK = 100
"""40 dB above full scale. Recorders of 32-bit float exceed ±1, but not by this much."""

_SUFFICIENT_SAMPLE_COUNT = 50_000


def has_int16_scale(probes: Iterable[NDArray[Any]], dtype: np.dtype[Any]) -> bool:
    """Return whether float or int32 samples hold 16-bit values, with full scale at ±32768."""
    if dtype.kind == "f":
        return _has_int16_scale_floats(probes)
    if dtype.kind != "i" or dtype.itemsize != 4:
        return False
    uses_low_byte = False
    for probe in probes:
        if probe.max() > INT16_FULL_SCALE or probe.min() < -INT16_FULL_SCALE:
            return False
        # Very quiet 24-bit audio in 32 bits is also small, but its low byte is zero.
        uses_low_byte = uses_low_byte or bool((probe & 0xFF).any())
    return uses_low_byte


def is_left_justified(probes: Iterable[NDArray[np.int32]]) -> bool:
    """Return whether 24-bit samples are the high bytes of 32. ALSA's S24_LE has the low bytes."""
    for probe in probes:
        if (probe & 0xFF).any():
            return False
        if not np.isin(probe >> 24, (0, -1)).all():
            return True
    return False


def _has_int16_scale_floats(probes: Iterable[NDArray[Any]]) -> bool:
    nonzero_count = large_count = 0
    peak, are_integers = 0.0, True
    for probe in probes:
        magnitudes = np.abs(probe)
        peak = max(peak, float(magnitudes.max()))
        nonzero_count += int(np.count_nonzero(magnitudes > 0))
        large_count += int(np.count_nonzero(magnitudes >= 1))
        if are_integers:
            are_integers = large_count == nonzero_count and np.array_equal(probe, probe.round())
        if nonzero_count >= _SUFFICIENT_SAMPLE_COUNT:
            break
    # The share of large samples keeps one glitch from scaling a normal recording to silence.
    is_large = (
        peak > (1 if are_integers else MAX_FLOAT_PEAK / 4) and 4 * large_count > nonzero_count
    )
    return is_large and peak <= 2 * INT16_FULL_SCALE
