"""The result of ``detect``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.annotations.segments import RecordingAnnotations, Segment
from cryctl.detection.bouts import BOUT_GAP
from cryctl.detection.recordings import RecordingSet
from cryctl.detection.scanning import Event, ScanResult
from cryctl.detection.summary import (
    build_hourly_table,
    resolve_summary_columns,
    sum_totals,
    summarise_groups,
)
from cryctl.model.hysteresis_config import HysteresisConfig

_EVENT_SCHEMA = {
    "path": pl.String,
    "start": pl.Float64,
    "end": pl.Float64,
    "label": pl.String,
    "score": pl.Float64,
}


def build_event_table(events: Iterable[Event], recordings: RecordingSet) -> pl.DataFrame:
    """Return events as a manifest of segments, with their clock times and recordings' columns."""
    table = pl.DataFrame(list(events), _EVENT_SCHEMA, orient="row")
    if recordings.start_times:
        table = table.with_columns(recordings.format_times(table))
    if recordings.table.width > 1:
        table = table.join(recordings.table, "path", "left", maintain_order="left")
    return table


@dataclass(frozen=True, repr=False)
class Detection:
    """The events of some recordings, their summaries, and the settings that produced them."""

    recordings: Sequence[ScanResult]
    metadata: RecordingSet
    """The manifest columns and start time of each recording."""
    classes: tuple[str, ...]
    """The classes that were searched for."""
    model: str
    window: float
    hop: float
    hysteresis: HysteresisConfig
    by: tuple[str, ...] = ()
    """The grouping columns of ``summary``."""
    bout_gap: float = BOUT_GAP

    def __repr__(self) -> str:
        return f"<Detection: {len(self.events)} events in {len(self.recordings)} recordings>"

    @cached_property
    def events(self) -> pl.DataFrame:
        """``path``, ``start``, ``end``, ``label``, ``score``, any ``time`` and manifest columns."""
        events = (event for recording in self.recordings for event in recording.events)
        return build_event_table(events, self.metadata)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """The ``by`` columns, ``label``, ``recorded_minutes``, ``minutes`` and ``bouts``."""
        return summarise_groups(self._hourly_totals, self.metadata, self.by)

    @cached_property
    def by_file(self) -> pl.DataFrame:
        """The totals of each recording and class."""
        return sum_totals(self._hourly_totals, "path", "label")

    @cached_property
    def by_hour(self) -> pl.DataFrame:
        """The totals of each recording, hour and class.

        ``hour`` names the clock hour, or counts from the recording's start. ``start`` is its offset
        in seconds.
        """
        totals = sum_totals(self._hourly_totals, "path", "hour_name", "start", "label")
        return totals.rename({"hour_name": "hour"})

    @property
    def scores(self) -> pl.DataFrame:
        """``path``, ``start``, ``end`` and ``p_<class>`` at each hop. Needs ``scores=True``."""
        return pl.concat(map(self._build_score_table, self.recordings), rechunk=False)

    def summarise_by(self, *columns: str) -> pl.DataFrame:
        """Return another summary of the same events.

        Args:
            *columns: Columns of the manifest, ``path``, ``date`` or ``hour``.
        """
        by = resolve_summary_columns(columns, self.metadata)
        return summarise_groups(self._hourly_totals, self.metadata, by)

    def to_annotations(self) -> list[RecordingAnnotations]:
        """Return each recording's events as the annotation writers take them."""
        return [
            RecordingAnnotations(
                Path(recording.path),
                recording.seconds,
                self.classes,
                [Segment(event.start, event.end, event.label) for event in recording.events],
            )
            for recording in self.recordings
        ]

    @cached_property
    def _hourly_totals(self) -> pl.DataFrame:
        return build_hourly_table(self.recordings, self.metadata, self.classes, self.bout_gap)

    def _build_score_table(self, recording: ScanResult) -> pl.DataFrame:
        if recording.scores is None:
            raise ValueError("The scores were not kept. Call detect with scores=True.")
        edges = np.arange(len(recording.scores) + 1) * self.hop
        edges = edges.clip(max=recording.seconds).round(7)
        columns = {f"p_{label}": recording.scores[:, i] for i, label in enumerate(self.classes)}
        table = pl.DataFrame({"start": edges[:-1], "end": edges[1:], **columns})
        return table.select(pl.lit(recording.path).alias("path"), pl.all())
