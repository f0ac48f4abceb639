"""The detection pipeline that files, arrays and live streams share.

Samples are split into chunks, each chunk is scored without state, and an ``EventDecoder`` converts
the scored chunks, in order, to events. Samples are mono float32 at ``RATE``.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cryctl.detection.cascade import CascadeScorer
from cryctl.detection.chunks import Chunk, ChunkSplitter, StepLayout
from cryctl.detection.hysteresis import HysteresisDetector, TransitionKind
from cryctl.detection.silence import SilenceDetector, create_silence_detector
from cryctl.detection.sliding import SCORE_DECIMALS, WindowScorer, create_window_scorer
from cryctl.errors import UsageError, format_list, make_unknown_name_error
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.model.trained import ModelInput, TrainedModel, load, resolve_model_path
from cryctl.plugin.contracts import RATE, Doubles, Floats
from cryctl.plugin.registry import get_registry
from cryctl.spans import merge_spans, sum_durations

DEFAULT_DETECTOR = "cry"

_log = logging.getLogger(__name__)


class Event(NamedTuple):
    """A row of the events table. Times are in seconds."""

    path: str
    start: float
    end: float
    label: str
    score: float
    """The peak score within the event."""


class Transition(NamedTuple):
    """The start or end of an event. Every start is followed by its end."""

    kind: TransitionKind
    event: Event
    """At a start, ``end`` and ``score`` describe the event so far."""
    offset: float
    """The seconds of audio that confirm the transition, whatever the block size."""


class ScanUpdate(NamedTuple):
    """The output for some consecutive steps."""

    first_step: int
    scores: Doubles
    """Shape ``(steps, reported classes)``."""
    transitions: Sequence[Transition]


class ScoredChunk(NamedTuple):
    """The scorer's output for a chunk, without its samples."""

    first_step: int
    rows: Doubles | None
    """``None`` for a chunk without steps."""
    is_silent: NDArray[np.bool_] | None
    duration: float | None
    """The recording's length in seconds, in its final chunk."""


@dataclass(frozen=True)
class ScanResult:
    """The events of one recording."""

    path: str
    """``-`` for a stream or an array."""
    seconds: float
    events: Sequence[Event]
    scores: Floats | None = None
    """``(steps, classes)``, with ``keep_scores``. Row ``k`` describes ``[k, k + 1) × hop``."""
    gaps: Doubles = field(default_factory=lambda: np.empty((0, 2)))
    """The start and end of each range without recorded audio, which was scanned as silence."""

    @property
    def recorded_seconds(self) -> float:
        return self.seconds - sum_durations(self.gaps)

    def get_spans(self, label: str) -> Doubles:
        """Return the start and end of each event of the class ``label``."""
        return np.reshape([(e.start, e.end) for e in self.events if e.label == label], (-1, 2))


@dataclass(frozen=True)
class Scanner:
    """A model with its reported classes and event settings. It is immutable and can be pickled."""

    scorer: WindowScorer
    classes: tuple[str, ...]
    hysteresis: HysteresisConfig
    keep_scores: bool = False
    silence_detector: SilenceDetector | None = None
    model_path: Path | None = None
    """``None`` for a model that was passed in memory."""

    @property
    def model(self) -> TrainedModel:
        return self.scorer.model

    @property
    def hop(self) -> float:
        return self.scorer.hop

    @property
    def window(self) -> float:
        return self.scorer.window

    @property
    def delay(self) -> float:
        """The seconds of audio after a step's end that its score needs."""
        return self.layout.lookahead / RATE

    @property
    def layout(self) -> StepLayout:
        layout = self.scorer.layout
        return self.silence_detector.extend_layout(layout) if self.silence_detector else layout

    def open_stream(self, name: str = "-") -> ScanStream:
        """Return the push interface for one recording, whose events have the path ``name``."""
        return ScanStream(self, name)

    def scan(
        self,
        name: str,
        blocks: Iterable[Floats],
        on_event: Callable[[Event], None] | None = None,
    ) -> ScanResult:
        """Scan ``blocks`` as they arrive, and call ``on_event`` as soon as each event ends."""
        stream, builder = self.open_stream(name), ScanResultBuilder(self, name, on_event)
        for block in blocks:
            builder.add_update(stream.push(block))
        builder.add_update(stream.flush())
        return builder.build_result(stream.seconds)

    def score_chunks(self, chunks: Sequence[Chunk]) -> list[ScoredChunk]:
        """Score chunks of any recordings as one batch. This is thread-safe."""
        nonempty = [chunk for chunk in chunks if chunk.steps]
        rows = iter(self.scorer.score_chunks(nonempty) if nonempty else ())
        silence = self.silence_detector
        return [
            ScoredChunk(
                chunk.steps.start,
                next(rows) if chunk.steps else None,
                silence.find_silent_steps(chunk) if silence and chunk.steps else None,
                chunk.end / RATE if chunk.is_final else None,
            )
            for chunk in chunks
        ]


class EventDecoder:
    """Converts one recording's scored chunks, in order, to scores and transitions."""

    def __init__(self, scanner: Scanner, name: str) -> None:
        self._name = name
        self._layout = scanner.layout
        self._filter_scores = scanner.scorer.create_filter()
        self._columns = [scanner.model.classes.index(label) for label in scanner.classes]
        self._detectors = {
            label: HysteresisDetector(scanner.hysteresis, scanner.hop) for label in scanner.classes
        }

    def decode_chunk(self, chunk: ScoredChunk) -> ScanUpdate:
        scores = np.empty((0, len(self._columns)))
        if chunk.rows is not None:
            scores = self._filter_scores(chunk.rows)[:, self._columns].round(SCORE_DECIMALS)
        audible = scores if chunk.is_silent is None else scores * ~chunk.is_silent[:, None]
        edges = [
            (edge, label)
            for (label, detector), column in zip(self._detectors.items(), audible.T, strict=True)
            for edge in detector.push_scores(column, chunk.duration)
        ]
        transitions = []
        for edge, label in sorted(edges, key=lambda pair: pair[0].step_index):
            offset = self._layout.count_required_samples(edge.step_index) / RATE
            event = Event(self._name, edge.start, edge.end, label, edge.peak)
            transitions.append(Transition(edge.kind, event, min(offset, chunk.duration or offset)))
        return ScanUpdate(chunk.first_step, scores, transitions)


class ScanStream:
    """The push interface. Its output is independent of block size, and its memory is constant."""

    def __init__(self, scanner: Scanner, name: str) -> None:
        self._scanner = scanner
        self._splitter = ChunkSplitter(scanner.layout)
        self._decoder = EventDecoder(scanner, name)
        self._no_scores = np.empty((0, len(scanner.classes)))
        self._sample_count = self._step_count = 0
        self._is_flushed = False

    @property
    def seconds(self) -> float:
        """The duration of the samples pushed so far."""
        return self._sample_count / RATE

    def push(self, samples: Floats) -> ScanUpdate:
        """Append ``samples``, and return the scores and transitions that they make available."""
        if self._is_flushed:
            raise UsageError("Cannot push samples after flush(). Open a new stream.")
        self._sample_count += len(samples)
        return self._process_chunk(self._splitter.push_samples(samples))

    def flush(self) -> ScanUpdate:
        """End the recording: score the remaining steps, and end any open event."""
        chunk = None if self._is_flushed else self._splitter.flush()
        self._is_flushed = True
        return self._process_chunk(chunk)

    def _process_chunk(self, chunk: Chunk | None) -> ScanUpdate:
        if chunk is None:
            return ScanUpdate(self._step_count, self._no_scores, ())
        self._step_count = chunk.steps.stop
        return self._decoder.decode_chunk(*self._scanner.score_chunks([chunk]))


class ScanResultBuilder:
    """Accumulates one recording's updates."""

    def __init__(
        self, scanner: Scanner, name: str, on_event: Callable[[Event], None] | None = None
    ) -> None:
        self._name = name
        self._on_event = on_event
        self._events: list[Event] = []
        no_scores = np.empty((0, len(scanner.classes)), np.float32)
        self._scores = [no_scores] if scanner.keep_scores else None

    def add_update(self, update: ScanUpdate) -> None:
        if self._scores is not None and len(update.scores):
            self._scores.append(update.scores.astype(np.float32))
        for kind, event, _ in update.transitions:
            if kind == "end":
                self._events.append(event)
                if self._on_event:
                    self._on_event(event)

    def build_result(self, seconds: float, gaps: Sequence[tuple[float, float]] = ()) -> ScanResult:
        scores = None if self._scores is None else np.concatenate(self._scores)
        return ScanResult(self._name, seconds, sorted(self._events), scores, merge_spans(gaps))


def create_scanner(
    model: ModelInput | None = None,
    *,
    classes: str | Iterable[str] = (),
    threshold: float | None = None,
    release: float | None = None,
    min_length: float | None = None,
    merge_gap: float | None = None,
    hop: float | None = None,
    keep_scores: bool = False,
) -> Scanner:
    """Return a scanner for ``model``, by default the built-in detector.

    Each option that is not given takes the value that the model stores, or else the default.
    """
    path = None
    if not isinstance(model, TrainedModel):
        default_path = get_registry().find_entry("model", DEFAULT_DETECTOR).load_path
        path = default_path() if model is None else resolve_model_path(model)
        model = load(path)
    labels = resolve_classes(model, [classes] if isinstance(classes, str) else classes)
    scorer = (
        CascadeScorer(model, labels, hop) if model.cascade else create_window_scorer(model, hop)
    )
    defaults = model.hysteresis or HysteresisConfig()
    hysteresis = defaults.apply_overrides(threshold, release, min_length, merge_gap)
    silence_detector = create_silence_detector(model, scorer.layout)
    return Scanner(scorer, labels, hysteresis, keep_scores, silence_detector, path)


def resolve_classes(model: TrainedModel, requested: Iterable[str]) -> tuple[str, ...]:
    """Validate the ``requested`` classes, or return those that ``model`` reports by default."""
    labels = tuple(dict.fromkeys(requested)) or model.default_classes
    for label in labels:
        if label not in model.classes:
            raise make_unknown_name_error("class", label, model.classes)
    if labels:
        return labels
    if model.background is not None:
        return tuple(label for label in model.classes if label != model.background)
    if "cry" in model.classes:
        return ("cry",)
    _log.warning(
        "The model has no background class, so every sound is reported as one of %s. "
        "Select the classes to report with --class.",
        format_list(model.classes),
    )
    return model.classes
