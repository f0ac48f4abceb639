"""Scores found events against true ones, by class and pooled."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cryctl.annotations.coverage import WHOLE_RECORDING
from cryctl.annotations.matching import is_placeholder, match_recordings
from cryctl.audio.samples import MAX_OVERRUN_SECONDS, get_duration
from cryctl.errors import DataError, format_list
from cryctl.evaluation.event_classes import ANY_LABEL, ClassAssignment
from cryctl.evaluation.event_metrics import COUNT_NAMES, SCORE_NAMES, EventCounts, count_events
from cryctl.evaluation.event_tables import EventRow, EventSource
from cryctl.plugin.contracts import Doubles
from cryctl.spans import TIME_EPSILON, compute_overlaps, intersect_spans, sum_durations

_MAX_DURATION_SECONDS = 1e9

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassScores(EventCounts):
    """The counts and scores of one class."""

    label: str = ""
    """The name of the class."""
    true_labels: tuple[str, ...] = ()
    """The labels of the truth that count as this class."""


@dataclass(frozen=True)
class UnscoredLabel:
    """A label of the truth that belongs to no scored class."""

    label: str | None
    """``None`` stands for the unlabelled rows of a file that has labels."""
    events: int
    """The number of its events."""
    minutes: float
    """Their total duration."""


@dataclass(frozen=True)
class EventScores(EventCounts):
    """The counts pooled over recordings and scored classes, and the scores computed from them."""

    recordings: int = 0
    """The number of scored recordings."""
    true_labels: tuple[str, ...] = ()
    """The labels of the truth that were scored."""
    found_labels: tuple[str, ...] = ()
    """The labels of the found events that were scored."""
    audio_missing: tuple[str, ...] = ()
    """Recordings that are assumed to end with their last event, which overstates false alarms."""
    classes: tuple[ClassScores, ...] = ()
    """One row for each scored class."""
    not_scored: tuple[UnscoredLabel, ...] = ()
    """One row for each other label of the truth."""
    unannotated_seconds: float = 0.0
    """The time of the scored recordings that is outside the coverage."""
    truth_is_detector_output: bool = False
    """Whether the truth is a file that ``detect`` wrote, so that the scores are only agreement."""

    def json(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        classes = [_get_scores(row) | asdict(row) for row in self.classes]
        return _get_scores(self) | asdict(self) | {"classes": classes}


@dataclass
class RecordingPair:
    """The true and the found events of one recording."""

    path: str
    true_events: list[EventRow]
    found_events: list[EventRow]
    audio: Path | None
    ranges: Doubles
    """The time that both sides cover."""


def pair_recordings(truth: EventSource, found: EventSource) -> list[RecordingPair]:
    """Return the recordings to score."""
    detected = [path for path, rows in found.events.items() if rows]
    matches = match_recordings(found.events, truth.events)
    if not matches and len(truth.events) == len(detected) == 1:
        (true_path,), (found_path,) = truth.events, detected
        if is_placeholder(true_path) or is_placeholder(found_path):
            matches = {found_path: true_path}
    if truth.events and detected and not matches:
        raise DataError(
            f"The truth is about {format_list(_shorten_paths(truth.events, detected))}, but the "
            f"events are about {format_list(_shorten_paths(detected, truth.events))}; expected the "
            "same recordings. In a table, a row with only a path is a recording without events."
        )
    true_coverage, found_coverage = truth.coverage, found.coverage
    pairs = {
        path: RecordingPair(path, rows, [], None, true_coverage.get(path, WHOLE_RECORDING))
        for path, rows in truth.events.items()
    }
    if unlisted := [path for path in detected if path not in matches]:
        names = format_list(Path(path).name for path in unlisted)
        if truth.lists_quiet_recordings:
            _log.warning("Skipped recordings without an annotation: %s.", names)
        else:
            _log.warning("The truth has no rows for %s, so all events there are false.", names)
            pairs |= {path: RecordingPair(path, [], [], None, WHOLE_RECORDING) for path in unlisted}
            matches |= {path: path for path in unlisted}
    for path, true_path in matches.items():
        pair = pairs[true_path]
        pair.found_events += found.events[path]
        pair.audio = Path(path) if Path(path).is_file() else pair.audio
        if path in found_coverage:
            pair.ranges = intersect_spans(pair.ranges, found_coverage[path])
    for path, pair in pairs.items():
        pair.audio = Path(path) if Path(path).is_file() else pair.audio
    return list(pairs.values())


def compute_event_scores(
    pairs: Sequence[RecordingPair], assignment: ClassAssignment
) -> EventScores:
    """Count the events of each class within the ranges of each recording."""
    counts = dict.fromkeys(assignment.classes, EventCounts())
    unscored: dict[str | None, list[float]] = defaultdict(list)
    seconds = unannotated_seconds = 0.0
    for pair in pairs:
        duration = _get_duration(pair)
        ranges = intersect_spans([0, duration], pair.ranges)
        seconds += sum_durations(ranges)
        unannotated_seconds += duration - sum_durations(ranges)
        true_spans = _group_spans(pair.true_events, assignment.true_classes, duration)
        found_spans = _group_spans(pair.found_events, assignment.found_classes, duration)
        for name in true_spans.keys() | found_spans.keys():
            truth, found = (intersect_spans(s[name], ranges) for s in (true_spans, found_spans))
            counts[name] += count_events(truth, found, seconds=0)
        others = [row for row in pair.true_events if row.label not in assignment.true_classes]
        times = np.reshape([(start or 0.0, end or duration) for start, end, _ in others], (-1, 2))
        for row, overlap in zip(others, compute_overlaps(ranges, times).tolist(), strict=True):
            if overlap > TIME_EPSILON:
                unscored[row.label].append(overlap)

    if missing := [pair.path for pair in pairs if not pair.audio]:
        _log.warning(
            "Found no audio for %s. Time is counted only up to the last event, so false alarms "
            "per hour may be too high.",
            format_list(Path(path).name for path in missing),
        )
    not_scored = (UnscoredLabel(n, len(times), sum(times) / 60) for n, times in unscored.items())
    labels_by_class = defaultdict(list)
    for label in _list_labels(assignment.true_classes):
        labels_by_class[assignment.true_classes[label]].append(label)
    return EventScores(
        **_get_counts(sum(counts.values(), EventCounts(seconds))),
        recordings=len(pairs),
        true_labels=_list_labels(assignment.true_classes),
        found_labels=_list_labels(assignment.found_classes),
        audio_missing=tuple(missing),
        classes=tuple(
            ClassScores(
                **_get_counts(row + EventCounts(seconds)),
                label=name,
                true_labels=tuple(labels_by_class[name]),
            )
            for name, row in counts.items()
        ),
        not_scored=tuple(sorted(not_scored, key=lambda row: -row.minutes)),
        unannotated_seconds=unannotated_seconds,
    )


def _get_duration(pair: RecordingPair) -> float:
    rows = pair.true_events + pair.found_events
    last_time = max((end or start or 0.0 for start, end, _ in rows), default=0.0)
    if pair.audio:
        duration = get_duration(pair.audio)
    elif any(row.end is None for row in rows):
        raise DataError(f"{pair.path}: no such file, so each of its events needs an end.")
    else:
        range_ends = (end for end in pair.ranges[:, 1].tolist() if end < _MAX_DURATION_SECONDS)
        duration = min(max(last_time, *range_ends, 0.0), _MAX_DURATION_SECONDS)
    if last_time >= duration + MAX_OVERRUN_SECONDS:
        raise DataError(
            f"{pair.path}: has an event at {last_time:g} s, but lasts {duration:.2f} s. "
            "Check that the times are in seconds, and belong to this recording."
        )
    return duration


def _group_spans(
    rows: list[EventRow], classes: Mapping[str, str], duration: float
) -> defaultdict[str, list[tuple[float, float]]]:
    """Return the spans of the rows whose label is in ``classes``, by class."""
    spans = defaultdict(list)
    for start, end, label in rows:
        if label and label in classes:
            spans[classes[label]].append((start or 0.0, end or duration))
    return spans


def _list_labels(classes: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted(classes.keys() - {ANY_LABEL}))


def _shorten_paths(paths: Collection[str], others: Collection[str]) -> list[str]:
    """Return the file names, or the full path where the name is also among ``others``."""
    stems = {Path(path).stem for path in others}
    return [path if Path(path).stem in stems else Path(path).name for path in paths]


def _get_counts(counts: EventCounts) -> dict[str, Any]:
    return {name: getattr(counts, name) for name in COUNT_NAMES}


def _get_scores(counts: EventCounts) -> dict[str, Any]:
    return {name: getattr(counts, name) for name in SCORE_NAMES}
