"""Reads any DATA as a table of clips.

There is one row for each clip, in input order. ``path`` is absolute, ``start`` and ``end`` are
seconds, and ``label``, ``speaker``, ``fold`` and ``partition`` are text or null. Any of them may be
absent, and other columns are kept. Paths are not checked, because a feature table remains valid
without its audio.
"""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.annotations.annotation_set import FRAME_NAME, IS_EMPTY_ROW, AnnotationSet
from cryctl.annotations.collection import read_annotation_files
from cryctl.annotations.coverage import Coverage, merge_coverages, select_spans
from cryctl.annotations.dialects.mapping import ColumnOverrides
from cryctl.annotations.dialects.native import ORIGIN_COLUMNS
from cryctl.annotations.provenance import is_detector_output, read_provenance
from cryctl.annotations.reading import AnnotationReader, CoverageInput, read_coverage
from cryctl.audio.formats import is_audio
from cryctl.corpus.challenge import add_partitions, list_label_files
from cryctl.corpus.directory import (
    filter_audio_files,
    list_manifests,
    list_visible_files,
    resolve_manifest,
)
from cryctl.errors import DataError, UsageError, format_list
from cryctl.spans import find_overlapping_ranges
from cryctl.tables.columns import cast_to_text, check_spellings
from cryctl.tables.frames import DataFrameInput, convert_pandas
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import make_paths_relative, read_table

_LABEL_TABLE_NAME = re.compile(r"(labels?|metadata|annotations?)\.(csv|tsv|xlsx)", re.IGNORECASE)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Manifest:
    """A table of clips, with the annotated time ranges of its recordings."""

    clips: pl.DataFrame
    coverage: Coverage = field(default_factory=dict)


def read_clips(
    data: Path | DataFrameInput,
    *,
    speaker: str | None = None,
    label: str | None = None,
    columns: ColumnOverrides | None = None,
    keep_empty: bool = False,
) -> pl.DataFrame:
    """Return the clips of ``read_manifest``."""
    return read_manifest(
        data, speaker=speaker, label=label, columns=columns, keep_empty=keep_empty
    ).clips


def read_manifest(
    data: Path | DataFrameInput,
    *,
    speaker: str | None = None,
    label: str | None = None,
    columns: ColumnOverrides | None = None,
    coverage: CoverageInput | None = None,
    keep_empty: bool = False,
) -> Manifest:
    """Read an audio file, directory, manifest, annotation file or data frame.

    ``speaker`` and ``label`` are patterns for ``match_file_names``. ``coverage`` replaces the
    coverage of ``data``, and makes the clips outside it unlabelled. ``keep_empty`` allows a table
    without rows, and keeps one empty row for each recording whose annotation has no events.
    """
    patterns = {n: p for n, p in {"label": label, "speaker": speaker}.items() if p is not None}
    for column, pattern in patterns.items():
        _compile_pattern(column, pattern)
    overrides = {**dict.fromkeys(patterns), **(columns or {})}
    reader = AnnotationReader(overrides)
    data = convert_pandas(data)
    source: object
    if isinstance(data, pl.DataFrame):
        source, directory = FRAME_NAME, Path()
        manifest = _combine_sets([reader.read_manifest(data)], keep_empty)
    else:
        source = path = resolve_manifest(Path(data))
        if not os.path.lexists(path):
            raise DataError(f"{path}: no such file or directory.")
        if path != Path(data) and len(manifests := list_manifests(Path(data))) > 1:
            _log.warning("Reading %s, and not %s.", path, format_list(manifests[1:]))
        directory = path if path.is_dir() else path.parent
        manifest = (_read_directory if path.is_dir() else _read_file)(path, reader, keep_empty)
    reader.check_columns_found()

    clips = manifest.clips
    if clips.is_empty() and not keep_empty:
        raise DataError(f"{source}: lists no clips.")
    if ROW_NUMBER not in clips.columns:
        clips = clips.with_columns(pl.lit(None, pl.Int64).alias(ROW_NUMBER))
    for column, pattern in patterns.items():
        clips = clips.with_columns(match_file_names(clips, column, pattern, directory, source))
    if overrides.get("partition") == "":
        clips = clips.drop("partition", strict=False)
    check_spellings(clips, source)
    clips = clips.select(pl.exclude(ROW_NUMBER), ROW_NUMBER)
    if coverage is None:
        return Manifest(clips, manifest.coverage)
    if "path" not in clips.columns:
        raise DataError(f"{source}: has no 'path' column for --coverage to refer to.")
    ranges = read_coverage(coverage, clips["path"].unique(maintain_order=True).to_list())
    return Manifest(_remove_uncovered_labels(clips, ranges), ranges)


def match_file_names(
    clips: pl.DataFrame, column: str, pattern: str, directory: Path, source: object
) -> pl.Series:
    """Return the first group of ``pattern`` in each clip's file name, as the series ``column``.

    If ``pattern`` contains a ``/``, it is searched in the path relative to ``directory`` instead.
    """
    compiled = _compile_pattern(column, pattern)
    if "path" not in clips.columns:
        raise DataError(f"{source}: has no 'path' column for --{column} to search.")
    paths = make_paths_relative(clips.select("path"), directory)["path"].str.normalize("NFC")
    texts = [path if "/" in pattern else path.rpartition("/")[2] for path in paths]
    groups = [m[min(compiled.groups, 1)] if m else None for m in map(compiled.search, texts)]
    values = cast_to_text(pl.Series(column, groups, pl.String), source)
    if unmatched := list(dict.fromkeys(texts[index] for index in values.is_null().arg_true())):
        raise DataError(
            f"--{column} '{pattern}' does not match {format_list(unmatched)}. It is searched in "
            "the file name, or in the relative path if it contains a '/'."
        )
    return values


def is_export(manifest: Path) -> bool:
    """Return whether ``manifest`` lists clips that ``export`` wrote."""
    with suppress(DataError):
        return {*ORIGIN_COLUMNS.values()} <= {*read_table(manifest).columns}
    return False


def _compile_pattern(column: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UsageError(
            f"--{column} '{pattern}' is not a regular expression ({error}). "
            "For example, '^([^_]+)_' captures the text before the first underscore."
        ) from error


def _read_file(path: Path, reader: AnnotationReader, keep_empty: bool) -> Manifest:
    if is_audio(path):
        return Manifest(_build_path_table([path.parent.resolve() / path.name]))
    return _combine_sets([reader.read_manifest(path)], keep_empty)


def _read_directory(directory: Path, reader: AnnotationReader, keep_empty: bool) -> Manifest:
    if label_files := list_label_files(directory):
        return _combine_sets(list(map(reader.read_manifest, label_files)), keep_empty)
    root = directory.resolve()
    files = _exclude_exports(list_visible_files(root))
    recordings = filter_audio_files(files)
    clips, depth = _build_path_table(recordings), len(root.parts)
    labels = [path.parts[depth] if len(path.parts) > depth + 1 else None for path in recordings]
    sets = read_annotation_files(files, reader)
    if recordings:
        # Output that detect wrote to a subdirectory must not replace the labels of its own input.
        sets = [each for each in sets if not _is_linked_detection(Path(each.name))]
    annotated = {recording for each in sets for recording in each.list_recordings()}
    unannotated = sorted({*clips["path"]} - annotated)
    # A stray TextGrid must not hide a corpus that is sorted into class directories.
    if sets and 2 * len(unannotated) > len(recordings) and len({*labels} - {None}) > 1:
        _log.warning(
            "Using the subdirectories of %s as labels, because most recordings have no annotation. "
            "Ignored %s.",
            directory,
            format_list(Path(each.name).name for each in sets),
        )
    elif sets:
        if unannotated:
            names = format_list(Path(path).name for path in unannotated)
            _log.warning("Skipped recordings without an annotation: %s.", names)
        if unedited := [each.name for each in sets if is_detector_output(Path(each.name))]:
            _log.warning("Using detect's unedited events as labels: %s.", format_list(unedited))
        return _combine_sets(sets, keep_empty, from_directory=True)
    if not recordings:
        raise DataError(f"{directory}: has no audio files, annotations or manifest.csv.")
    clips = clips.with_columns(cast_to_text(pl.Series("label", labels, pl.String), root))
    if "label" not in reader.overrides:
        for path in files:
            if path.parent == root and _LABEL_TABLE_NAME.fullmatch(path.name):
                _check_label_table(path, clips)
    return Manifest(clips)


def _check_label_table(path: Path, clips: pl.DataFrame) -> None:
    """Reject directory names as labels if the table ``path`` gives the clips other labels."""
    try:
        listed = AnnotationReader(need_audio=False).read_manifest(path).table
    except DataError:
        return
    if not {"path", "label"} <= set(listed.columns):
        return
    pairs = clips.join(listed.select("path", listed_label="label"), on="path")
    differs = pl.col("label").str.to_lowercase() != pl.col("listed_label").str.to_lowercase()
    for audio, label, listed_label in pairs.filter(differs).head(1).iter_rows():
        raise DataError(
            f"{path} labels {Path(audio).name} '{listed_label}', but its directory is '{label}'. "
            "Pass that table as DATA. To use the directories, pass --label '^([^/]+)/'."
        )


def _is_linked_detection(path: Path) -> bool:
    return is_detector_output(path) and read_provenance(path).audio is not None


def _combine_sets(
    sets: Sequence[AnnotationSet], keep_empty: bool, *, from_directory: bool = False
) -> Manifest:
    clips = pl.concat([each.table for each in sets], how="diagonal_relaxed")
    if len(sets) > 1 or from_directory:
        clips = clips.drop(ROW_NUMBER, strict=False)  # It is meaningless without its file name.
    # In a manifest, a row with only a path is a whole file; in an annotation, it is no clip.
    if not keep_empty and (from_directory or sets[0].is_sidecar or not sets[0].is_table):
        clips = clips.filter(~IS_EMPTY_ROW)
    if sets[0].has_foreign_paths and "partition" not in clips.columns:
        clips = add_partitions(clips)
    return Manifest(clips, merge_coverages(each.coverage for each in sets))


def _exclude_exports(files: list[Path]) -> list[Path]:
    """Exclude directories of exported clips, which would otherwise be read as a class."""
    directories = {file.parent for file in files if file.name == "manifest.csv" and is_export(file)}
    others = [file for file in files if file.parent not in directories] if directories else files
    if not directories or not filter_audio_files(others):
        return files
    _log.warning("Skipped exported clips in %s.", format_list(sorted(directories)))
    return others


def _build_path_table(paths: list[Path]) -> pl.DataFrame:
    names = [str(path) for path in paths]
    if undecodable := [ascii(name) for name in names if re.search("[\udc80-\udcff]", name)]:
        raise DataError(f"These file names are not UTF-8; rename them: {format_list(undecodable)}.")
    return pl.DataFrame({"path": names}, {"path": pl.String})


def _remove_uncovered_labels(clips: pl.DataFrame, coverage: Coverage) -> pl.DataFrame:
    """Make each clip that does not overlap ``coverage`` unlabelled."""
    if "label" not in clips.columns:
        return clips
    spans = select_spans(clips).with_row_index("row")
    is_covered = np.ones(clips.height, bool)
    for (path,), rows in spans.group_by("path"):
        starts, stops = find_overlapping_ranges(rows["start", "end"].to_numpy(), coverage[path])
        is_covered[rows["row"]] = starts < stops
    return clips.with_columns(pl.when(pl.Series(is_covered)).then("label").alias("label"))
