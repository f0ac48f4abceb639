"""``export`` to an annotation format."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.annotations import uem
from cryctl.annotations.annotation_set import IS_EMPTY_ROW
from cryctl.annotations.coverage import WHOLE_RECORDING, Coverage, merge_coverages
from cryctl.annotations.provenance import DEFAULT_CLASSES, is_detector_output, read_provenance
from cryctl.annotations.reading import AnnotationReader
from cryctl.annotations.segments import RecordingAnnotations, Segment
from cryctl.annotations.sidecar import get_recording_stem
from cryctl.annotations.writing import AnnotationDestination
from cryctl.audio.samples import get_duration
from cryctl.corpus.options import PathInput
from cryctl.errors import DataError, format_list
from cryctl.evaluation.event_tables import load_annotations
from cryctl.outputs import check_outputs, write_atomically
from cryctl.tables.frames import DataFrameInput, convert_pandas
from cryctl.tables.headers import ROW_NUMBER

_log = logging.getLogger(__name__)


def export_annotations(
    events: PathInput | DataFrameInput,
    output: PathInput,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Path]:
    """Convert events to another annotation format, and return the files that were written.

    If only some ranges were annotated, a UEM file beside each output records them.

    Args:
        events: An annotation file, a directory of them, or a table of segments.
        output: A file, whose suffix selects the format, or a directory, which gets one file for
            each recording. A directory must exist or end in ``/``.
        format: ``csv``, ``tsv``, ``parquet``, ``audacity``, ``textgrid``, ``rttm``, ``eaf``,
            ``childproject`` or ``raven``. The default for a directory is ``csv``.
        columns: Maps a role, such as ``label``, to the column that has it, like ``--column``.
    """
    converted = convert_pandas(events)
    reader = AnnotationReader(columns, need_audio=False)
    sets = load_annotations(
        converted if isinstance(converted, pl.DataFrame) else Path(converted), reader
    )
    reader.check_columns_found()
    table = pl.concat([each.table for each in sets], how="diagonal_relaxed")
    table = table.drop(ROW_NUMBER, strict=False)
    if table.is_empty():
        raise DataError(f"{sets[0].name}: has no events and names no recording.")
    recordings = _group_by_recording(table)
    destination = AnnotationDestination.plan(output, format, [each.audio for each in recordings])
    coverage = merge_coverages(each.coverage for each in sets)
    uem_texts = _format_coverage(recordings, coverage, destination)
    files = [*dict.fromkeys(destination.files.values()), *uem_texts]
    inputs = [each.path for each in sets if each.path]
    check_outputs(files, [*inputs, *destination.files])

    is_detection = all(each.path and is_detector_output(each.path) for each in sets)
    if is_detection:
        searched = (name for path in inputs for name in read_provenance(path).classes)
        classes = sorted({*searched, *table["label"].drop_nulls()}) or list(DEFAULT_CLASSES)
        recordings = [each._replace(labels=classes) for each in recordings]
    destination.write(table, recordings, is_detection=is_detection)
    for path, text in uem_texts.items():
        with write_atomically(path) as temporary:
            temporary.write_text(text, "utf-8", newline="\n")
    _log.info("Wrote %d events to %s.", table.filter(~IS_EMPTY_ROW).height, format_list(files))
    return files


def _group_by_recording(table: pl.DataFrame) -> list[RecordingAnnotations]:
    recordings = []
    for (path,), rows in table.group_by("path", maintain_order=True):
        audio, rows = Path(path), rows.filter(~IS_EMPTY_ROW)
        needs_audio = audio.is_file() or rows["end"].has_nulls()
        duration = get_duration(audio) if needs_audio else max(rows["end"], default=1.0)
        segments = [
            Segment(start or 0.0, end or duration, label or "")
            for start, end, label in rows.select("start", "end", "label").iter_rows()
        ]
        if late := [segment for segment in segments if segment.start >= segment.end]:
            raise DataError(
                f"{audio}: has an event at {late[0].start:g} s, but lasts {duration:g} s."
            )
        labels = rows["label"].drop_nulls().unique(maintain_order=True).to_list()
        recordings.append(RecordingAnnotations(audio, duration, labels, segments))
    return recordings


def _format_coverage(
    recordings: list[RecordingAnnotations], coverage: Coverage, destination: AnnotationDestination
) -> dict[Path, str]:
    """Return the content of the UEM file for each output that is not fully annotated."""
    texts: dict[Path, str] = defaultdict(str)
    partial_files = {destination.files[Path(path)] for path in coverage}
    for recording in recordings:
        if (path := destination.files[recording.audio]) in partial_files:
            ranges = coverage.get(str(recording.audio), WHOLE_RECORDING)
            ranges = np.where(np.isinf(ranges), recording.seconds, ranges)
            uem_path = path.with_name(get_recording_stem(path) + uem.SUFFIX)
            texts[uem_path] += uem.format_ranges(
                recording.audio, ranges[ranges[:, 0] < ranges[:, 1]]
            )
    return texts
