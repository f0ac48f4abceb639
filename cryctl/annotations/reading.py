"""Reads an annotation file of any format, or a table of any dialect, with its coverage."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from cryctl.annotations import uem
from cryctl.annotations.annotation_set import AnnotationSet, validate_segments
from cryctl.annotations.coverage import WHOLE_RECORDING, Coverage, align_coverage, build_coverage
from cryctl.annotations.dialects.conversion import check_roles, find_column
from cryctl.annotations.dialects.mapping import ColumnOverrides
from cryctl.annotations.matching import UNNAMED
from cryctl.annotations.segment_files import is_segment_file, read_segment_file
from cryctl.annotations.sidecar import AudioLocator, get_recording_stem
from cryctl.annotations.table_files import load_table, resolve_table
from cryctl.errors import make_unknown_name_error
from cryctl.spans import intersect_spans
from cryctl.tables.frames import DataFrameInput, convert_pandas
from cryctl.tables.headers import ROW_NUMBER

FULL_COVERAGE = "all"
"""The value of ``--coverage`` which states that the recordings were annotated in full."""

type CoverageInput = str | os.PathLike[str] | DataFrameInput


def read_annotations(
    path: str | os.PathLike[str],
    *,
    need_audio: bool = True,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Read an annotation file, or a table of segments, as a manifest.

    Args:
        path: A file in any annotation format or table dialect.
        need_audio: Raise ``DataError`` if the recording of a file that has no paths is not found.
            Otherwise the recording is given a path that does not exist.
        columns: Maps a role, such as ``label``, to the column that has it, like ``--column``.

    Returns:
        The absolute ``path`` of the audio, ``start`` and ``end`` in seconds, ``label``, and any
        other columns. A recording without events has one row with only its path.
    """
    reader = AnnotationReader(columns, need_audio=need_audio)
    annotations = reader.read_segments(Path(path))
    reader.check_columns_found()
    return annotations.table.drop(ROW_NUMBER, strict=False)


class AnnotationReader:
    """Reads the sources of one command, with the same ``--column`` options for each."""

    def __init__(self, columns: ColumnOverrides | None = None, *, need_audio: bool = True):
        self.locator = AudioLocator()
        self.need_audio = need_audio
        self.overrides = dict(columns or {})
        self._unmatched_roles = {role for role, name in self.overrides.items() if name}
        self._seen_columns: set[str] = set()
        check_roles(self.overrides)

    def read_manifest(self, source: Path | pl.DataFrame) -> AnnotationSet:
        """Read any table or annotation file. A table need not have paths or times."""
        return self._read_source(source, is_manifest=True)

    def read_segments(self, source: Path | pl.DataFrame) -> AnnotationSet:
        """Read a source whose rows must be segments, with ``path``, times and ``label``."""
        annotations = self._read_source(source, is_manifest=False)
        return replace(annotations, table=validate_segments(annotations.table, annotations.name))

    def check_columns_found(self, *others: AnnotationReader) -> None:
        """Reject a ``--column`` name that was in no source of this reader or of ``others``."""
        for role in sorted(
            self._unmatched_roles.intersection(*(r._unmatched_roles for r in others))
        ):
            name = self.overrides[role] or ""
            raise make_unknown_name_error(f"--column {role}", name, self._seen_columns)

    def _read_source(self, source: Path | pl.DataFrame, is_manifest: bool) -> AnnotationSet:
        path = source if isinstance(source, Path) else None
        if path and is_segment_file(path):
            annotations = read_segment_file(path, self.locator, need_audio=self.need_audio)
            annotations = self._map_tiers(annotations)
        else:
            table = load_table(source)
            annotations = resolve_table(
                table,
                path,
                self._select_overrides(table),
                self.locator,
                need_audio=self.need_audio,
                is_manifest=is_manifest,
            )
        if not is_manifest and "path" not in annotations.table.columns:
            table = annotations.table.with_columns(path=pl.lit(UNNAMED))
            annotations = replace(annotations, table=table)
        return self._apply_sidecar_uem(annotations, is_manifest)

    def _select_overrides(self, table: pl.DataFrame) -> ColumnOverrides:
        """Return the overrides whose columns ``table`` has."""
        self._seen_columns.update(set(table.columns) - {ROW_NUMBER})
        overrides = {r: n for r, n in self.overrides.items() if not n or find_column(table, n)}
        self._unmatched_roles -= overrides.keys()
        return overrides

    def _map_tiers(self, annotations: AnnotationSet) -> AnnotationSet:
        """Apply ``--column``, and keep the ``tier`` column only if there are several tiers."""
        # drop_in_place, because drop plans a query, which dominates for many small files.
        table = annotations.table.clone()
        if not table["tier"].count():
            table.drop_in_place("tier")
        for role, name in self._select_overrides(table).items():
            if role in ("label", "speaker") and name is not None:
                values = pl.col(find_column(table, name) or name) if name else pl.lit(None)
                table = table.with_columns(values.cast(pl.String).alias(role))
                has_labels = bool(name) if role == "label" else annotations.has_labels
                annotations = replace(annotations, has_labels=has_labels)
        if "tier" in table.columns and table["tier"].n_unique() == 1:
            table.drop_in_place("tier")
        return replace(annotations, table=table)

    def _apply_sidecar_uem(self, annotations: AnnotationSet, is_manifest: bool) -> AnnotationSet:
        """Restrict the coverage to the ranges of the UEM file of the same name, if there is one."""
        path, columns = annotations.path, annotations.table.columns
        if not path or not {"path", "start"} <= set(columns) or path.suffix.lower() == uem.SUFFIX:
            return annotations
        uem_path = path.with_name(get_recording_stem(path) + uem.SUFFIX)
        if not uem_path.is_file() or annotations.table.is_empty():
            return annotations
        ranges = read_uem(uem_path, self.locator)
        aligned = align_coverage(ranges, annotations.list_recordings(), uem_path)
        # A recording without events may be listed only in the UEM file. In a manifest, its empty
        # row would be a clip.
        lists_events = not annotations.is_sidecar and not (is_manifest and annotations.is_table)
        if lists_events and (
            quiet := [audio for audio in ranges if audio not in aligned and Path(audio).is_file()]
        ):
            table = pl.concat([annotations.table, pl.DataFrame({"path": quiet})], how="diagonal")
            annotations = replace(annotations, table=table)
            aligned |= {audio: ranges[audio] for audio in quiet}
        return restrict_coverage(annotations, aligned)


def read_uem(path: Path, locator: AudioLocator) -> Coverage:
    """Return the ranges of a UEM file."""
    table = read_segment_file(path, locator, need_audio=False).table
    return build_coverage(table.drop_nulls("start"))


def restrict_coverage(annotations: AnnotationSet, ranges: Coverage) -> AnnotationSet:
    """Intersect the coverage of ``annotations`` with ``ranges``."""
    restricted = {
        path: intersect_spans(annotations.coverage.get(path, WHOLE_RECORDING), ranges[path])
        for path in annotations.list_recordings()
        if path in ranges
    }
    return replace(annotations, coverage=annotations.coverage | restricted)


def read_coverage(source: CoverageInput, recordings: Collection[str]) -> Coverage:
    """Return the coverage of ``recordings`` that ``--coverage`` gives.

    It is the own coverage of ``source`` if it has one, and otherwise its rows.
    """
    source = convert_pandas(source)
    if not isinstance(source, pl.DataFrame):
        source = Path(source)
        if source == Path(FULL_COVERAGE) and not source.exists():
            return dict.fromkeys(recordings, WHOLE_RECORDING)
    annotations = AnnotationReader({"label": None}, need_audio=False).read_manifest(source)
    if "path" not in annotations.table.columns:
        table = validate_segments(annotations.table, annotations.name)
        annotations = replace(annotations, table=table.with_columns(path=pl.lit(UNNAMED)))
    table = annotations.table
    if {"start", "end"} <= set(table.columns):
        table = validate_segments(table, annotations.name)
        if "score" in table.columns and annotations.has_labels:
            table = table.drop_nulls("label")  # A detection without a label was not checked.
    if not annotations.is_table:
        table = table.drop_nulls("start")  # An empty file lists no range.
    ranges = annotations.coverage or build_coverage(table)
    return align_coverage(ranges, recordings, annotations.name)
