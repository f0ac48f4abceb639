"""Aggregates recorded minutes, detected minutes and bouts.

Every summary is a sum over one table, with a row per recording, clock hour and class. Minutes are
split at the hour; a bout counts in the hour in which it starts.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import numpy as np
import polars as pl

from cryctl.corpus.grouping import encode_groups, resolve_grouping_columns
from cryctl.detection.clock import ClockHour, StartTime, split_into_hours
from cryctl.detection.recordings import RECORDED_AT, RecordingSet
from cryctl.detection.scanning import ScanResult
from cryctl.errors import UsageError
from cryctl.spans import TIME_EPSILON, compute_overlaps, merge_spans

_TOTALS = {"recorded_minutes": pl.Float64, "minutes": pl.Float64, "bouts": pl.Int64}
_HOURLY_SCHEMA = {
    "path": pl.String,
    "hour_name": pl.String,
    "start": pl.Float64,
    "date": pl.String,
    "hour": pl.Int64,
    "label": pl.String,
    **_TOTALS,
}
_DECIMALS = 9  # removes the rounding error of a sum


def build_hourly_table(
    results: Iterable[ScanResult], recordings: RecordingSet, labels: Sequence[str], bout_gap: float
) -> pl.DataFrame:
    """Return the totals of each recording, clock hour and class.

    ``start`` is the hour's offset in the recording. ``date`` and ``hour`` are null where unknown.
    """
    rows = [
        row
        for result in results
        for row in _iter_hourly_rows(
            result, recordings.start_times.get(result.path), labels, bout_gap
        )
    ]
    return pl.DataFrame(rows, _HOURLY_SCHEMA, orient="row")


def sum_totals(table: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Sum the totals by ``keys``, in order of appearance."""
    totals = table.group_by(keys, maintain_order=True).agg(pl.sum(*_TOTALS))
    return totals.with_columns(pl.col("recorded_minutes", "minutes").round(_DECIMALS))


def resolve_summary_columns(by: Sequence[str], recordings: RecordingSet) -> tuple[str, ...]:
    """Return the summary's grouping columns. Raises for any that the recordings cannot supply."""
    metadata = _rename_reserved_columns(recordings)
    available = [*metadata.columns, *_list_clock_columns(recordings), "label"]
    for name in {"date", "hour"} - {column.casefold() for column in available}:
        if any(name in value.casefold().replace(" ", "").split(",") for value in by):
            raise UsageError(
                f"--by {name} needs start times{' with a date' if name == 'date' else ''}, from a "
                f"'{RECORDED_AT}' column, --time-format or --start-time."
            )
    # A summary always separates the classes, so --by label can only mean the manifest's label.
    names = [
        "manifest_label" if name == "label" else name
        for name in resolve_grouping_columns(by, available)
    ]
    for name in set(names).intersection(metadata.columns):
        encode_groups(metadata, name, "DATA")
    return tuple(name for name in dict.fromkeys(names) if name in available)


def summarise_groups(
    hourly: pl.DataFrame, recordings: RecordingSet, by: Sequence[str]
) -> pl.DataFrame:
    """Return ``by``, ``label`` and the totals, for every group with recorded time and every class.

    ``by`` comes from ``resolve_summary_columns``.
    """
    metadata = _rename_reserved_columns(recordings)
    clock_columns = [name for name in _list_clock_columns(recordings) if name in by]
    manifest_columns = [name for name in by if name not in clock_columns and name != "path"]
    groups = metadata.select(
        "path", *(encode_groups(metadata, name, "DATA") for name in manifest_columns)
    )
    table = hourly.select("path", *clock_columns, "label", *_TOTALS)
    totals = sum_totals(table.join(groups, "path", maintain_order="left"), *by, "label")
    if clock_columns:  # An hour that was lost entirely must not read as an hour without crying.
        totals = totals.filter((pl.col("recorded_minutes") > 0) | (pl.col("minutes") > 0))
    if by:
        totals = totals.sort(by, nulls_last=True, maintain_order=True)
    numeric_types = {name: kind for name, kind in metadata.schema.items() if kind.is_numeric()}
    return totals.with_columns(
        pl.col(name).cast(pl.String).cast(numeric_types.get(name, pl.String))
        for name in manifest_columns
    )


def _list_clock_columns(recordings: RecordingSet) -> list[str]:
    return ["date", "hour"] if recordings.has_dates else ["hour"] if recordings.start_times else []


def _rename_reserved_columns(recordings: RecordingSet) -> pl.DataFrame:
    """Return the recordings' table, with ``manifest_`` before each name that a summary defines."""
    reserved = {*_list_clock_columns(recordings), *_TOTALS}
    table = recordings.table
    names = {name: f"manifest_{name}" for name in table.columns if name.casefold() in reserved}
    return table.drop(names.values(), strict=False).rename(names)


def _iter_hourly_rows(
    result: ScanResult, start_time: StartTime | None, labels: Sequence[str], bout_gap: float
) -> Iterator[tuple[object, ...]]:
    hours = split_into_hours(start_time, result.seconds)
    bounds = np.array([(hour.start, hour.end) for hour in hours])
    recorded_seconds = bounds[:, 1] - bounds[:, 0] - compute_overlaps(result.gaps, bounds)
    totals = {}
    for label in labels:
        spans = result.get_spans(label)
        bout_starts = merge_spans(spans, bout_gap)[:, 0]
        bout_counts = np.diff(np.searchsorted(bout_starts, bounds - TIME_EPSILON))[:, 0]
        totals[label] = (compute_overlaps(spans, bounds) / 60).tolist(), bout_counts.tolist()
    has_date = isinstance(start_time, datetime)
    for index, (hour, name) in enumerate(zip(hours, _format_hours(hours, start_time), strict=True)):
        for label, (minutes, bouts) in totals.items():
            yield (
                result.path,
                name,
                hour.start,
                hour.local_time.date().isoformat() if has_date else None,
                None if start_time is None else hour.local_time.hour,
                label,
                float(recorded_seconds[index]) / 60,
                minutes[index],
                bouts[index],
            )


def _format_hours(hours: Sequence[ClockHour], start_time: StartTime | None) -> list[str]:
    if start_time is None:
        return [f"{index}–{index + 1}" for index in range(len(hours))]
    pattern = "%Y-%m-%d %H:00" if isinstance(start_time, datetime) else "%H:00"
    if len({hour.local_time.utcoffset() for hour in hours}) > 1:
        pattern += "%:z"  # One hour occurs twice when daylight saving ends.
    return [hour.local_time.strftime(pattern) for hour in hours]
