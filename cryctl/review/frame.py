"""The sampling frame: a Parquet file beside the review that accounts for every window.

The first windows of the random order have a row each, so a review is extended without scanning
again. The others are counted by recording, clock hour and stratum, which gives the size of any
group that ``estimate --by`` asks for. ``window_count`` is 1 in the former rows and the count in
the latter, whose ``sample_order`` is null.
"""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from cryctl.corpus.grouping import encode_groups
from cryctl.detection.clock import StartTime, split_into_hours
from cryctl.detection.recordings import RecordingSet
from cryctl.errors import DataError, UsageError
from cryctl.outputs import write_atomically
from cryctl.review import columns
from cryctl.review.columns import ORDER, STRATUM
from cryctl.review.grid import WINDOW_SECONDS
from cryctl.review.sampling import draw_sample, stratify_windows
from cryctl.review.table import ReviewTable
from cryctl.tables.parquet import scan_parquet, translate_parquet_errors
from cryctl.tables.table_io import make_paths_relative

WINDOW_COUNT = "window_count"
CLOCK_COLUMNS = ("date", "hour")

_MIN_ORDERED_WINDOWS = 10_000
_METADATA_KEY = "cryctl.review"
_WINDOW_COLUMNS = ("start", "score", columns.MAX_THRESHOLD)
_RESERVED_COLUMNS = ("end", "label", "time", WINDOW_COUNT, *_WINDOW_COLUMNS)
_PERIOD = "_period"


@dataclass(frozen=True)
class SampleDesign:
    """The parameters with which a sample was drawn."""

    detector: str
    detector_class: str
    detector_threshold: float
    seed: int
    initial_count: int
    """The sample size that the strata were chosen for."""
    by: str | None
    channel: int | None
    recordings_digest: str
    """Changes if a recording is added, removed, renamed or resized."""
    manifest_columns: tuple[str, ...]


@dataclass(frozen=True)
class SamplingFrame:
    """All windows of some recordings, and their random order."""

    table: pl.DataFrame
    design: SampleDesign

    def select_review_rows(self, count: int, file_name: str) -> pl.DataFrame:
        """Return the first ``count`` windows as an unlabelled review."""
        design = self.design
        sized = self.table.with_columns(
            pl.col(WINDOW_COUNT).sum().over(STRATUM).alias(columns.STRATUM_WINDOWS),
            pl.col(WINDOW_COUNT).sum().alias(columns.TOTAL_WINDOWS),
        )
        rows = sized.filter(pl.col(ORDER) <= count)
        if rows.height < min(count, sized[columns.TOTAL_WINDOWS][0]):
            raise UsageError(
                f"--count is {count}; expected at most {rows.height}, the limit to which this "
                "review can be extended. Draw a new one with -o."
            )
        constants = {
            columns.DETECTOR: design.detector,
            columns.DETECTOR_CLASS: design.detector_class,
            columns.DETECTOR_THRESHOLD: design.detector_threshold,
            columns.SAMPLE_FRAME: file_name,
            columns.SAMPLE_BY: design.by,
            columns.CHANNEL: design.channel,
        }
        carried_columns = dict.fromkeys(design.manifest_columns)
        if design.by in CLOCK_COLUMNS:
            carried_columns[design.by] = None
        return rows.sort(ORDER).select(
            "path",
            "start",
            (pl.col("start") + WINDOW_SECONDS).alias("end"),
            pl.lit(None, pl.String).alias("label"),
            "score",
            *carried_columns,
            pl.selectors.by_name("time", require_all=False),
            ORDER,
            STRATUM,
            columns.STRATUM_WINDOWS,
            columns.TOTAL_WINDOWS,
            columns.MAX_THRESHOLD,
            *(pl.lit(value).alias(name) for name, value in constants.items() if value is not None),
        )

    def write(self, review_path: Path) -> str:
        """Write the frame beside the review, and return its file name.

        The name has a digest, so that a new sample never replaces the frame of a copied review.
        """
        table = make_paths_relative(self.table, review_path.parent)
        metadata = msgspec.json.encode(self.design)
        digest = hashlib.sha256(metadata + table.write_csv().encode()).hexdigest()[:8]
        path = review_path.with_name(f"{review_path.stem}.frame-{digest}.parquet")
        with write_atomically(path) as temporary, temporary.open("wb") as file:
            table.write_parquet(file, metadata={_METADATA_KEY: metadata.decode()})
        return path.name


def list_manifest_columns(recordings: RecordingSet) -> tuple[str, ...]:
    """Return the manifest's columns that a review carries."""
    excluded = {"path", *_RESERVED_COLUMNS, *columns.DESIGN_COLUMNS}
    return tuple(name for name in recordings.table.columns if name not in excluded)


def list_clock_columns(recordings: RecordingSet) -> tuple[str, ...]:
    """Return those of ``date`` and ``hour`` that start times supply and the manifest lacks."""
    available = CLOCK_COLUMNS[not recordings.has_dates :] if recordings.start_times else ()
    return tuple(name for name in available if name not in recordings.table.columns)


def build_frame(
    recordings: RecordingSet, grids: Mapping[str, pl.DataFrame], design: SampleDesign, count: int
) -> SamplingFrame:
    """Stratify and order the windows of ``grids``, which maps paths to ``build_grid`` tables."""
    periods, windows = _split_into_periods(recordings, grids)
    manifest = recordings.table.select("path", *design.manifest_columns)
    periods = periods.select(_PERIOD, "path", *list_clock_columns(recordings)).join(
        manifest, "path", maintain_order="left"
    )
    groups = np.zeros(windows.height, np.intp)
    if design.by:
        codes = encode_groups(periods, design.by, "DATA").to_physical()
        period_groups = codes.cast(pl.Int64).fill_null(-1).to_numpy()
        groups = np.unique(period_groups, return_inverse=True)[1][windows[_PERIOD].to_numpy()]
    strata = stratify_windows(windows, groups, design.initial_count)
    sample = draw_sample(strata, max(count, _MIN_ORDERED_WINDOWS), design.seed)
    stratum_names = pl.Series(STRATUM, strata.names, pl.Enum(strata.names))
    windows = windows.select(_PERIOD, *_WINDOW_COLUMNS, stratum_names.gather(strata.indices))

    is_unordered = np.ones(windows.height, bool)
    is_unordered[sample] = False
    counts = windows.filter(is_unordered).group_by(_PERIOD, STRATUM).len(WINDOW_COUNT)
    ordered = windows[sample].with_row_index(ORDER, 1).with_columns(pl.lit(1).alias(WINDOW_COUNT))
    table = pl.concat([ordered, counts.sort(_PERIOD, STRATUM)], how="diagonal_relaxed")
    table = table.join(periods, _PERIOD, maintain_order="left").drop(_PERIOD)
    if recordings.start_times:
        times = recordings.format_times(table.head(len(sample)))
        table = table.with_columns(times.extend_constant(None, table.height - len(sample)))
    table = table.cast({STRATUM: pl.String, ORDER: pl.Int64, WINDOW_COUNT: pl.Int64})
    return SamplingFrame(table, design)


def read_frame(review: ReviewTable) -> SamplingFrame | None:
    """Read the review's frame if it exists, and reject a review that contradicts it."""
    if (path := review.frame_path) is None:
        return None
    with translate_parquet_errors(path), path.open("rb") as file:
        table = scan_parquet(path).collect()
        metadata = pl.read_parquet_metadata(file).get(_METADATA_KEY, "")
    try:
        design = msgspec.json.decode(metadata, type=SampleDesign)
    except msgspec.DecodeError as error:
        raise DataError(f"{path}: is not the sampling frame of a review ({error}).") from error
    directory = path.parent.resolve()
    paths = {name: os.path.normpath(directory / name) for name in table["path"].unique()}
    frame = SamplingFrame(table.with_columns(pl.col("path").replace_strict(paths)), design)
    _check_rows_match(review, frame)
    return frame


def _check_rows_match(review: ReviewTable, frame: SamplingFrame) -> None:
    sizes = pl.col(WINDOW_COUNT).sum().over(STRATUM).alias(columns.STRATUM_WINDOWS)
    keys = [ORDER, "start", STRATUM, columns.STRATUM_WINDOWS]
    unknown = review.rows.join(frame.table.with_columns(sizes), keys, how="anti")
    if unknown.height:
        values = ", ".join(f"{key} {unknown[key][0]}" for key in keys)
        raise DataError(
            f"{review.name}: {unknown.height} rows differ from the sample in {review.frame_path}, "
            f"such as the one with {values}. Expected only labels to change; if columns were "
            "sorted separately, undo that."
        )


def _split_into_periods(
    recordings: RecordingSet, grids: Mapping[str, pl.DataFrame]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a row for each clock hour of a recording, and the windows with their row's index."""
    periods: list[tuple[str, str | None, int | None]] = []
    windows = []
    for path, grid in grids.items():
        starts = grid["start"].to_numpy()
        hours = _list_hours(recordings.start_times.get(path), starts[-1] + WINDOW_SECONDS)
        hour_indices = np.searchsorted([start for start, _, _ in hours], starts, "right") - 1
        occupied, indices = np.unique(hour_indices, return_inverse=True)
        windows.append(grid.with_columns(pl.Series(_PERIOD, indices + len(periods), pl.UInt32)))
        periods += [(path, date, hour) for _, date, hour in (hours[i] for i in occupied)]
    schema = {"path": pl.String, "date": pl.String, "hour": pl.Int64}
    return pl.DataFrame(periods, schema, orient="row").with_row_index(_PERIOD), pl.concat(windows)


def _list_hours(
    start_time: StartTime | None, seconds: float
) -> list[tuple[float, str | None, int | None]]:
    """Return the offset, date and hour at which each clock hour of a recording starts."""
    if start_time is None:
        return [(0.0, None, None)]
    has_date = isinstance(start_time, datetime)
    return [
        (start, local_time.date().isoformat() if has_date else None, local_time.hour)
        for start, _, local_time in split_into_hours(start_time, seconds)
    ]
