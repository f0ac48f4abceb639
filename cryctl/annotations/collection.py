"""Selects and reads the annotation files among the files of a directory."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cryctl.annotations import uem
from cryctl.annotations.annotation_set import (
    SEGMENT_SCHEMA,
    AnnotationSet,
    MissingAudioError,
    validate_segments,
)
from cryctl.annotations.coverage import WHOLE_RECORDING, merge_coverages
from cryctl.annotations.dialects import childproject
from cryctl.annotations.matching import match_recordings
from cryctl.annotations.provenance import is_detector_output
from cryctl.annotations.reading import AnnotationReader, read_uem, restrict_coverage
from cryctl.annotations.segment_files import PARSERS, is_segment_file
from cryctl.annotations.sidecar import get_recording_stem
from cryctl.annotations.table_files import load_table
from cryctl.errors import DataError, format_list, translate_os_errors
from cryctl.spans import TIME_EPSILON, sum_durations
from cryctl.tables.table_io import READABLE_SUFFIXES

# Applied to raw bytes, so that a table of times in the wrong encoding is an error, not skipped.
_START_COLUMN = re.compile(
    r"""(?im)(^|[,;\t])\W*(\w+[_ ])?(start|onset|begin|offset|tmin|xmin|from|t0|tbeg"""
    r"""|d.{1,2}but|anfang|inicio|time(?=\W+(dur|len)))"""
    r"""(time|[_ ]?\(?(time|in|s|sec|secs|seconds|ms|msec|samples?)\)?)?([_ ]\(?\w{1,12}\)?)?"""
    r"""["' ]*[,;\t]"""
)
_HEAD_BYTES = 4096
_DERIVED_COLUMNS = {"recipe", "predicted"}

_log = logging.getLogger(__name__)


def read_annotation_files(files: Sequence[Path], reader: AnnotationReader) -> list[AnnotationSet]:
    """Read the annotations among ``files``, and reject two that cover the same time.

    A detector's output is used only for a recording that has no other annotation.
    """
    manual: list[AnnotationSet] = []
    automatic: list[AnnotationSet] = []
    without_audio = []
    for path in files:
        try:
            if annotations := _read_if_annotation(path, reader):
                (automatic if _is_automatic(annotations) else manual).append(annotations)
        except MissingAudioError:
            without_audio.append(path.name)
    if without_audio:
        _log.warning("Skipped annotations without audio: %s.", format_list(without_audio))

    annotated = {recording for each in manual for recording in each.list_recordings()}
    # An edited file takes precedence over the unedited output of another run.
    for annotations in sorted(automatic, key=lambda each: is_detector_output(Path(each.name))):
        if annotated.isdisjoint(recordings := annotations.list_recordings()):
            annotated.update(recordings)
            manual.append(annotations)
    _check_disjoint(manual)
    return _apply_shared_uems(sorted(manual, key=lambda each: Path(each.name)), files, reader)


def _read_if_annotation(path: Path, reader: AnnotationReader) -> AnnotationSet | None:
    suffix = path.suffix.lower()
    if suffix == uem.SUFFIX or (suffix not in PARSERS and suffix not in READABLE_SUFFIXES):
        return None
    has_audio = reader.locator.find_own_audio(path) is not None
    if is_segment_file(path):
        # EAF and RTTM name their recordings themselves.
        if has_audio or not reader.need_audio or suffix in (".eaf", ".rttm"):
            return reader.read_segments(path)
        if suffix == ".txt":
            return None
        raise MissingAudioError(path)
    has_start = (
        has_audio and suffix != ".txt" and bool(reader.overrides.get("start"))
    ) or _has_start_column(path, has_audio)
    return _read_if_segments(path, reader, has_audio) if has_start else None


def _read_if_segments(
    path: Path, reader: AnnotationReader, has_audio: bool
) -> AnnotationSet | None:
    """Read a table that has times, unless it is about other recordings or derived from events."""
    stem = get_recording_stem(path)
    has_annotation_name = has_audio or stem != path.stem or childproject.parse_range_file_name(path)
    try:
        annotations = reader.read_manifest(path)
    except DataError as error:
        if has_annotation_name or isinstance(error, MissingAudioError):
            raise
        return None
    table = annotations.table
    if has_audio and "path" not in table.columns and {"start", "label"} <= set(table.columns):
        validate_segments(table, path)  # It lacks only the end.
    if not {"path", *SEGMENT_SCHEMA} <= set(table.columns) or set(table.columns) & _DERIVED_COLUMNS:
        return None
    stems = {Path(audio).stem for audio in annotations.list_recordings()}
    if not has_annotation_name and stems != {stem}:
        return None
    return replace(annotations, table=validate_segments(table, path))


def _has_start_column(path: Path, has_audio: bool) -> bool:
    """Return whether the header of a table appears to have a start time."""
    if path.suffix.lower() in (".parquet", ".xlsx"):
        header = ""
        # Opening every such file would be slow, so only those named after a recording are.
        with suppress(DataError):
            header = ",".join([*load_table(path).columns, ""]) if has_audio else ""
        return bool(_START_COLUMN.search(header))
    with translate_os_errors(path), path.open("rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("latin-1")
    return bool(_START_COLUMN.search(head)) or (has_audio and not head.strip())


def _is_automatic(annotations: AnnotationSet) -> bool:
    path = Path(annotations.name)
    has_scores = not annotations.is_sidecar and "score" in annotations.table.columns
    return has_scores or path.suffix.lower() == ".its" or is_detector_output(path)


def _check_disjoint(sets: Sequence[AnnotationSet]) -> None:
    by_recording = defaultdict(list)
    for annotations in sets:
        for recording in annotations.list_recordings():
            by_recording[recording].append(annotations)
    for recording, group in by_recording.items():
        if len(group) == 1:
            continue
        spans = np.concatenate([each.coverage.get(recording, WHOLE_RECORDING) for each in group])
        if np.isinf(spans).any() or np.diff(spans).sum() > sum_durations(spans) + TIME_EPSILON:
            raise DataError(
                f"{format_list(each.name for each in group)} annotate the same recording, "
                f"{Path(recording).name}; expected one file for any time in it. Move the others."
            )


def _apply_shared_uems(
    sets: list[AnnotationSet], files: Sequence[Path], reader: AnnotationReader
) -> list[AnnotationSet]:
    """Apply the UEM files that belong to no single annotation, such as ``all.uem``."""
    own = {(Path(each.name).parent, get_recording_stem(Path(each.name))) for each in sets}
    paths = [p for p in files if p.suffix.lower() == uem.SUFFIX and (p.parent, p.stem) not in own]
    if not paths or not sets:
        return sets
    ranges = merge_coverages(read_uem(path, reader.locator) for path in paths)
    recordings = {recording for each in sets for recording in each.list_recordings()}
    aligned = {path: ranges[match] for path, match in match_recordings(recordings, ranges).items()}
    return [restrict_coverage(annotations, aligned) for annotations in sets]
