"""Builds the 24-hour raster: a row per speaker and day, and a cell per five minutes of clock time.

The rows are SVG paths on a grid one unit per cell. One matplotlib figure per speaker would take
minutes for a large study.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from cryctl.corpus.grouping import encode_groups
from cryctl.detection.clock import HOUR_SECONDS, StartTime, split_into_hours
from cryctl.detection.result import Detection
from cryctl.detection.scanning import ScanResult
from cryctl.plugin.contracts import Doubles
from cryctl.spans import TIME_EPSILON, compute_overlaps

CELL_SECONDS = 300
CELL_COUNT = 24 * HOUR_SECONDS // CELL_SECONDS
LEVEL_SECONDS = (0, 15, 60, 150)
"""A cell has the colour of the highest of these detected durations that it exceeds."""
_CELLS_PER_HOUR = HOUR_SECONDS // CELL_SECONDS


@dataclass(frozen=True)
class RasterRow:
    """The recorded and the detected seconds in each cell of one day."""

    recorded: Doubles = field(default_factory=lambda: np.zeros(CELL_COUNT))
    detected: Doubles = field(default_factory=lambda: np.zeros(CELL_COUNT))

    def build_recorded_path(self) -> str:
        return _build_cell_path(self.recorded > TIME_EPSILON)

    def build_level_paths(self) -> list[str]:
        """Return a path for each of ``LEVEL_SECONDS``."""
        # Simultaneous recordings, and the hour that daylight saving repeats, are averaged.
        seconds = self.detected / np.maximum(self.recorded / CELL_SECONDS, 1)
        levels = np.searchsorted(LEVEL_SECONDS, seconds - TIME_EPSILON) - 1
        return [_build_cell_path(levels == level) for level in range(len(LEVEL_SECONDS))]


def build_raster(
    detection: Detection, label: str, shorten_path: Callable[[str], str]
) -> dict[str | None, dict[str, RasterRow]]:
    """Return the rows of class ``label`` by speaker and day, both sorted.

    A recording whose start has no date gets rows of its own, named after its file.
    """
    table, speakers = detection.metadata.table, {}
    raster: dict[str | None, dict[str, RasterRow]] = {}
    if "speaker" in table.columns:
        column = encode_groups(table, "speaker", "DATA")
        speakers = dict(zip(table["path"], column, strict=True))
        raster = {speaker: defaultdict(RasterRow) for speaker in column.drop_nulls().sort()}
    raster[None] = defaultdict(RasterRow)
    for recording in detection.recordings:
        if (start_time := detection.metadata.start_times.get(recording.path)) is not None:
            rows = raster[speakers.get(recording.path)]
            _add_recording(rows, recording, start_time, label, shorten_path(recording.path))
    return {speaker: dict(sorted(rows.items())) for speaker, rows in raster.items() if rows}


def _add_recording(
    rows: dict[str, RasterRow], recording: ScanResult, start_time: StartTime, label: str, name: str
) -> None:
    hours = split_into_hours(start_time, recording.seconds)
    marks = np.arange(_CELLS_PER_HOUR + 1) * CELL_SECONDS
    edges = np.array(
        [
            np.clip(hour.start - hour.seconds_past_hour + marks, hour.start, hour.end)
            for hour in hours
        ]
    )
    cells = np.column_stack([edges[:, :-1].ravel(), edges[:, 1:].ravel()])
    recorded = np.diff(edges) - compute_overlaps(recording.gaps, cells).reshape(len(hours), -1)
    detected = compute_overlaps(recording.get_spans(label), cells).reshape(len(hours), -1)
    for index, hour in enumerate(hours):
        day = hour.local_time.date()
        if isinstance(start_time, datetime):
            row = rows[day.isoformat()]
        else:
            day_index = (day - hours[0].local_time.date()).days
            row = rows[f"{name}, day {day_index + 1}" if day_index else name]
        first_cell = hour.local_time.hour * _CELLS_PER_HOUR
        row.recorded[first_cell : first_cell + _CELLS_PER_HOUR] += recorded[index]
        row.detected[first_cell : first_cell + _CELLS_PER_HOUR] += detected[index]


def _build_cell_path(is_filled: NDArray[np.bool_]) -> str:
    runs = np.flatnonzero(np.diff(is_filled, prepend=False, append=False)).reshape(-1, 2)
    return "".join(f"M{start} 0H{end}V1H{start}z" for start, end in runs.tolist())
