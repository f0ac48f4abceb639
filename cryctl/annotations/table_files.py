"""Reads a table of any dialect, and resolves its recordings."""

import codecs
import os
from collections import Counter
from itertools import filterfalse
from pathlib import Path, PureWindowsPath

import polars as pl

from cryctl.annotations.annotation_set import (
    FRAME_NAME,
    SEGMENT_SCHEMA,
    AnnotationSet,
    make_missing_audio_error,
    validate_segments,
)
from cryctl.annotations.coverage import NO_SPANS, Coverage, build_coverage
from cryctl.annotations.dialects import childproject, dcase, native
from cryctl.annotations.dialects.conversion import convert_table
from cryctl.annotations.dialects.mapping import ColumnOverrides
from cryctl.annotations.sidecar import AudioLocator, get_recording_stem
from cryctl.errors import DataError, translate_os_errors
from cryctl.plugin.contracts import Doubles
from cryctl.spans import intersect_spans, to_spans
from cryctl.tables.delimited import read_delimited
from cryctl.tables.headers import ROW_NUMBER, standardise_names
from cryctl.tables.table_io import add_row_numbers, read_table

_BLANK_BYTES = codecs.BOM_UTF8 + b" \t\r\n"
# These always describe events of a recording, so they are never tables of features.
_ANNOTATION_DIALECTS = ("birdnet", "childproject", "raven")


def load_table(source: Path | pl.DataFrame) -> pl.DataFrame:
    """Return the columns of ``source`` and ``ROW_NUMBER``. A blank file is a table of no events."""
    if isinstance(source, pl.DataFrame):
        names = standardise_names(source.columns, FRAME_NAME)
        table = source.rename(dict(zip(source.columns, names, strict=True)))
        return table if ROW_NUMBER in table.columns else add_row_numbers(table)
    with translate_os_errors(source):
        is_tiny = source.is_file() and source.stat().st_size < 8
        if is_tiny and not source.read_bytes().strip(_BLANK_BYTES):
            return add_row_numbers(SEGMENT_SCHEMA.to_frame())
    table = read_table(source, numbered=True, arrays=False)
    if positional := dcase.get_positional_columns([n for n in table.columns if n != ROW_NUMBER]):
        table = read_delimited(source, has_header=False)
        return table.rename({f"column_{n}": name for n, name in enumerate(positional, 1)})
    return table


def resolve_table(
    table: pl.DataFrame,
    path: Path | None,
    overrides: ColumnOverrides,
    locator: AudioLocator,
    *,
    need_audio: bool,
    is_manifest: bool,
) -> AnnotationSet:
    """Convert ``table``, which was loaded from ``path``, and give its rows their recordings.

    With ``is_manifest``, a table that has neither paths nor a recording of its own is returned
    without a ``path`` column, because it may hold features or predictions.
    """
    own_audio = locator.find_own_audio(path) if path else None
    converted = convert_table(
        table,
        overrides,
        path.parent if path else Path(),
        path or FRAME_NAME,
        is_annotation=bool(own_audio) or not is_manifest,
    )
    table, coverage = converted.table, {}
    if native.REVIEW_COLUMNS.issubset(table.columns):
        coverage = _get_review_coverage(table)
    if path is None:
        return AnnotationSet(table, path, converted.has_labels, coverage, is_table=True)

    stem, annotated_range = get_recording_stem(path), None
    may_have_range = converted.dialect == "childproject" and not own_audio
    if may_have_range and (parsed := childproject.parse_range_file_name(path)):
        stem, annotated_range = parsed[0], to_spans(parsed[1:])
        own_audio = locator.find_audio(stem, path)
    has_times = {"start", "end"} <= set(table.columns)
    if own_audio and has_times and table.is_empty():
        table = table.drop("path", strict=False)

    is_sidecar = "path" not in table.columns and (
        not is_manifest
        or (bool(own_audio) and has_times)
        or converted.dialect in _ANNOTATION_DIALECTS
    )
    if is_sidecar:
        table = validate_segments(table, path)
        if need_audio and not own_audio:
            raise make_missing_audio_error(path, [stem])
        table = table.clear(1) if table.is_empty() else table
        table = table.select(
            pl.lit(str(own_audio or path.parent.resolve() / stem)).alias("path"), pl.all()
        )
    elif converted.has_foreign_paths and not table.is_empty():
        table = _relocate_recordings(table, path, locator)
    if annotated_range is not None:
        coverage = _get_range_coverage(table, annotated_range, path)
    return AnnotationSet(
        table,
        path,
        converted.has_labels,
        coverage,
        is_table=True,
        is_sidecar=is_sidecar,
        has_foreign_paths=converted.has_foreign_paths,
    )


def _get_review_coverage(table: pl.DataFrame) -> Coverage:
    """Return the labelled windows of a review."""
    if not {"path", "label"} <= set(table.columns):
        return {}
    unreviewed = dict.fromkeys(table["path"].unique(), NO_SPANS)
    return unreviewed | build_coverage(table.drop_nulls("label"))


def _get_range_coverage(table: pl.DataFrame, annotated_range: Doubles, path: Path) -> Coverage:
    """Return the range in a ChildProject file name, unless the segments contradict it."""
    spans = table.select("start", "end").drop_nulls().to_numpy()
    if len(spans) and not len(intersect_spans(spans, annotated_range)):
        start, end = annotated_range[0]
        raise DataError(
            f"{path}: its name gives the annotated range {start:g}–{end:g} s, but no segment is in "
            "it. Use times from the start of the recording, or rename the file."
        )
    return dict.fromkeys(table["path"].unique(), annotated_range)


def _relocate_recordings(table: pl.DataFrame, path: Path, locator: AudioLocator) -> pl.DataFrame:
    """Look for missing files in the nearby audio directories, where other tools keep them."""
    own_directory, *directories = locator.list_directories(path)
    paths = table["path"].unique().to_list()
    name_counts = Counter(PureWindowsPath(audio).name for audio in paths)
    replacements = {}
    for audio in filterfalse(os.path.lexists, paths):
        name, found = PureWindowsPath(audio).name, None
        relative = audio.removeprefix(f"{own_directory}{os.sep}")
        is_foreign = relative == audio or PureWindowsPath(relative).is_absolute()
        if not is_foreign:
            found = next(filter(os.path.lexists, (d / relative for d in directories)), None)
        # A path of another machine, or a name without its suffix, is matched by a unique name.
        if not found and (is_foreign or relative == name) and name_counts[name] == 1:
            found = locator.find_audio(name, path)
        if found:
            replacements[audio] = str(found)
    return table.with_columns(pl.col("path").replace(replacements)) if replacements else table
