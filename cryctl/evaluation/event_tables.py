"""Loads the true and the found events of each recording, for scoring."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from cryctl.annotations.annotation_set import IS_EMPTY_ROW, SEGMENT_SCHEMA, AnnotationSet
from cryctl.annotations.collection import read_annotation_files
from cryctl.annotations.coverage import Coverage, merge_coverages
from cryctl.annotations.provenance import is_detector_output, read_provenance
from cryctl.annotations.reading import AnnotationReader
from cryctl.audio.formats import is_audio
from cryctl.corpus.directory import list_visible_files, resolve_manifest
from cryctl.errors import DataError, format_list
from cryctl.evaluation.event_classes import ANY_LABEL
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import TABLE_SUFFIXES

_MIN_SERIAL_LABELS = 3
_MIN_COPIED_EVENTS = 3

_log = logging.getLogger(__name__)


class EventRow(NamedTuple):
    """A missing time is the recording's start or end. ``label`` is ``None`` if unlabelled."""

    start: float | None
    end: float | None
    label: str | None


@dataclass(frozen=True)
class EventSource:
    """The files of one side of a comparison, and their events by recording."""

    sets: Sequence[AnnotationSet]
    is_directory: bool = False
    events: dict[str, list[EventRow]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for annotations in self.sets:
            for path in annotations.list_recordings():
                self.events.setdefault(path, [])
            table = annotations.table.filter(~IS_EMPTY_ROW)
            if not annotations.has_labels or _has_serial_labels(table["label"]):
                table = table.with_columns(label=pl.lit(ANY_LABEL))
            for path, *row in table.select("path", *SEGMENT_SCHEMA).iter_rows():
                self.events[path].append(EventRow(*row))

    @property
    def coverage(self) -> Coverage:
        return merge_coverages(annotations.coverage for annotations in self.sets)

    @property
    def lists_quiet_recordings(self) -> bool:
        """Whether a recording without events would be listed, so an absent one is unannotated."""
        return self.is_directory or any(each.is_sidecar or each.coverage for each in self.sets)

    def list_searched_classes(self) -> set[str]:
        """Return the classes that ``detect`` searched for, if it wrote all the files."""
        paths = [annotations.path for annotations in self.sets]
        if not all(path and is_detector_output(path) for path in paths):
            return set()
        return {name for path in paths if path for name in read_provenance(path).classes}


def load_annotations(source: Path | pl.DataFrame, reader: AnnotationReader) -> list[AnnotationSet]:
    """Read a file, a data frame, or the annotations or else the tables in a directory."""
    source = _resolve_source(source)
    if isinstance(source, pl.DataFrame) or not source.is_dir():
        return [reader.read_segments(source)]
    files = list_visible_files(source)
    tables = (path for path in files if path.suffix.lower() in TABLE_SUFFIXES)
    if sets := read_annotation_files(files, reader) or list(map(reader.read_segments, tables)):
        return sets
    raise DataError(f"{source}: has no annotation files and no manifest.csv.")


def load_found_events(source: Path | pl.DataFrame, reader: AnnotationReader) -> EventSource:
    """Read the found events."""
    source = _resolve_source(source)
    if isinstance(source, pl.DataFrame) or not source.is_dir():
        return EventSource([reader.read_segments(source)])
    # Where detect wrote beside the true annotations, only its output is found events.
    outputs = list(filter(is_detector_output, list_visible_files(source)))
    sets = read_annotation_files(outputs, reader) or load_annotations(source, reader)
    return EventSource(sets, is_directory=True)


def load_true_events(
    source: Path | pl.DataFrame, found: EventSource, reader: AnnotationReader
) -> EventSource:
    """Read the truth. In a directory, the found events and detect's unedited output are skipped."""
    resolved = _resolve_source(source)
    if isinstance(source, pl.DataFrame) or not source.is_dir():
        return EventSource([reader.read_segments(source)])
    assert isinstance(resolved, Path)
    files = list_visible_files(source) if resolved == source else [resolved]
    found_files = {each.path.resolve() for each in found.sets if each.path}
    skipped = [path for path in files if is_detector_output(path) or path.resolve() in found_files]
    files = sorted(set(files) - set(skipped))
    sets = (
        read_annotation_files(files, reader)
        if resolved == source
        else map(reader.read_segments, files)
    )
    true_sets = []
    for annotations in sets:
        if _is_copy_of_found(annotations, found):
            skipped.append(Path(annotations.name))
        else:
            true_sets.append(annotations)
    names = format_list(path.name for path in skipped)
    if not true_sets:
        cause = (
            f" These are the found events or detect's unedited output: {names}." if skipped else ""
        )
        raise DataError(f"{source}: has no annotation files to use as the truth.{cause}")
    if {path.resolve() for path in skipped} - found_files:
        _log.warning("Not used as truth, being the found events or detect's output: %s.", names)
    return EventSource(true_sets, is_directory=resolved == source)


def check_unmapped_labels(truth: EventSource, classes: Sequence[str]) -> None:
    """Reject a table without labels in which another column has the name of a scored class."""
    names = [name.lower() for name in classes]
    for annotations in truth.sets:
        if annotations.has_labels or not annotations.is_table:
            continue
        table = annotations.table.drop("path", ROW_NUMBER, "manifest_label", strict=False)
        for cells in table.select(pl.col(pl.String)):
            if cells.str.to_lowercase().is_in(names).any() and cells.n_unique() > 1:
                raise DataError(
                    f"{annotations.name}: has no labels, but column '{cells.name}' contains "
                    f"{format_list(classes)}. To read it, pass --column 'label={cells.name}'."
                )


def check_complete_truth(truth: EventSource, found_events: dict[str, list[EventRow]]) -> None:
    """Reject a table that is a proper subset of the found events, unless it has a coverage.

    The other detections may have been deleted as false, or may not have been checked at all.
    """
    for annotations in truth.sets:
        if annotations.coverage or not annotations.is_table:
            continue
        has_scores = "score" in annotations.table.columns and annotations.table["score"].count() > 0
        recordings = annotations.list_recordings() if truth.is_directory else found_events
        detected = _collect_times({path: found_events.get(path, []) for path in recordings})
        listed = _collect_times(
            {
                p: [row for row in truth.events[p] if row.label]
                for p in annotations.list_recordings()
            }
        )
        # Without scores, only times that a person would not have chosen show a copy.
        has_copied_times = sum(end % 100 > 0 for *_, end in listed) >= _MIN_COPIED_EVENTS
        if listed and listed < detected and (has_scores or has_copied_times):
            raise DataError(
                f"{annotations.name}: lists {len(listed)} of the {len(detected)} found events and "
                "nothing else, so the other time may not have been checked. To score only the "
                f"listed events, pass --coverage {annotations.path or 'TABLE'}. If the recordings "
                "were checked in full, pass --coverage all."
            )


def _resolve_source(source: Path | pl.DataFrame) -> Path | pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if not source.is_dir() and is_audio(source):
        raise DataError(f"{source}: is audio; expected an annotation file or a table of events.")
    return resolve_manifest(source)


def _has_serial_labels(labels: pl.Series) -> bool:
    """Return whether the labels are 1, 2, 3 and so on, as Audacity numbers detected sounds."""
    numbers = labels.cast(pl.Int64, strict=False)
    is_serial = numbers.eq_missing(pl.int_range(1, len(labels) + 1, eager=True)).all()
    return len(labels) >= _MIN_SERIAL_LABELS and is_serial


def _is_copy_of_found(annotations: AnnotationSet, found: EventSource) -> bool:
    """Recognise detect's table by its content, for copies that have lost their tag."""
    if annotations.is_sidecar or "score" not in annotations.table.columns:
        return False
    own = EventSource([annotations]).events
    return all(rows == found.events.get(path, []) for path, rows in own.items())


def _collect_times(events: dict[str, list[EventRow]]) -> set[tuple[str, int, int]]:
    """Return the path, start and end of each event, in milliseconds."""
    return {
        (path, round(1000 * (start or 0)), round(1000 * (end or 0)))
        for path, rows in events.items()
        for start, end, _ in rows
    }
