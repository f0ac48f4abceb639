"""Selects a typical cry of each group, as in Huckvale's Figure 2."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
import polars as pl

from cryctl.description.measures import MeasuredStream
from cryctl.plugin.contracts import RATE, Doubles, Floats, Measure, MeasuredSegment

_MARGIN_SECONDS = 0.1
_MAX_SECONDS = 5.0


@dataclass(frozen=True)
class TypicalExcerpt:
    """One segment with a margin, which starts ``start`` seconds into its clip."""

    start: float
    samples: Floats
    pitch_times: Doubles
    """The times of the voiced frames, in seconds from the excerpt's start."""
    pitch_hz: Floats


def find_typical_rows(clips: pl.DataFrame, measures: Sequence[Measure]) -> dict[str | None, int]:
    """Return the row of each group that is nearest to its medians on the primary measures."""
    columns = [pl.col(measure.column) for measure in measures if measure.primary]
    # Ranks are independent of units and robust to outliers. A missing measure is atypical.
    offsets = [((c.rank() - 0.5) / c.count() - 0.5).over("group").fill_null(1) for c in columns]
    distance = pl.sum_horizontal(0, *(offset**2 for offset in offsets))
    ranked = clips.select("group", distance=distance).with_row_index().sort("distance", "index")
    return dict(ranked.unique("group", keep="first").select("group", "index").rows())


def crop_typical_excerpt(stream: MeasuredStream, samples: Floats) -> TypicalExcerpt:
    """Crop the segment of median duration from a clip, or the clip's beginning if it has none."""
    segments = stream.measure_segments(samples) or [MeasuredSegment(0, len(samples) / RATE, {})]
    median_seconds = median(segment.end - segment.start for segment in segments)
    segment = min(segments, key=lambda other: abs(other.end - other.start - median_seconds))
    start = max(segment.start - _MARGIN_SECONDS, 0)
    end = min(segment.end + _MARGIN_SECONDS, start + _MAX_SECONDS)
    pitch = np.zeros(0, np.float32) if segment.pitch_hz is None else segment.pitch_hz
    edges = np.linspace(segment.start, segment.end, len(pitch) + 1)
    times = (edges[:-1] + edges[1:]) / 2
    is_shown = (pitch > 0) & (times < end)
    excerpt = samples[round(start * RATE) : round(end * RATE)].copy()
    return TypicalExcerpt(start, excerpt, times[is_shown] - start, pitch[is_shown])
