"""Interval arithmetic. Spans are arrays of shape ``(n, 2)``: start and end in seconds."""

import numpy as np
from numpy.typing import ArrayLike

from cryctl.plugin.contracts import Doubles, Indices

TIME_EPSILON = 1e-6
"""The tolerance for comparing times. In floating point, 2.3 − 1.3 is less than 1."""


def to_spans(times: ArrayLike) -> Doubles:
    """Return pairs of start and end as an array, sorted by start."""
    spans = np.asarray(times, np.float64).reshape(-1, 2)
    return spans[np.argsort(spans[:, 0], kind="stable")]


def merge_spans(times: ArrayLike, gap: float = 0.0) -> Doubles:
    """Merge the spans that overlap, touch, or are less than ``gap`` seconds apart."""
    spans = to_spans(times)
    if not len(spans):
        return spans
    max_ends = np.maximum.accumulate(spans[:, 1])
    has_gap = spans[1:, 0] - max_ends[:-1] > max(gap - TIME_EPSILON, TIME_EPSILON)
    return np.column_stack([spans[np.r_[True, has_gap], 0], max_ends[np.r_[has_gap, True]]])


def sum_durations(times: ArrayLike) -> float:
    """Return the duration of the union of the spans."""
    return float(np.diff(merge_spans(times)).sum())


def compute_overlaps(times: ArrayLike, windows: Doubles) -> Doubles:
    """Return the duration of each window's intersection with the union of the spans."""
    spans = merge_spans(times)
    if not len(spans):
        return np.zeros(len(windows))
    cumulative_durations = np.r_[0, np.diff(spans).cumsum()]
    at_edges = np.interp(windows, spans.ravel(), cumulative_durations.repeat(2)[1:-1])
    return np.asarray(at_edges[:, 1] - at_edges[:, 0])


def intersect_spans(times: ArrayLike, ranges: ArrayLike) -> Doubles:
    """Clip each span to the union of ``ranges``. A span that crosses a gap is split."""
    spans, merged = to_spans(times), merge_spans(ranges)
    span_indices, range_indices = expand_index_ranges(*find_overlapping_ranges(spans, merged))
    spans, merged = spans[span_indices], merged[range_indices]
    return to_spans(spans.clip(merged[:, :1], merged[:, 1:]))


def invert_spans(times: ArrayLike) -> Doubles:
    """Return the gaps between the spans, from 0 to infinity."""
    gaps = np.r_[0, merge_spans(times).ravel(), np.inf].reshape(-1, 2)
    return np.asarray(gaps[gaps[:, 0] < gaps[:, 1]])


def find_overlapping_ranges(spans: Doubles, ranges: Doubles) -> tuple[Indices, Indices]:
    """Return the start and stop indices of the ``ranges`` that overlap each span.

    ``ranges`` must be sorted by start and by end.
    """
    starts = np.searchsorted(ranges[:, 1], spans[:, 0] + TIME_EPSILON)
    return starts, np.maximum(starts, np.searchsorted(ranges[:, 0], spans[:, 1] - TIME_EPSILON))


def expand_index_ranges(starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """Return every pair ``(i, j)`` with ``starts[i] <= j < stops[i]``, as two arrays."""
    counts = stops - starts
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts - starts)[rows]
