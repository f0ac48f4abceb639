"""The numpy reference implementation of ``cryctl.acoustic_fingerprint``."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cryctl import _native
from cryctl.plugin.contracts import Doubles, Floats

DESCRIPTOR_COUNT = 4
DESCRIPTOR_BYTES = 64
FINGERPRINT_BYTES = DESCRIPTOR_COUNT * DESCRIPTOR_BYTES

_BLOCK_SAMPLES = 32
_ONSET_BLOCKS = 16
_PATCH_FRAMES = 19
_MAX_SHORT_CLIP_SAMPLES = 10_000
_RELATIVE_POWER_FLOOR = 1e-6
_MIN_ACTIVE_FRACTION = 0.45
_MIN_MEAN_COEFFICIENT = 1.0


class _PatchScale(NamedTuple):
    hop_samples: int
    time_coefficients: int


_LONG_SCALE = _PatchScale(224, 16)  # 266 ms
_SHORT_SCALE = _PatchScale(96, 8)  # 114 ms


def compute_acoustic_fingerprint(samples: Floats) -> bytes:
    """Return the fingerprint of mono 16 kHz ``samples``, or no bytes if nothing is distinctive."""
    onset_strengths = _compute_onset_strengths(samples)
    # Few long patches fit a short clip, and trimming it would shift those at its ends.
    short_count = 2 if len(samples) <= _MAX_SHORT_CLIP_SAMPLES else 0
    long_count = DESCRIPTOR_COUNT - short_count
    descriptors = _describe_onsets(samples, onset_strengths, _SHORT_SCALE, short_count)
    descriptors += _describe_onsets(samples, onset_strengths, _LONG_SCALE, long_count)
    return descriptors.ljust(FINGERPRINT_BYTES, b"\0") if descriptors else b""


def _compute_onset_strengths(samples: Floats) -> Doubles:
    """Return the envelope's rise 32 ms after each block; minus infinity off its local maxima."""
    blocks = samples[: len(samples) // _BLOCK_SAMPLES * _BLOCK_SAMPLES].reshape(-1, _BLOCK_SAMPLES)
    cumulative = np.sqrt(np.einsum("ij,ij->i", blocks, blocks)).cumsum(dtype=np.float64)
    envelope = cumulative[_ONSET_BLOCKS:] - cumulative[:-_ONSET_BLOCKS]
    rises = envelope[_ONSET_BLOCKS:] - envelope[:-_ONSET_BLOCKS]
    strengths = np.full(len(rises), -np.inf)
    is_maximum = (rises[1:-1] > rises[:-2]) & (rises[1:-1] >= rises[2:])
    np.copyto(strengths[1:-1], rises[1:-1], where=is_maximum)
    return strengths


def _describe_onsets(
    samples: Floats, onset_strengths: Doubles, scale: _PatchScale, max_count: int
) -> bytes:
    """Return the descriptors of the patches at up to ``max_count`` onsets."""
    patch_samples = scale.hop_samples * _PATCH_FRAMES
    if not max_count or len(samples) < patch_samples:
        return b""
    strengths = onset_strengths[: (len(samples) - patch_samples) // _BLOCK_SAMPLES + 1].copy()
    min_distance, patches = patch_samples // _BLOCK_SAMPLES // 2, list[Floats]()
    while len(patches) < max_count and strengths[block := int(strengths.argmax())] > -np.inf:
        patches.append(samples[block * _BLOCK_SAMPLES :][:patch_samples])
        strengths[max(block - min_distance, 0) : block + min_distance] = -np.inf
    if not patches:
        return b""
    power = _native.compute_band_power(np.concatenate(patches), scale.hop_samples)
    # The first frame of a patch is centred on its boundary with the previous one.
    power = power[: len(patches) * _PATCH_FRAMES].reshape(len(patches), _PATCH_FRAMES, -1)[:, 1:]
    floor = _RELATIVE_POWER_FLOOR * power.max(axis=(1, 2), keepdims=True) + 1e-30
    band_coefficients = 8 * DESCRIPTOR_BYTES // scale.time_coefficients
    coefficients = (
        _get_dct_basis(power.shape[1], scale.time_coefficients)
        @ np.log(power + floor)
        @ _get_dct_basis(power.shape[2], band_coefficients).T
    )
    # A pure tone, a click in silence or a constant spectrum is the same in unrelated clips.
    is_distinctive = ((power > floor).mean(axis=(1, 2)) > _MIN_ACTIVE_FRACTION) & (
        np.abs(coefficients).mean(axis=(1, 2)) > _MIN_MEAN_COEFFICIENT
    )
    return np.packbits(coefficients[is_distinctive] > 0).tobytes()


@cache
def _get_dct_basis(size: int, count: int) -> Floats:
    """Return the DCT-II basis vectors 1 to ``count``."""
    angles = np.outer(np.arange(1, count + 1), np.arange(size) + 0.5) * np.pi / size
    return np.asarray(np.cos(angles), np.float32)
