"""Cuts recordings into windows, labelled by majority (Ruvolo et al. 2010, section 3.2)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from cryctl.annotations.annotation_set import SEGMENT_SCHEMA
from cryctl.annotations.coverage import WHOLE_RECORDING, Coverage
from cryctl.audio.samples import MAX_CLIP_SECONDS, MAX_OVERRUN_SECONDS, get_duration
from cryctl.errors import DataError, UsageError
from cryctl.plugin.contracts import Doubles, Indices
from cryctl.spans import (
    TIME_EPSILON,
    compute_overlaps,
    expand_index_ranges,
    find_overlapping_ranges,
    intersect_spans,
    merge_spans,
    sum_durations,
)

MIN_WINDOW_SECONDS = 0.05
_GROUP_COLUMNS = ("speaker", "fold", "partition")
"""The columns that determine a window's fold."""
_BACKGROUND, _EXCLUDED = -1, -2
"""In place of the index of the clip that labels a window."""


class _Window(NamedTuple):
    row: int
    """The clip that supplies the other columns."""
    start: float | None
    end: float | None
    label: str | None
    is_annotated: bool


class _RecordingSegments(NamedTuple):
    path: str
    rows: list[int]
    starts: list[float | None]
    ends: list[float | None]
    labels: list[str | None]
    groups: list[list[str]]


def cut_windows(
    clips: pl.DataFrame, *, window: float, background: str | None, coverage: Coverage | None = None
) -> pl.DataFrame:
    """Return a manifest of consecutive windows, each with the other columns of its source row.

    With a ``background``, all the time in ``coverage`` is cut, and unannotated time has that label.
    Otherwise only the time of the clips is cut. A row that cannot be read is passed through, so
    that it is reported with the other unreadable clips.
    """
    if not MIN_WINDOW_SECONDS <= window <= MAX_CLIP_SECONDS:
        raise UsageError(
            f"--window is {window:g}; expected {MIN_WINDOW_SECONDS} to {MAX_CLIP_SECONDS} seconds."
        )
    has_labels = "label" in clips.columns or background is not None
    clips = clips.with_columns(
        pl.lit(None, dtype).alias(name)
        for name, dtype in SEGMENT_SCHEMA.items()
        if name not in clips
    )
    if background is not None:
        _check_background(background, clips["label"].drop_nulls().unique())
    group_columns = [name for name in _GROUP_COLUMNS if name in clips.columns]
    group = pl.concat_list(pl.lit(""), *group_columns).alias("group")
    recordings = clips.select("path", *SEGMENT_SCHEMA, group).with_row_index("row")
    rows = [
        row
        for each in recordings.group_by("path", maintain_order=True).agg(pl.all()).iter_rows()
        for row in _cut_recording(_RecordingSegments(*each), window, background, coverage or {})
    ]
    if not rows and not clips.is_empty():
        raise DataError("--window found no annotated time to cut. Check the coverage and labels.")
    schema = pl.Schema({"row": pl.Int64(), **SEGMENT_SCHEMA, "is_annotated": pl.Boolean()})
    windows = pl.DataFrame(rows, schema, orient="row")

    # Background windows get the values that are constant in a recording, not those of one event.
    others = [n for n in clips.columns if n not in {"path", *SEGMENT_SCHEMA, *group_columns}]
    constants = clips.select(
        "path", *(pl.when(pl.col(n).n_unique().over("path") == 1).then(n) for n in others)
    )[windows["row"]]
    table = clips[windows["row"]].with_columns(
        *windows.select(SEGMENT_SCHEMA.names()),
        *(pl.when(windows["is_annotated"]).then(n).otherwise(constants[n]) for n in others),
    )
    table = table.select("path", "start", "end", pl.exclude("path", "start", "end"))
    return table if has_labels else table.drop("label")


def tile_range(start: float, end: float, window: float) -> Doubles:
    """Return the spans of consecutive windows from ``start`` to ``end``.

    A range shorter than ``window`` is one span. A remainder of at least half a window gets a last
    window that ends at ``end``.
    """
    count = max(1, math.floor((end - start) / window + 0.5 + TIME_EPSILON))
    starts = np.minimum(start + window * np.arange(count), max(start, end - window))
    return np.column_stack([starts, np.minimum(starts + window, end)]).round(7)


def _check_background(background: str, labels: pl.Series) -> None:
    if not background.strip():
        raise UsageError("--background is empty; expected a label such as 'other'.")
    for label in labels:
        if label != background and label.casefold().split() == background.casefold().split():
            raise UsageError(
                f"--background '{background}' and the label '{label}' differ only in case or "
                "spacing. Use the same spelling, or another name."
            )


def _cut_recording(
    clips: _RecordingSegments, window: float, background: str | None, coverage: Coverage
) -> Iterator[_Window]:
    try:
        duration = get_duration(Path(clips.path))
    except DataError:
        duration = 0.0
    spans = np.zeros((len(clips.rows), 2))
    groups = defaultdict(list)
    for i, (start, end, label) in enumerate(zip(*clips[2:5], strict=True)):
        first, last = start or 0.0, duration if end is None else end
        if not 0 <= first < min(last, duration) or last >= duration + MAX_OVERRUN_SECONDS:
            yield _Window(clips.rows[i], start, end, label, True)
            continue
        has_no_events = background is not None and (start, end, label) == (None, None, None)
        spans[i] = first, first if has_no_events else min(last, duration)
        # Without a background, the clips of two speakers are never merged.
        groups[() if background else tuple(clips.groups[i])].append(i)

    for members in groups.values():
        ranges = [(0.0, duration)] if background else merge_spans(spans[members])
        ranges = intersect_spans(ranges, coverage.get(clips.path, WHOLE_RECORDING))
        if not len(ranges):
            continue
        tiles = np.concatenate([tile_range(start, end, window) for start, end in ranges.tolist()])
        labels = [clips.labels[i] for i in members]
        winners = _find_majorities(spans[members], labels, tiles, background)
        if background is not None:
            _assign_short_events(spans[members], labels, tiles, winners, background)
        is_annotated = winners >= 0
        sources = np.where(is_annotated, winners, _find_nearest_spans(spans[members], tiles))
        for index in np.flatnonzero(winners != _EXCLUDED).tolist():
            i, (start, end) = members[sources[index]], tiles[index].tolist()
            label = clips.labels[i] if is_annotated[index] else background
            yield _Window(clips.rows[i], start, end, label, bool(is_annotated[index]))


def _find_majorities(
    spans: Doubles, labels: Sequence[str | None], tiles: Doubles, background: str | None
) -> Indices:
    """Return for each tile the span whose label fills most of it, or ``_BACKGROUND``."""
    by_label = defaultdict(list)
    for index, label in enumerate(labels):
        if label != background or background is None:
            by_label[label].append(index)
    max_votes = np.zeros(len(tiles))
    if background is not None:
        events = [index for members in by_label.values() for index in members]
        max_votes = np.diff(tiles)[:, 0] - compute_overlaps(spans[events], tiles) - 2 * TIME_EPSILON
    winners = np.full(len(tiles), _BACKGROUND)
    starts, stops = find_overlapping_ranges(spans, tiles)
    # The rarer label wins a tie; otherwise a cry inside a long "noise" would never label a window.
    for members in sorted(by_label.values(), key=lambda members: sum_durations(spans[members])):
        candidates = np.arange(starts[members].min(), stops[members].max())
        votes = compute_overlaps(spans[members], tiles[candidates])
        is_majority = votes > max_votes[candidates] + TIME_EPSILON
        won = candidates[is_majority]
        max_votes[won] = votes[is_majority]
        winners[won] = np.take(members, _find_nearest_spans(spans[members], tiles[won]))
    return winners


def _assign_short_events(
    spans: Doubles, labels: Sequence[str | None], tiles: Doubles, winners: Indices, background: str
) -> None:
    """Update ``winners``, so that no event that is too short for a majority is background.

    The background window that has most of such an event gets its label, and any other background
    window that overlaps it is excluded.
    """
    events = np.flatnonzero([label != background for label in labels] & (np.diff(spans)[:, 0] > 0))
    event_indices, tile_indices = expand_index_ranges(
        *find_overlapping_ranges(spans[events], tiles)
    )
    pair_events, pair_tiles = spans[events[event_indices]], tiles[tile_indices]
    is_background = winners[tile_indices] == _BACKGROUND
    has_window = np.bincount(event_indices, ~is_background, len(events)) > 0
    is_short = 2 * np.diff(pair_events)[:, 0] < np.diff(pair_tiles)[:, 0]
    affected = np.flatnonzero(is_background & (is_short | ~has_window[event_indices]))
    winners[tile_indices[affected]] = _EXCLUDED

    overlaps = np.diff(pair_events.clip(pair_tiles[:, :1], pair_tiles[:, 1:]))[:, 0]
    max_overlaps = np.zeros(len(events))
    np.maximum.at(max_overlaps, event_indices, overlaps)
    main_pairs = affected[
        overlaps[affected] >= max_overlaps[event_indices[affected]] - TIME_EPSILON
    ]
    # In ascending order, so that the longest overlap in a window is assigned last.
    for pair in main_pairs[np.argsort(overlaps[main_pairs], kind="stable")].tolist():
        winners[tile_indices[pair]] = events[event_indices[pair]]


def _find_nearest_spans(spans: Doubles, tiles: Doubles) -> Indices:
    """Return the span that contains each tile's midpoint, or else the one closest to it."""
    order = np.argsort(spans[:, 0], kind="stable")
    starts, ends = spans[order].T
    max_ends = np.maximum.accumulate(ends)
    last_ending = np.maximum.accumulate(np.where(ends == max_ends, np.arange(len(ends)), 0))
    midpoints = tiles.mean(axis=1)
    after = np.searchsorted(starts, midpoints, side="right")
    before, after = last_ending[np.maximum(after - 1, 0)], np.minimum(after, len(starts) - 1)
    is_closer = (starts[after] > midpoints) & (starts[after] - midpoints < midpoints - ends[before])
    return np.asarray(order[np.where(is_closer, after, before)])
