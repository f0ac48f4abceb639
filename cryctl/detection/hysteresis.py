"""Hysteresis thresholding. Score ``k`` describes the seconds ``[k, k + 1) × hop``."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.plugin.contracts import Doubles
from cryctl.spans import TIME_EPSILON

type TransitionKind = Literal["start", "end"]


class Edge(NamedTuple):
    """The start or end of an event, with the event's extent and peak score up to that point."""

    step_index: int
    """The step whose score confirmed the edge."""
    kind: TransitionKind
    start: float
    end: float
    peak: float


class HysteresisDetector:
    """Thresholds one class's scores, and emits each edge as soon as it is certain."""

    def __init__(self, config: HysteresisConfig, hop: float) -> None:
        self._config = config
        self._hop = hop
        self._step_count = 0
        # The open candidate's first step, the step after its last, and its peak score.
        self._candidate: tuple[int, int, float] | None = None
        self._is_confirmed = False

    def push_scores(self, scores: ArrayLike, duration: float | None = None) -> list[Edge]:
        """Return the edges that ``scores`` confirm.

        Pass the recording's ``duration`` in seconds with its last scores, to end any open event.
        """
        config, edges = self._config, []
        release, max_gap = config.release, config.merge_gap - TIME_EPSILON
        max_end = math.inf if duration is None else _floor_to_millisecond(duration)
        values = np.asarray(scores).tolist()
        for index, score in enumerate(values, self._step_count):
            if score >= release:
                first, _, peak = self._candidate or (index, index, score)
                self._candidate = first, index + 1, max(peak, score)
                if not self._is_confirmed and max(peak, score) >= config.threshold:
                    edge = self._make_edge(index, "start", max_end)
                    if edge.end - edge.start > max(config.min_length - TIME_EPSILON, 0):
                        self._is_confirmed = True
                        edges.append(edge)
            elif self._candidate and (index + 1 - self._candidate[1]) * self._hop > max_gap:
                edges += self._close_candidate(index, max_end)
        self._step_count += len(values)
        if duration is not None:
            edges += self._close_candidate(self._step_count, max_end)
        return edges

    def _close_candidate(self, step_index: int, max_end: float) -> list[Edge]:
        edges = [self._make_edge(step_index, "end", max_end)] if self._is_confirmed else []
        self._candidate, self._is_confirmed = None, False
        return edges

    def _make_edge(self, step_index: int, kind: TransitionKind, max_end: float) -> Edge:
        assert self._candidate is not None
        first, stop, peak = self._candidate
        start, end = round(first * self._hop, 3), min(round(stop * self._hop, 3), max_end)
        return Edge(step_index, kind, start, end, peak)


def find_events(scores: Doubles, hop: float, config: HysteresisConfig) -> Doubles:
    """Return the start, end and peak score of each event in a whole recording's ``scores``.

    This is the vectorised equivalent of ``HysteresisDetector``, for threshold searches.
    """
    steps = np.flatnonzero(scores >= config.release)
    if not len(steps):
        return np.empty((0, 3))
    is_split = (np.diff(steps) - 1) * hop > max(config.merge_gap - TIME_EPSILON, 0)
    firsts = np.flatnonzero(np.r_[True, is_split])
    starts = (steps[firsts] * hop).round(3)
    ends = ((steps[np.r_[is_split, True]] + 1) * hop).round(3)
    ends = ends.clip(max=_floor_to_millisecond(len(scores) * hop))
    peaks = np.maximum.reduceat(scores[steps], firsts)
    is_long = ends - starts > max(config.min_length - TIME_EPSILON, 0)
    return np.column_stack([starts, ends, peaks])[is_long & (peaks >= config.threshold)]


def _floor_to_millisecond(seconds: float) -> float:
    """Events have whole milliseconds, which every annotation format can store."""
    return int(seconds * 1000 + TIME_EPSILON) / 1000
