"""The report of ``detect``: the study's days and trends, then each recording's score and events.

The strips are SVG paths that scale with the page, on a grid of ``_WIDTH`` by 100. One matplotlib
figure per strip would take minutes for a few hundred recordings.
"""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cryctl.detection.clock import (
    HOUR_SECONDS,
    StartTime,
    add_offset,
    get_seconds_since_midnight,
    split_into_hours,
)
from cryctl.detection.recordings import STREAM
from cryctl.detection.result import Detection
from cryctl.detection.scanning import ScanResult
from cryctl.detection.summary import sum_totals
from cryctl.plugin.contracts import Doubles, Floats
from cryctl.report import raster
from cryctl.report.page import GREY, PALETTE, format_clock, get_versions, write_page
from cryctl.report.paths import make_path_shortener
from cryctl.spans import merge_spans

_WIDTH = 900
_MAX_RECORDINGS = 1000
_MAX_TABLE_ROWS = 1000
_MAX_FULL_RESOLUTION_ROWS = 200
_LONGEST_BOUT_COUNT = 10
_MAX_TICKS = 6
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600)
_AGE_COLUMN = re.compile(r"((child|infant|baby)[\W_]?)?age([\W_].*|days|weeks|months)?", re.I)


class _Bout(NamedTuple):
    seconds: float
    path: str
    label: str
    start: float


@dataclass(frozen=True)
class _Strip:
    """A time range on a recording's axis, which may extend beyond either end of the recording."""

    start: float
    seconds: float

    def scale_times(self, seconds: Any) -> Any:
        return np.clip((seconds - self.start) * _WIDTH / (self.seconds or 1), 0, _WIDTH)

    def build_span_path(self, spans: Doubles) -> str:
        """Return a path over sorted, disjoint ``spans``, merging those too close to resolve."""
        first = np.searchsorted(spans[:, 1], self.start, "right")
        last = np.searchsorted(spans[:, 0], self.start + self.seconds)
        merged = merge_spans(self.scale_times(spans[first:last]), 0.2).tolist()
        return "".join(f"M{left:.1f} 0H{right:.1f}V100H{left:.1f}z" for left, right in merged)

    def build_score_path(self, scores: Floats, hop: float, end: float, step: int) -> str:
        """Return the area under the maximum score in every ``step`` units, up to ``end``."""
        first = max(int(self.start / hop), 0)
        indices = np.arange(first, min(np.ceil((self.start + self.seconds) / hop), len(scores)))
        if not len(indices):
            return ""
        lefts, starts = np.unique(self.scale_times(indices * hop) // step * step, return_index=True)
        peaks = np.maximum.reduceat(scores[first : first + len(indices)], starts)
        tops = np.rint(100 * (1 - peaks))
        changes = np.flatnonzero(np.diff(tops, prepend=-1))
        corners = zip(lefts[changes].tolist(), tops[changes].tolist(), strict=True)
        outline = "".join(f"H{left:.0f}V{top:.0f}" for left, top in corners)
        right = self.scale_times(min((indices[-1] + 1) * hop, end))
        return f"M{lefts[0]:.0f} 100{outline}H{right:.0f}V100z"


def write_timeline_report(detection: Detection, output: Path) -> None:
    """Write the report of ``detection`` to ``output``."""
    recordings, start_times = detection.recordings, detection.metadata.start_times
    totals = sum_totals(detection.by_file, "label")
    totals = totals.sort("minutes", descending=True, maintain_order=True)
    detected_labels = totals.filter(totals["bouts"] > 0)["label"].to_list()
    colours = dict(zip(detected_labels, PALETTE, strict=False))
    shorten = make_path_shortener(recording.path for recording in recordings)

    def shorten_path(path: str) -> str:
        return "standard input" if path == STREAM else shorten(path)

    bouts = heapq.nlargest(_LONGEST_BOUT_COUNT, _iter_bouts(detection), lambda bout: bout.seconds)
    write_page(
        "timeline.html",
        output,
        detection=detection,
        model=Path(detection.model).name,
        width=_WIDTH,
        totals=totals,
        detected_labels=detected_labels,
        colours=dict.fromkeys(detection.classes, GREY) | colours,
        shorten_path=shorten_path,
        cards=_build_cards(detection, detected_labels),
        longest_bouts=[
            bout._asdict() | {"time": _format_bout_time(start_times.get(bout.path), bout.start)}
            for bout in bouts
        ],
        study=_build_study_section(
            detection, "cry" if "cry" in detection.classes else totals["label"][0], shorten_path
        ),
        max_rows=_MAX_TABLE_ROWS,
        versions=get_versions(),
    )


def _build_study_section(
    detection: Detection, label: str, shorten_path: Callable[[str], str]
) -> dict[str, Any]:
    """Return the raster and the trend charts of class ``label``."""
    metadata, charts = detection.metadata, {}
    age_column = next(filter(_AGE_COLUMN.fullmatch, metadata.table.columns), None)
    if metadata.start_times or age_column:
        from cryctl.report.trends import draw_trends  # Only these charts need matplotlib.

        charts = draw_trends(detection, label, age_column)
    all_rows = raster.build_raster(detection, label, shorten_path)
    rows_by_speaker, remaining = {}, _MAX_TABLE_ROWS
    for speaker, rows in all_rows.items():
        if remaining > 0:
            rows_by_speaker[speaker] = dict(islice(rows.items(), remaining))
        remaining -= len(rows)
    return {
        "label": label,
        "charts": charts,
        "raster": rows_by_speaker,
        "omitted_row_count": max(-remaining, 0),
        "cell_count": raster.CELL_COUNT,
        "level_seconds": raster.LEVEL_SECONDS,
    }


def _build_cards(detection: Detection, labels: Sequence[str]) -> list[dict[str, Any]]:
    """Return the strips of the recordings with the most detected time, in input order."""
    files = sum_totals(detection.by_file, "path").rows_by_key("path", named=True, unique=True)
    hours = sum_totals(detection.by_hour, "path", "start", "hour").rows_by_key("path", named=True)
    paths = set(heapq.nlargest(_MAX_RECORDINGS, files, lambda path: files[path]["minutes"]))
    step = 1 if sum(len(hours[path]) for path in paths) <= _MAX_FULL_RESOLUTION_ROWS else 5
    return [
        files[recording.path]
        | _build_card(detection, recording, labels, hours[recording.path], step)
        for recording in detection.recordings
        if recording.path in paths
    ]


def _build_card(
    detection: Detection,
    recording: ScanResult,
    labels: Sequence[str],
    hourly_totals: Sequence[dict[str, Any]],
    step: int,
) -> dict[str, Any]:
    start_time = detection.metadata.start_times.get(recording.path)
    present = {event.label for event in recording.events}
    spans = {label: recording.get_spans(label) for label in labels if label in present}
    scores = np.zeros(0, np.float32) if recording.scores is None else recording.scores.max(axis=1)
    recorded = np.r_[0, merge_spans(recording.gaps).ravel(), recording.seconds].reshape(-1, 2)

    def build_paths(strip: _Strip) -> dict[str, Any]:
        events = {label: strip.build_span_path(spans[label]) for label in spans}
        return {
            "ends": strip.scale_times(np.array([0, recording.seconds])).round(1).tolist(),
            "recorded": strip.build_span_path(recorded),
            "score": strip.build_score_path(scores, detection.hop, recording.seconds, step),
            "events": {label: path for label, path in events.items() if path},
        }

    rows = []
    if recording.seconds > HOUR_SECONDS:
        hours = split_into_hours(start_time, recording.seconds)
        rows = [
            totals | build_paths(_Strip(hour.start - hour.seconds_past_hour, HOUR_SECONDS))
            for totals, hour in zip(hourly_totals, hours, strict=True)
        ]
    return {
        "recording": recording,
        "has_clock": start_time is not None,
        "whole": build_paths(_Strip(0, recording.seconds)),
        "ticks": _compute_ticks(recording.seconds or 1, start_time),
        "hours": rows,
    }


def _compute_ticks(seconds: float, start_time: StartTime | None) -> list[tuple[float, str]]:
    """Return round times along a recording, each as a fraction of its length and a label."""
    phase = 0 if start_time is None else get_seconds_since_midnight(start_time)
    whole_days = 24 * HOUR_SECONDS * int(seconds / (24 * HOUR_SECONDS) / _MAX_TICKS + 1)
    step = next((step for step in _TICK_STEPS_S if seconds / step <= _MAX_TICKS), whole_days)
    offsets = np.arange(-phase % step, seconds * 0.96, step).tolist()
    if start_time is None:
        return [(offset / seconds, format_clock(offset)) for offset in offsets]
    pattern = "%H:%M" if step >= 60 else "%H:%M:%S"
    return [
        (offset / seconds, add_offset(start_time, offset).strftime(pattern)) for offset in offsets
    ]


def _iter_bouts(detection: Detection) -> Iterator[_Bout]:
    for recording in detection.recordings:
        for label in sorted({event.label for event in recording.events}):
            for start, end in merge_spans(recording.get_spans(label), detection.bout_gap).tolist():
                yield _Bout(end - start, recording.path, label, start)


def _format_bout_time(start_time: StartTime | None, offset: float) -> str | None:
    if start_time is None:
        return None
    pattern = "%Y-%m-%d %H:%M:%S" if isinstance(start_time, datetime) else "%H:%M:%S"
    return add_offset(start_time, offset).strftime(pattern)
