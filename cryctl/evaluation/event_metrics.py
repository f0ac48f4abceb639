"""Segment-based and event-based metrics. Counts are pooled first, and scores computed from them."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from cryctl.detection.bouts import BOUT_GAP
from cryctl.errors import DataError
from cryctl.plugin.contracts import Doubles
from cryctl.spans import (
    TIME_EPSILON,
    compute_overlaps,
    expand_index_ranges,
    merge_spans,
    sum_durations,
    to_spans,
)

FALSE_ALARM_COLLAR = 1.0
"""A found bout that is more than this many seconds from every true event is a false alarm."""
MAX_CANDIDATE_PAIRS = 10_000_000
SCORE_NAMES = ("precision", "recall", "f1", "event_f1", "false_alarms_per_hour", "time_error")


@dataclass(frozen=True)
class EventCounts:
    """Counts of true and found events. A score whose denominator is zero is ``None``."""

    seconds: float = 0.0
    """The duration of the scored audio."""
    true_cells: int = 0
    """The one-second cells that a true event overlaps."""
    found_cells: int = 0
    """The one-second cells that a found event overlaps."""
    shared_cells: int = 0
    """The cells that are both true and found."""
    true_events: int = 0
    """The number of true events."""
    found_events: int = 0
    """The number of found events."""
    matched_events: int = 0
    """One-to-one pairs whose intersection over union is at least 0.5."""
    false_alarms: int = 0
    """Found bouts that are more than 1 s from every true event."""
    true_seconds: float = 0.0
    """The duration of the true events."""
    found_seconds: float = 0.0
    """The duration of the found events."""

    def __add__(self, other: EventCounts) -> EventCounts:
        return EventCounts(*(getattr(self, name) + getattr(other, name) for name in COUNT_NAMES))

    @property
    def precision(self) -> float | None:
        """The fraction of found cells that are true."""
        return _compute_ratio(self.shared_cells, self.found_cells)

    @property
    def recall(self) -> float | None:
        """The fraction of true cells that were found."""
        return _compute_ratio(self.shared_cells, self.true_cells)

    @property
    def f1(self) -> float | None:
        """The harmonic mean of ``precision`` and ``recall``."""
        return _compute_ratio(2 * self.shared_cells, self.true_cells + self.found_cells)

    @property
    def event_f1(self) -> float | None:
        """The F1 score of the matched events."""
        return _compute_ratio(2 * self.matched_events, self.true_events + self.found_events)

    @property
    def false_alarms_per_hour(self) -> float | None:
        """False alarms for each hour of scored audio."""
        return _compute_ratio(self.false_alarms * 3600, self.seconds)

    @property
    def time_error(self) -> float | None:
        """The relative error of the total found duration."""
        return _compute_ratio(self.found_seconds - self.true_seconds, self.true_seconds)


COUNT_NAMES = tuple(field.name for field in fields(EventCounts))


def count_events(truth: ArrayLike, found: ArrayLike, seconds: float) -> EventCounts:
    """Compare the spans of one class in one recording, of which ``seconds`` are scored."""
    truth, found = to_spans(truth), to_spans(found)
    true_cells, found_cells = _find_cell_runs(truth), _find_cell_runs(found)
    collar = FALSE_ALARM_COLLAR + 2 * TIME_EPSILON
    near_truth = compute_overlaps(truth + np.array([-collar, collar]), merge_spans(found, BOUT_GAP))
    return EventCounts(
        seconds=seconds,
        true_cells=round(sum_durations(true_cells)),
        found_cells=round(sum_durations(found_cells)),
        shared_cells=round(compute_overlaps(true_cells, found_cells).sum()),
        true_events=len(truth),
        found_events=len(found),
        matched_events=_count_matches(truth, found),
        false_alarms=int((near_truth < TIME_EPSILON).sum()),
        true_seconds=sum_durations(truth),
        found_seconds=sum_durations(found),
    )


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def _find_cell_runs(spans: Doubles) -> Doubles:
    """Return the runs of one-second cells that any span overlaps."""
    return merge_spans(
        np.column_stack([np.floor(spans[:, 0] + TIME_EPSILON), np.ceil(spans[:, 1] - TIME_EPSILON)])
    )


def _count_matches(truth: Doubles, found: Doubles) -> int:
    """Return the size of a maximum matching of spans with an intersection over union of 0.5."""
    # A match starts at most one duration before a true event, and at the latest at its midpoint.
    firsts = np.searchsorted(found[:, 0], 2 * truth[:, 0] - truth[:, 1] - TIME_EPSILON)
    stops = np.searchsorted(found[:, 0], truth.mean(axis=1) + TIME_EPSILON)
    if (pair_count := (stops - firsts).sum()) > MAX_CANDIDATE_PAIRS:
        raise DataError(
            f"{pair_count} pairs of true and found events overlap in one recording; the limit is "
            f"{MAX_CANDIDATE_PAIRS}. Remove duplicate events."
        )
    rows, columns = expand_index_ranges(firsts, stops)
    lower, upper = np.minimum(truth[rows], found[columns]), np.maximum(truth[rows], found[columns])
    is_match = 2 * (lower[:, 1] - upper[:, 0]) > upper[:, 1] - lower[:, 0] - TIME_EPSILON
    rows, columns = rows[is_match], columns[is_match]
    if len(np.unique(rows)) == len(np.unique(columns)) == len(rows):
        return len(rows)
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    graph = csr_array((np.ones(len(rows)), (rows, columns)))
    return int((maximum_bipartite_matching(graph) >= 0).sum())
