"""The result of reading one annotation file or table."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from cryctl.annotations.coverage import Coverage
from cryctl.errors import DataError, format_list
from cryctl.tables.cells import format_row_location
from cryctl.tables.headers import ROW_NUMBER

SEGMENT_SCHEMA = pl.Schema({"start": pl.Float64(), "end": pl.Float64(), "label": pl.String()})
IS_EMPTY_ROW = pl.all_horizontal(pl.col(*SEGMENT_SCHEMA).is_null())
"""Selects the rows that name a recording without events."""
FRAME_NAME = "The table"


class MissingAudioError(DataError):
    """The recording of an annotation file was not found."""


@dataclass(frozen=True)
class AnnotationSet:
    """Rows with the standard columns, and what else their source states about them."""

    table: pl.DataFrame
    path: Path | None
    """The file, or ``None`` for a data frame."""
    has_labels: bool
    coverage: Coverage = field(default_factory=dict)
    is_table: bool = False
    is_sidecar: bool = False
    """Whether the source describes only its own recording, instead of listing paths."""
    has_foreign_paths: bool = False
    """Whether the paths are from another tool's column, not from ``path``."""

    @property
    def name(self) -> str:
        return str(self.path or FRAME_NAME)

    def list_recordings(self) -> list[str]:
        """Return the distinct paths, in order."""
        return list(dict.fromkeys(self.table["path"].to_list()))


def validate_segments(table: pl.DataFrame, source: object) -> pl.DataFrame:
    """Require that each row is a segment or an empty row, and add ``label`` if it is absent."""
    if missing := [name for name in ("start", "end") if name not in table.columns]:
        names = format_list(table.drop(ROW_NUMBER, strict=False).columns, 8)
        raise DataError(
            f"{source}: has no '{missing[0]}' column, only {names}; expected 'start' and 'end' in "
            "seconds. Name them with --column start=NAME --column end=NAME."
        )
    if "label" not in table.columns:
        table = table.with_columns(label=pl.lit(None, pl.String))
    is_invalid = (table["start"] < 0) | (table["end"] <= table["start"].fill_null(0))
    for index in is_invalid.arg_true()[:1]:
        location = format_row_location(table, index, source)
        raise make_segment_error(location, table["start"][index] or 0, table["end"][index])
    return table


def make_segment_error(location: str, start: float, end: float | None) -> DataError:
    """Return the error for a segment that is negative, empty or reversed."""
    if start < 0:
        return DataError(f"{location}: the segment starts at {start:g} s; expected 0 s or later.")
    return DataError(
        f"{location}: the segment from {start:g} s ends at {end:g} s; expected a later end."
    )


def make_missing_audio_error(path: Path, names: list[str]) -> MissingAudioError:
    """Return the error for the recordings ``names`` of the annotation file ``path``."""
    return MissingAudioError(
        f"{path}: found no audio named {format_list(sorted(names))} beside it. Put each recording "
        "in the same directory as its annotation, under the same name."
    )
