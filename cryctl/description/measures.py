"""Turns a vector stream into tables of measures, through the extractor's optional contract."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from cryctl.errors import UsageError
from cryctl.plugin.configuration import ConfiguredPlugin
from cryctl.plugin.contracts import Extractor, Floats, Measure, MeasuredSegment, Stream
from cryctl.tables.headers import ROW_NUMBER

MAX_MEASURES = 100
_CLIP_SCHEMA = {
    "path": pl.String,
    "start": pl.Float64,
    "end": pl.Float64,
    "label": pl.String,
    "speaker": pl.String,
}
_RESERVED_NAMES = {*_CLIP_SCHEMA, "group", "duration", "clip", "clips", "minutes", "speakers"}
_TIME_DECIMALS = 6

type SegmentRow = tuple[float | None, ...]
"""A segment's start, end and measures."""


@dataclass(frozen=True)
class MeasuredStream:
    """The stream that ``describe`` reports, and its extractor unless another tool made it."""

    stream: Stream
    extractor: ConfiguredPlugin[Extractor] | None

    def __post_init__(self) -> None:
        if len(self.stream.columns) > MAX_MEASURES:
            raise UsageError(
                f"--features {self.stream.name} has {len(self.stream.columns)} columns; describe "
                f"takes at most {MAX_MEASURES}. Export them, and name the columns to describe."
            )

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        """One per column of the stream. A name that the tables reserve gets the stream's prefix."""
        declared = {measure.column: measure for measure in self.stream.measures}
        measures = (declared.get(name, Measure(name, name)) for name in self.stream.columns)
        return tuple(
            replace(measure, column=f"{self.stream.name}_{measure.column}")
            if measure.column in _RESERVED_NAMES
            else measure
            for measure in measures
        )

    def diagnose_values(self, values: Floats) -> Sequence[str]:
        """Return the extractor's notes on a corpus's ``values``."""
        if self.extractor is None:
            return []
        columns = self.stream.mask_missing(values).astype(float).T
        with self.extractor.entry.wrap_plugin_errors():
            measures = dict(zip(self.stream.columns, columns, strict=True))
            return list(self.extractor.plugin.diagnose_measures(measures))

    def measure_segments(self, samples: Floats) -> Sequence[MeasuredSegment] | None:
        """Return a clip's segments, or ``None`` if the extractor has no segmentation."""
        if self.extractor is None:
            return None
        with self.extractor.entry.wrap_plugin_errors():
            return self.extractor.plugin.measure_segments(samples)

    def list_segment_rows(self, samples: Floats) -> list[SegmentRow]:
        return [
            (segment.start, segment.end, *map(segment.values.get, self.stream.columns))
            for segment in self.measure_segments(samples) or ()
        ]

    def build_clip_table(
        self, clips: pl.DataFrame, groups: pl.Series, durations: pl.Series, values: Floats
    ) -> pl.DataFrame:
        """Return the standard columns, group, duration, measures and the manifest's columns."""
        names = [measure.column for measure in self.measures]
        measures = pl.DataFrame(self.stream.mask_missing(values).astype(float), names, orient="row")
        standard = [
            clips[name].cast(kind) if name in clips else pl.Series(name, [None] * len(clips), kind)
            for name, kind in _CLIP_SCHEMA.items()
        ]
        table = pl.DataFrame([*standard, groups, durations, *measures.fill_nan(None)])
        if self.extractor is None:  # The measures are themselves columns of the manifest.
            clips = clips.drop(self.stream.columns, strict=False)
        return _append_columns(table, clips.drop(*_CLIP_SCHEMA, ROW_NUMBER, strict=False))

    def build_segment_table(
        self, clips: pl.DataFrame, rows_by_clip: Mapping[int, Iterable[SegmentRow]]
    ) -> pl.DataFrame:
        """Return a manifest of segments. ``clip`` is each one's row in the table ``clips``."""
        names = [measure.column for measure in self.measures]
        schema = {"clip": pl.Int64, **dict.fromkeys(["start", "end", *names], pl.Float64)}
        rows = [(clip, *row) for clip in sorted(rows_by_clip) for row in rows_by_clip[clip]]
        segments = pl.DataFrame(rows, schema, orient="row")
        # A measure that is never missing, yet that no segment has, exists only for whole clips.
        required = [measure.column for measure in self.measures if not measure.missing_if_zero]
        segments = segments.drop(name for name in required if rows and not segments[name].count())
        parents = clips.drop(*names, "duration", "group")[segments["clip"]]
        offsets = parents["start"].fill_null(0)
        table = parents.select(
            "path",
            *((segments[edge] + offsets).round(_TIME_DECIMALS) for edge in ("start", "end")),
            "label",
            "speaker",
            segments["clip"],
            *segments.drop("clip", "start", "end").cast(pl.Float32),
        )
        return _append_columns(table, parents.drop(*_CLIP_SCHEMA))


def _append_columns(table: pl.DataFrame, manifest: pl.DataFrame) -> pl.DataFrame:
    """Append the manifest's columns, with ``manifest_`` before each name that is taken."""
    names = {name: f"manifest_{name}" for name in manifest.columns if name in table.columns}
    return table.with_columns(*manifest.drop(names.values(), strict=False).rename(names))
