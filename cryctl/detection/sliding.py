"""Sliding-window scoring of chunks.

Positions are counted in samples. The score of step ``k`` comes from the window that starts ``lead``
samples before ``k × step``. Frames lie on a grid of ``grid`` samples from the recording's start.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from cryctl.audio.samples import MAX_CLIP_SECONDS
from cryctl.detection.chunks import Chunk, StepLayout
from cryctl.errors import DataError, UsageError
from cryctl.features.extraction import Extraction
from cryctl.model.trained import TrainedModel
from cryctl.plugin.contracts import RATE, Doubles, Features, Floats, Indices
from cryctl.plugin.contracts import Tracker as Tracker

type ScoreFilter = Callable[[Doubles], Doubles]
"""Converts the rows of consecutive chunks to class probabilities. It may keep state."""

SCORE_DECIMALS = 4
"""Scores are rounded, because the last bits of a model's output may vary with the batch size."""
_MAX_BATCH_SAMPLES = 600 * RATE
"""The limit on the total length of a batch's windows, which a model may copy."""
_MAX_BATCH_WINDOWS = 512
_MIN_HOP_SECONDS = 0.01


class WindowScorer(ABC):
    """Scores the steps of chunks. It has no mutable state, so threads can share it."""

    def __init__(self, model: TrainedModel, length: int, layout: StepLayout) -> None:
        self.model = model
        self.length = length
        self.layout = layout

    @property
    def hop(self) -> float:
        return self.layout.step / RATE

    @property
    def window(self) -> float:
        return self.length / RATE

    @abstractmethod
    def score_chunks(self, chunks: Sequence[Chunk]) -> list[Doubles]:
        """Return an array for each chunk, with a row for each of its one or more steps."""

    def create_filter(self) -> ScoreFilter:
        """Return the filter for one recording. By default, the rows are the probabilities."""
        return lambda rows: rows


class WindowExtractor:
    """Extracts the features of equally long windows, sharing frames where the streams allow."""

    def __init__(self, extraction: Extraction, length: int, max_grid: int) -> None:
        self._extraction = extraction
        self._length = length
        streams = extraction.streams
        grid = math.lcm(*(stream.hop or 1 for stream in streams))
        is_local = all(stream.hop and stream.context is not None for stream in streams)
        self.shares_frames = is_local and grid <= max_grid
        self.grid = grid if self.shares_frames else 1
        """Windows must start at multiples of this."""
        self.context = max(stream.context or 0 for stream in streams) if self.shares_frames else 0
        """The samples that a window's frames read after its end."""
        self.margin = -(-self.context // self.grid) * self.grid
        """The samples that a window's frames read before its start, rounded up to the grid."""

    def clamp_starts(self, chunk: Chunk, starts: Indices) -> Indices:
        """Shift the windows that cross an end of the recording to lie inside it."""
        return starts.clip(0, max(chunk.end - self._length, 0) // self.grid * self.grid)

    def classify_windows(
        self, chunk: Chunk, starts: Indices, classify: Callable[[Features], Doubles]
    ) -> Doubles:
        """Apply ``classify`` to the windows at ``starts``, in batches of bounded size."""
        batch_size = max(1, min(_MAX_BATCH_SAMPLES // self._length, _MAX_BATCH_WINDOWS))
        batches = np.split(starts, range(batch_size, len(starts), batch_size))
        clips = (self.extract_windows(chunk, batch) for batch in batches)
        return np.concatenate([classify(Features.of(self._extraction.streams, c)) for c in clips])

    def extract_windows(self, chunk: Chunk, starts: Indices) -> list[dict[str, Floats]]:
        """Return the streams of each window. ``starts`` are ascending multiples of ``grid``."""
        length = self._length
        if not self.shares_frames:
            windows = (chunk.slice_samples(start, start + length) for start in starts.tolist())
            return [self._extraction.extract(window) for window in windows]
        clips = []
        is_disjoint = np.diff(starts) > length + 2 * self.margin
        for run in np.split(starts, np.flatnonzero(is_disjoint) + 1):
            origin = max(int(run[0]) - self.margin, 0)
            samples = chunk.slice_samples(origin, int(run[-1]) + length + self.context)
            frames = self._extraction.extract(samples)
            clips += [
                {name: frames[name][offset // hop :][:count] for name, hop, count in self._shapes}
                for offset in (run - origin).tolist()
            ]
        return clips

    @cached_property
    def _shapes(self) -> list[tuple[str, int, int]]:
        """Each stream's name, hop and frame count per window, which its extractor determines."""
        frames = self._extraction.extract(np.zeros(self._length, np.float32))
        return [(s.name, s.hop or 1, len(frames[s.name])) for s in self._extraction.streams]


class _ClassifierScorer(WindowScorer):
    """Classifies each window as a clip. Windows stay inside the recording."""

    def __init__(self, model: TrainedModel, length: int, step: int) -> None:
        self._extractor = extractor = WindowExtractor(model.extraction, length, step)
        step = step // extractor.grid * extractor.grid
        self._lead = max(length - step, 0) // 2 // extractor.grid * extractor.grid
        reach = length + extractor.context
        # The last window ends with the recording, so it can start a whole window before its step.
        lookback = length + extractor.margin + extractor.grid
        layout = StepLayout(step, lookback, max(reach - self._lead - step, 0), reach)
        super().__init__(model, length, layout)

    def score_chunks(self, chunks: Sequence[Chunk]) -> list[Doubles]:
        return [self._score_chunk(chunk) for chunk in chunks]

    def _score_chunk(self, chunk: Chunk) -> Doubles:
        starts = np.arange(chunk.steps.start, chunk.steps.stop) * self.layout.step - self._lead
        starts, rows = np.unique(self._extractor.clamp_starts(chunk, starts), return_inverse=True)
        return self._extractor.classify_windows(chunk, starts, self.model.probabilities)[rows]


class _TrackerScorer(WindowScorer):
    """Scores all windows in one pass of a ``Tracker``. The recording is padded with zeros."""

    def __init__(self, model: TrainedModel, tracker: Tracker, extractor: WindowExtractor) -> None:
        self._tracker = tracker
        self._margin_frames = extractor.margin // extractor.grid
        length, step, lead = (
            frame_count * extractor.grid
            for frame_count in (tracker.span, tracker.stride, tracker.focus)
        )
        lookahead = max(length + extractor.context - lead - step, 0)
        super().__init__(model, length, StepLayout(step, lead + extractor.margin, lookahead))

    def score_chunks(self, chunks: Sequence[Chunk]) -> list[Doubles]:
        samples, first_rows = self._pack_chunks(chunks)
        row_count = first_rows[-1] + len(chunks[-1].steps)
        frame_count = (row_count - 1) * self._tracker.stride + self._tracker.span
        (frames,) = self.model.extraction.extract(samples).values()
        entry = self.model.fitted.learner.classifier.entry
        with entry.wrap_plugin_errors():
            frames = frames[self._margin_frames :][:frame_count]
            rows = np.asarray(self._tracker.track(frames), np.float64)
        if rows.shape != (expected := (row_count, len(self.model.classes))):
            raise entry.make_contract_error(f"track returned shape {rows.shape}, not {expected}")
        return [
            rows[row:][: len(chunk.steps)] for row, chunk in zip(first_rows, chunks, strict=True)
        ]

    def _pack_chunks(self, chunks: Sequence[Chunk]) -> tuple[Floats, list[int]]:
        """Concatenate the chunks, and return the samples and each chunk's first output row.

        Adjacent recordings share their zero padding, which is most of the work for short clips.
        """
        step, lookback, lookahead = self.layout.step, self.layout.lookback, self.layout.lookahead
        placements, first_rows = [], []
        samples_end = context_end = 0
        for chunk in chunks:
            start = chunk.steps.start * step - lookback
            context_length = lookback + len(chunk.steps) * step + lookahead
            samples = chunk.slice_samples(start, start + context_length)
            if len(chunks) == 1 and len(samples) == context_length:
                return samples, [0]
            padding = max(-start, 0)
            first_rows.append(-(-max(samples_end, context_end - padding) // step))
            offset = first_rows[-1] * step
            placements.append((offset + padding, samples))
            samples_end, context_end = offset + padding + len(samples), offset + context_length
        packed = np.zeros(context_end, np.float32)
        for offset, samples in placements:
            packed[offset : offset + len(samples)] = samples
        return packed, first_rows


def create_window_scorer(model: TrainedModel, hop: float | None = None) -> WindowScorer:
    """Return the fastest scorer for ``model``. ``hop`` defaults to a quarter of its window."""
    window = _get_window_seconds(model)
    length = round(window * RATE)
    extractor = WindowExtractor(model.extraction, length, MAX_CLIP_SECONDS * RATE)
    fitted = model.fitted
    has_host_steps = fitted.scaling or fitted.selection or fitted.members or fitted.calibration
    can_track = extractor.shares_frames and len(model.extraction.streams) == 1
    if can_track and not has_host_steps and (tracker := fitted.model.get_tracker()):
        scorer = _TrackerScorer(model, tracker, extractor)
        if hop is not None and hop != scorer.hop:
            raise UsageError(
                f"--hop is {hop:g}, but this model has a fixed hop of {scorer.hop:g} s. Omit --hop."
            )
        return scorer
    if hop is None:
        hop = max(round(window / 4, 2), _MIN_HOP_SECONDS)
    elif not _MIN_HOP_SECONDS <= hop <= window:
        raise UsageError(
            f"--hop must be from {_MIN_HOP_SECONDS} s to the model's window, "
            f"{window:g} s, not {hop:g}."
        )
    return _ClassifierScorer(model, length, round(hop * RATE))


def _get_window_seconds(model: TrainedModel) -> float:
    if model.window is None or model.extraction.foreign:
        raise DataError(
            "The model was trained on another tool's features, which cryctl cannot compute "
            "from audio. Train a model on cryctl's own features."
        )
    if model.fitted.learner.personal:
        raise DataError(
            "The model was trained with --normalise personal, which needs all of a speaker's audio "
            "before the first score. Train it without, or use 'cryctl predict --window'."
        )
    return min(max(model.window, _MIN_HOP_SECONDS), MAX_CLIP_SECONDS)
