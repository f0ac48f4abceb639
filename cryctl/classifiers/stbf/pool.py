"""The random pool of box filters that boosting selects from."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cryctl import _native
from cryctl.classifiers.stbf.filters import (
    KERNEL_ROW_COUNTS,
    KERNEL_STEP_COUNTS,
    FilterCodes,
    count_columns,
)
from cryctl.plugin.contracts import Indices, Stream

_PLAIN_BOX = len(_native.BOX_KERNELS) - 1
_RANGES = np.array([(0, 50), (50, 100), (0, 25), (25, 50), (50, 75), (75, 100), (0, 10), (90, 100)])
"""Ranges of a clip, as percentages of its cumulative loudness."""
_STREAM_WEIGHTS = {
    "sones_32": 0.4,
    "sones_64": 0.2,
    "sones_128": 0.2,
    "mfcc": 0.5,
    "lpcc": 0.2,
    "voice": 0.4,
}
"""Sampling weights; any other stream has 1. The three sone maps are highly correlated."""


@lru_cache(maxsize=2)
def sample_pool(
    streams: tuple[Stream, ...], indices: tuple[int, ...], size: int, seed: int, *, extended: bool
) -> FilterCodes:
    """Sample ``size`` filters for the ``streams`` at ``indices``, independently of any clip.

    Without ``extended``, they are the paper's: six kernels, summarised over the whole clip.
    """
    generator = np.random.default_rng(seed)
    # The filters of a pair differ only in their statistic, so they share almost all computation.
    pair_count = (size + 1) // 2

    def sample_flags(probability: float) -> NDArray[np.bool_]:
        return generator.random(pair_count) < probability

    def sample_sizes(limits: Indices) -> Indices:
        """Sample log-uniformly from 1 to each limit."""
        return np.asarray((np.maximum(limits, 1) + 1) ** generator.random(pair_count), np.intp)

    weights = np.array(
        [_STREAM_WEIGHTS.get(streams[i].name, 1) if extended else 1 for i in indices]
    )
    stream = generator.choice(indices, pair_count, p=weights / weights.sum())
    column_count = np.array(count_columns(streams))[stream]
    # Columns that are not bands may differ in their units, so a kernel covers only one of them.
    is_ordered = np.array([bool(each.bands_hz) or not extended for each in streams])[stream]
    max_height = np.where(is_ordered, column_count, 1)
    kernel_weights = np.append(np.ones(_PLAIN_BOX), 0.3 * extended)
    cumulative = ((max_height[:, None] >= KERNEL_ROW_COUNTS) * kernel_weights).cumsum(axis=1)
    kernel = (cumulative <= generator.random((pair_count, 1)) * cumulative[:, -1:]).sum(axis=1)
    cell_columns = sample_sizes(max_height // (3 * KERNEL_ROW_COUNTS[kernel]))
    cell_frames = sample_sizes(_native.BOX_MAX_FRAMES // KERNEL_STEP_COUNTS[kernel])
    if extended:
        interval = np.clip(cell_frames // 2, 1, 4)
    else:
        interval = sample_sizes(2 * cell_frames.clip(0, 16))
    ranges = _RANGES[generator.integers(len(_RANGES), size=pair_count)]
    ranges[~sample_flags(0.15 * extended)] = 0, 100
    first_column = generator.integers(column_count - cell_columns * KERNEL_ROW_COUNTS[kernel] + 1)
    phase = generator.integers(interval)
    energy = sample_flags(0.6) & (kernel != _PLAIN_BOX)
    gate = generator.choice(3, pair_count, p=(0.4, 0.4, 0.2)) * extended
    squared = sample_flags(0.35)
    statistic = (generator.integers(51, size=(pair_count, 2)) + np.array([0, 50])).ravel()
    statistic[generator.random(2 * pair_count) < 0.1] = _native.BOX_MEAN
    shape = stream, first_column, kernel, cell_columns, cell_frames
    pairs = np.column_stack([*shape, phase, interval, energy, gate, ranges, squared])
    pool = np.column_stack([pairs.repeat(2, axis=0), statistic])[:size].astype(np.uint32)
    pool.flags.writeable = False
    return pool
