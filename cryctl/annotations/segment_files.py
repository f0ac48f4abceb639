"""Reads the annotation formats that are not tables, and resolves their recordings."""

import logging
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from cryctl.annotations import audacity, eaf, its, rttm, textgrid, uem
from cryctl.annotations.annotation_set import (
    SEGMENT_SCHEMA,
    AnnotationSet,
    make_missing_audio_error,
    make_segment_error,
)
from cryctl.annotations.coverage import WHOLE_RECORDING, build_coverage
from cryctl.annotations.segments import ParsedFile, Segment
from cryctl.annotations.sidecar import AudioLocator, get_recording_stem
from cryctl.errors import DataError, translate_os_errors
from cryctl.spans import intersect_spans, invert_spans
from cryctl.tables.columns import MISSING_LABEL

MAX_ANNOTATION_BYTES = 256 << 20
"""About half a million annotations in EAF, the most verbose format."""

PARSERS: dict[str, Callable[[Path], ParsedFile]] = {
    ".eaf": eaf.parse_file,
    ".its": its.parse_file,
    ".rttm": rttm.parse_file,
    ".textgrid": textgrid.parse_file,
    ".txt": audacity.parse_file,
    uem.SUFFIX: uem.parse_file,
}
_SCHEMA = pl.Schema({"path": pl.String(), **SEGMENT_SCHEMA, "tier": pl.String()})

_log = logging.getLogger(__name__)


def is_segment_file(path: Path) -> bool:
    """Return whether ``path`` is in one of the formats of ``PARSERS``."""
    suffix = path.suffix.lower()
    with translate_os_errors(path):
        return audacity.is_label_track(path) if suffix == ".txt" else suffix in PARSERS


def read_segment_file(path: Path, locator: AudioLocator, *, need_audio: bool) -> AnnotationSet:
    """Return ``path``, ``start``, ``end``, ``label`` and ``tier``; one empty row if it is empty."""
    with translate_os_errors(path):
        if (size := path.stat().st_size) > MAX_ANNOTATION_BYTES:
            raise DataError(
                f"{path}: is {size >> 20} MB; the limit for an annotation file is "
                f"{MAX_ANNOTATION_BYTES >> 20} MB."
            )
        parsed = PARSERS[path.suffix.lower()](path)
    segments = _drop_points(parsed.segments, path)
    all_segments = (*segments, *parsed.annotated_ranges, *parsed.excluded_ranges)
    names = list(dict.fromkeys(segment.recording for segment in all_segments)) or [None]
    audio = _resolve_recordings(path, names, parsed.audio, locator, need_audio)

    def build_table(rows: Sequence[Segment]) -> pl.DataFrame:
        starts, ends, labels, _, tiers, recordings = zip(*rows, strict=True) if rows else [()] * 6
        cleaned = {label: _normalise_label(label) for label in set(labels)}
        columns = (
            [audio[name] for name in recordings],
            starts,
            ends,
            [cleaned[n] for n in labels],
            tiers,
        )
        return pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA)

    table = build_table(segments)
    if without_events := sorted(
        {*audio.values()} - {audio[segment.recording] for segment in segments}
    ):
        table = pl.concat([table, pl.DataFrame({"path": without_events})], how="diagonal")
    coverage = (
        build_coverage(build_table(parsed.annotated_ranges)) if parsed.annotated_ranges else {}
    )
    if parsed.excluded_ranges:
        for name, spans in build_coverage(build_table(parsed.excluded_ranges)).items():
            coverage[name] = intersect_spans(
                coverage.get(name, WHOLE_RECORDING), invert_spans(spans)
            )
    has_labels = any(segment.label.strip() for segment in segments)
    return AnnotationSet(table, path, has_labels, coverage, is_sidecar=names == [None])


def _normalise_label(label: str) -> str | None:
    # As cast_standard_columns does, whose overhead dominates in a directory of small files.
    text = unicodedata.normalize("NFC", label.strip())
    return None if text in ("", MISSING_LABEL) else text


def _drop_points(segments: Sequence[Segment], path: Path) -> list[Segment]:
    for segment in segments:
        if not 0 <= segment.start <= segment.end:
            raise make_segment_error(f"{path}, {segment.location}", segment.start, segment.end)
    intervals = [segment for segment in segments if segment.start < segment.end]
    if segments and not intervals:
        raise DataError(f"{path}: has only points in time; expected a start and a later end.")
    if point_count := len(segments) - len(intervals):
        _log.warning("%s: skipped %d point labels, which have no duration.", path, point_count)
    return intervals


def _resolve_recordings(
    path: Path,
    names: list[str | None],
    linked_audio: Path | None,
    locator: AudioLocator,
    need_audio: bool,
) -> dict[str | None, str]:
    """Return the audio for each identifier in the file, where ``None`` is the file's own."""
    own_audio = locator.find_own_audio(path)
    # In a copied directory, ELAN's absolute link still points to the original.
    if linked_audio and not (own_audio and own_audio.stem == linked_audio.stem):
        own_audio = linked_audio
    audio = {name: locator.find_audio(name, path) if name else own_audio for name in names}
    if len(names) == 1:
        # Diarisation tools often give a single recording an identifier of their own.
        audio[names[0]] = audio[names[0]] or own_audio
    missing = {name: name or get_recording_stem(path) for name in names if not audio[name]}
    if missing and need_audio:
        error = make_missing_audio_error(path, list(missing.values()))
        # A directory skips an annotation without any audio, but never a part of one.
        raise error if len(missing) == len(names) else DataError(str(error))
    directory = path.parent.resolve()
    return {name: str(audio[name] or directory / missing[name]) for name in names}
