"""Lists the recordings of DATA, each with its manifest columns and start time."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, tzinfo
from functools import cached_property
from os import PathLike
from pathlib import Path

import polars as pl

from cryctl.audio.formats import has_audio_suffix
from cryctl.corpus.clips import match_file_names, read_clips
from cryctl.corpus.directory import list_audio_files, resolve_manifest
from cryctl.corpus.grouping import MISSING_MARKERS
from cryctl.corpus.options import PathInput
from cryctl.detection.clock import StartTime, format_iso_time
from cryctl.detection.timestamps import (
    EXPECTED_FORMAT,
    FileNameFormat,
    Timestamp,
    load_timezone,
    localise_datetime,
    parse_timestamps,
)
from cryctl.errors import DataError, UsageError, format_list
from cryctl.features.recipe import drop_metadata_columns
from cryctl.tables.columns import check_spellings
from cryctl.tables.frames import DataFrameInput, convert_pandas
from cryctl.tables.headers import ROW_NUMBER

type RecordingData = PathInput | DataFrameInput | Sequence[PathInput | DataFrameInput]
type StartTimes = str | StartTime | Sequence[str | StartTime]

STREAM = "-"
"""The path of a stream or an array."""
RECORDED_AT = "recorded_at"
_RECORDED_AT_SPELLING = re.compile(r"recorded[\W_]*at", re.IGNORECASE)
_EVENT_COLUMNS = ("label", "score", "time")
_UNUSED_ROLES = ("start", "end", "label", "predicted")
"""Only paths are needed, so a column that resembles one of these is not refused."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordingSet:
    """Recordings in input order, with their metadata."""

    table: pl.DataFrame
    """One row per recording: ``path``, then the manifest's columns."""
    start_times: Mapping[str, StartTime] = field(default_factory=dict)
    """By path, for the recordings that have one."""
    manifest_paths: Sequence[Path] = ()

    @cached_property
    def paths(self) -> list[Path]:
        return [Path(path) for path in self.table["path"]]

    @property
    def input_paths(self) -> list[Path]:
        """The recordings and the files that list them."""
        return [*self.paths, *self.manifest_paths]

    @property
    def has_dates(self) -> bool:
        return any(isinstance(value, datetime) for value in self.start_times.values())

    def format_times(self, segments: pl.DataFrame) -> pl.Series:
        """Return the ISO 8601 local time of each ``path`` and ``start``, or null if unknown."""
        times = [
            format_iso_time(self.start_times[path], start) if path in self.start_times else None
            for path, start in segments.select("path", "start").iter_rows()
        ]
        return pl.Series("time", times, pl.String)


def read_recordings(
    data: RecordingData,
    *,
    speaker: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    start_time: StartTimes = (),
    time_format: str | None = None,
    timezone: str | tzinfo | None = None,
) -> RecordingSet:
    """List each recording of audio files, directories, manifests or frames once.

    ``speaker`` and ``columns`` are as for ``read_clips``. A start time comes from the manifest's
    ``recorded_at``, else from the file name through ``time_format``, else from ``start_time``.
    """
    name_format = None if time_format is None else FileNameFormat(time_format)
    zone = None if timezone is None else load_timezone(timezone)
    items = data if isinstance(data, Iterable) and not _is_single_source(data) else [data]
    roles = {**dict.fromkeys(_UNUSED_ROLES), **(columns or {})}
    tables, has_manifest = [], False
    manifest_paths: list[Path] = []
    timestamps: dict[str, Timestamp] = {}
    for item in map(convert_pandas, items):
        source = item if isinstance(item, pl.DataFrame) else resolve_manifest(Path(item))
        if isinstance(source, Path) and (paths := _list_audio_paths(source)) is not None:
            tables.append(_build_path_table(paths, source, speaker))
            continue
        name = str(source) if isinstance(source, Path) else "The table"
        has_manifest = True
        manifest_paths += [source] if isinstance(source, Path) else []
        clips = read_clips(source, speaker=speaker, columns=roles, keep_empty=True)
        tables.append(_select_recording_columns(clips, name))
        _read_recorded_at(tables[-1], name, timestamps)
    if not has_manifest and any(column_names := (columns or {}).values()):
        raise UsageError(f"--column names {format_list(column_names)}, but DATA has no manifest.")
    table = _merge_rows(pl.concat(tables, how="diagonal_relaxed")) if tables else pl.DataFrame()
    if table.is_empty():
        names = format_list(item for item in items if isinstance(item, str | PathLike))
        raise DataError(f"{names or 'DATA'}: contains no recordings.")
    check_spellings(table, "DATA", ["speaker"])
    start_times = _resolve_start_times(table["path"], timestamps, name_format, start_time, zone)
    return RecordingSet(table, start_times, manifest_paths)


def create_stream_recording(
    start_time: StartTimes = (), timezone: str | tzinfo | None = None
) -> RecordingSet:
    """Return the single recording that stands for a stream or an array."""
    zone = None if timezone is None else load_timezone(timezone)
    table = pl.DataFrame({"path": [STREAM]})
    return RecordingSet(table, _resolve_start_times(table["path"], {}, None, start_time, zone))


def _is_single_source(data: object) -> bool:
    return isinstance(data, str | PathLike) or hasattr(data, "columns")


def _list_audio_paths(source: Path) -> list[Path] | None:
    """Return the recordings that ``source`` stands for, or ``None`` if it is a manifest."""
    if source.is_dir():
        return list_audio_files(source.resolve())
    # Missing and damaged files are left to the scan, which reports them together or skips them.
    if source.is_fifo() or (has_audio_suffix(source) and not source.exists()):
        return [source]
    return [source.parent.resolve() / source.name] if has_audio_suffix(source) else None


def _build_path_table(paths: Sequence[Path], source: Path, speaker: str | None) -> pl.DataFrame:
    names = list(map(os.fspath, paths))
    if invalid := [ascii(name) for name in names if re.search("[\udc80-\udcff]", name)]:
        raise DataError(f"These file names are not UTF-8; rename them: {format_list(invalid)}.")
    table = pl.DataFrame({"path": names}, {"path": pl.String})
    if speaker is None or not names:
        return table
    directory = source if source.is_dir() else source.parent
    return table.with_columns(match_file_names(table, "speaker", speaker, directory, source))


def _select_recording_columns(clips: pl.DataFrame, source: str) -> pl.DataFrame:
    """Drop the columns that describe segments or features, and rename those that events have."""
    if "path" not in clips.columns:
        raise DataError(f"{source}: is not audio, and has no 'path' column.")
    excluded = [ROW_NUMBER, "start", "end"]
    if "start" in clips.columns or "end" in clips.columns:
        _log.info("%s: scanning its whole recordings, not only its segments.", source)
        excluded += [*_EVENT_COLUMNS, "tier"]
    unsupported = pl.selectors.nested() | pl.selectors.binary() | pl.selectors.object()
    table = drop_metadata_columns(clips).drop(*excluded, unsupported, strict=False)
    names = {name: f"manifest_{name}" for name in _EVENT_COLUMNS}
    table = table.drop((new for old, new in names.items() if old in table.columns), strict=False)
    if RECORDED_AT not in table.columns:
        names |= dict.fromkeys(
            [*filter(_RECORDED_AT_SPELLING.fullmatch, table.columns)][:1], RECORDED_AT
        )
    return table.rename(names, strict=False).select("path", pl.exclude("path"))


def _merge_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return one row per path, without the columns that vary within a recording."""
    if table["path"].is_unique().all():
        return table
    recordings = table.group_by("path", maintain_order=True)
    counts = recordings.agg(pl.all().drop_nulls().n_unique()).drop("path")
    varying = [
        column.name for column in counts if (column > 1).any() and column.name != RECORDED_AT
    ]
    if varying:
        _log.info("Omitting columns that vary within a recording: %s.", format_list(varying))
    return recordings.agg(pl.all().first(ignore_nulls=True)).drop(varying)


def _read_recorded_at(table: pl.DataFrame, source: str, timestamps: dict[str, Timestamp]) -> None:
    """Add the manifest's ``recorded_at`` values to ``timestamps``, by path."""
    if RECORDED_AT not in table.columns:
        return
    rows = table.select("path", RECORDED_AT).unique(maintain_order=True).drop_nulls().rows()
    rows = [row for row in rows if str(row[1]).strip().upper() not in MISSING_MARKERS]
    values = parse_timestamps(cell for _, cell in rows)
    for path, cell in rows:
        location = f"{source}: {RECORDED_AT} '{cell}' of {Path(path).name}"
        if isinstance(value := values[cell], ValueError):
            raise DataError(f"{location} {value}.")
        if timestamps.setdefault(path, value) != value:
            raise DataError(
                f"{location} differs from {timestamps[path]} in another row; expected one start "
                "time per recording."
            )


def _resolve_start_times(
    paths: pl.Series,
    timestamps: Mapping[str, Timestamp],
    name_format: FileNameFormat | None,
    start_time: StartTimes,
    zone: tzinfo | None,
) -> dict[str, StartTime]:
    defaults = _parse_start_time_option(start_time, len(paths))
    start_times: dict[str, StartTime] = {}
    defaulted_paths, unknown_names = [], []
    for path, default in zip(paths, defaults, strict=True):
        value = timestamps.get(path)
        if not isinstance(value, datetime) and name_format:
            value = _complete_timestamp(value, name_format.search_path(Path(path)))
        if (completed := _complete_timestamp(value, default)) != value:
            defaulted_paths.append(path)
        if completed is None:
            unknown_names.append(Path(path).name)
        else:
            start_times[path] = _localise_start_time(completed, zone, Path(path).name)
    is_shared = isinstance(start_time, str | date | time) or len(start_time) == 1
    if is_shared and isinstance(defaults[0], datetime) and len(defaulted_paths) > 1:
        raise UsageError(
            f"--start-time '{defaults[0]}' has a date, but applies to {len(defaulted_paths)} "
            f"recordings. Give one for each, add a '{RECORDED_AT}' column to a manifest, or read "
            "the file names with --time-format."
        )
    if name_format and unknown_names:
        raise DataError(
            f"--time-format '{name_format.pattern}' matches no valid time in "
            f"{format_list(unknown_names)}."
        )
    if zone and not start_times:
        raise UsageError(
            f"--timezone {zone} needs start times, from a '{RECORDED_AT}' column, --time-format "
            "or --start-time."
        )
    if start_times and unknown_names:
        _log.warning("No start time, and so no date or hour, for %s.", format_list(unknown_names))
    if defaults[0] is not None and not defaulted_paths:
        _log.warning("Ignoring --start-time: every recording has a start time of its own.")
    elif is_shared and len(defaulted_paths) > 1:
        _log.info("Starting each of %d recordings at %s.", len(defaulted_paths), defaults[0])
    return start_times


def _parse_start_time_option(start_time: StartTimes, count: int) -> list[StartTime | None]:
    """Return the ``start_time`` of each of ``count`` recordings."""
    cells = [start_time] if isinstance(start_time, str | date | time) else list(start_time)
    parsed = parse_timestamps(cells)
    values: list[StartTime | None] = []
    for cell in cells:
        # A bare date is more likely a mistake than midnight.
        if not isinstance(value := parsed[cell], datetime | time):
            problem = value if isinstance(value, ValueError) else f"is a date; {EXPECTED_FORMAT}"
            raise UsageError(f"--start-time '{cell}' {problem}, or a time of day, such as 21:30.")
        values.append(value)
    if len(values) not in (0, 1, count):
        raise UsageError(
            f"--start-time has {len(values)} values for {count} recordings; expected one for all, "
            "or one for each."
        )
    return values if len(values) == count else (values or [None]) * count


def _complete_timestamp(value: Timestamp | None, fallback: Timestamp | None) -> Timestamp | None:
    """Take whichever of the date and the time of day ``value`` lacks from ``fallback``."""
    if value is None or fallback is None or isinstance(value, datetime):
        return fallback if value is None else value
    if isinstance(value, time):
        return value if isinstance(fallback, time) else datetime.combine(fallback, value)
    if isinstance(fallback, datetime):
        return datetime.combine(value, fallback.timetz())
    return datetime.combine(value, fallback) if isinstance(fallback, time) else value


def _localise_start_time(value: Timestamp, zone: tzinfo | None, name: str) -> StartTime:
    if not isinstance(value, datetime | time):
        raise DataError(
            f"{name}: the start {value} has no time of day; {EXPECTED_FORMAT}. To give every such "
            "recording the same time of day, add an option such as --start-time 08:00."
        )
    if zone is None:
        return value
    if isinstance(value, time):
        raise UsageError(f"--timezone {zone} needs a date, but {name} starts at {value}.")
    try:
        return localise_datetime(value, zone)
    except ValueError as error:
        raise DataError(f"{name}: the start time {value} {error}.") from error
