"""Scores an adapted model: the base detector proposes candidate steps, and a second stage decides.

The second stage classifies only the windows that a reported class needs. Its probabilities are
smoothed causally, so a live stream gets the same scores as a file.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cryctl.detection.chunks import Chunk
from cryctl.detection.silence import SilenceDetector, create_silence_detector
from cryctl.detection.sliding import (
    SCORE_DECIMALS,
    ScoreFilter,
    WindowExtractor,
    WindowScorer,
    create_window_scorer,
)
from cryctl.features.extraction import Extraction
from cryctl.model.cascade_config import CascadeConfig, replace_target_scores
from cryctl.model.trained import TrainedModel
from cryctl.plugin.contracts import RATE, Doubles, Indices

_MIN_CLASS_PROBABILITY = 0.5


class CandidateFinder:
    """The first stage: each step's base score, and the window that the second stage classifies."""

    def __init__(
        self,
        base: TrainedModel,
        extraction: Extraction,
        window: float,
        config: CascadeConfig,
        hop: float | None = None,
    ) -> None:
        self._scorer = create_window_scorer(base, hop)
        self._column = base.classes.index(config.target)
        self._silence_detector = create_silence_detector(base, self._scorer.layout)
        self.length, interval = round(window * RATE), round(config.hop * RATE)
        self.extractor = extractor = WindowExtractor(extraction, self.length, interval)
        self.interval = interval // extractor.grid * extractor.grid
        lookahead, reach = round(config.lookahead * RATE), self.length + extractor.context
        self._lead = reach - lookahead
        self.base_layout = self._scorer.layout
        if self._silence_detector:
            self.base_layout = self._silence_detector.extend_layout(self.base_layout)
        lookback = reach + self.interval + extractor.margin + extractor.grid
        self.layout = self.base_layout.extend_context(lookback, lookahead, reach)

    def score_base(self, chunks: Sequence[Chunk]) -> list[Doubles]:
        """Return the base detector's scores of the target for each chunk."""
        all_scores = []
        for chunk, rows in zip(chunks, self._scorer.score_chunks(chunks), strict=True):
            scores = rows[:, self._column].round(SCORE_DECIMALS)
            if self._silence_detector:
                scores[self._silence_detector.find_silent_steps(chunk)] = 0
            all_scores.append(scores)
        return all_scores

    def locate_windows(
        self, chunk: Chunk, is_selected: NDArray[np.bool_]
    ) -> tuple[Indices, Indices]:
        """Return the selected steps' distinct window starts, and each step's index into them."""
        step_ends = (chunk.steps.start + np.flatnonzero(is_selected) + 1) * self.layout.step
        starts = (step_ends - self._lead) // self.interval * self.interval
        return np.unique(self.extractor.clamp_starts(chunk, starts), return_inverse=True)


class CausalSmoother:
    """Integrates the second stage's probability over candidate steps, with exponential decay."""

    def __init__(self, config: CascadeConfig, hop: float) -> None:
        self._config = config
        self._hop = hop
        self._step_count = self._last_step = 0
        self._evidence = self._seconds = 0.0

    def push_scores(self, base_scores: Doubles, probabilities: Doubles) -> tuple[Doubles, Doubles]:
        """Return the ``evidence`` and ``seconds`` of ``CascadeConfig.combine_scores``."""
        candidates = np.flatnonzero(base_scores >= self._config.candidate_threshold)
        decay_rate = self._hop / self._config.time_constant
        states = []
        # A loop over the candidates costs less than importing scipy.signal.
        steps = (candidates + self._step_count).tolist()
        for step, probability in zip(steps, probabilities[candidates].tolist(), strict=True):
            decay = math.exp((self._last_step - step) * decay_rate)
            self._evidence = self._evidence * decay + self._hop * probability
            self._seconds = self._seconds * decay + self._hop
            self._last_step = step
            states.append((self._evidence, self._seconds))
        self._step_count += len(base_scores)
        totals = np.zeros((len(base_scores), 2))
        totals[candidates] = np.reshape(states, (-1, 2))
        return totals[:, 0], totals[:, 1]


class CascadeScorer(WindowScorer):
    """Its rows hold the second stage's probabilities, or zeros, followed by the base score."""

    def __init__(self, model: TrainedModel, classes: Sequence[str], hop: float | None) -> None:
        assert model.cascade is not None
        assert model.window is not None
        self._config = config = model.cascade.config
        streams = (stream.name for stream in model.fitted.learner.get_all_streams())
        extraction = model.extraction.select_streams(streams)
        self._finder = CandidateFinder(model.cascade.base, extraction, model.window, config, hop)
        self._target = model.classes.index(config.target)
        self._silence_detector = None
        layout = self._finder.layout
        if set(classes) != {config.target}:
            self._silence_detector = SilenceDetector.from_model(model, layout)
            layout = self._silence_detector.extend_layout(layout)
        elif config.keeps_base:
            layout = self._finder.base_layout
        super().__init__(model, self._finder.length, layout)

    def score_chunks(self, chunks: Sequence[Chunk]) -> list[Doubles]:
        return list(map(self._score_chunk, chunks, self._finder.score_base(chunks), strict=True))

    def create_filter(self) -> ScoreFilter:
        smoother = CausalSmoother(self._config, self.hop)

        def filter_rows(rows: Doubles) -> Doubles:
            probabilities, base_scores = rows[:, :-1], rows[:, -1]
            inputs = base_scores, probabilities[:, self._target]
            scores = self._config.combine_scores(*inputs, *smoother.push_scores(*inputs))
            if self._config.keeps_base:
                # The base's release is too low for the second stage's probabilities.
                probabilities = probabilities * (probabilities >= _MIN_CLASS_PROBABILITY)
            result = replace_target_scores(probabilities, self._target, scores)
            if self.model.background is not None:
                result[:, self.model.classes.index(self.model.background)] += 1 - result.sum(axis=1)
            return result.clip(min=0)

        return filter_rows

    def _score_chunk(self, chunk: Chunk, base_scores: Doubles) -> Doubles:
        rows = np.zeros((len(base_scores), len(self.model.classes) + 1))
        rows[:, -1] = base_scores
        is_needed = (base_scores >= self._config.candidate_threshold) & (
            not self._config.keeps_base
        )
        if self._silence_detector:
            is_needed |= ~self._silence_detector.find_silent_steps(chunk)
        if is_needed.any():
            starts, indices = self._finder.locate_windows(chunk, is_needed)
            classify = self.model.fitted.predict_probabilities
            probabilities = self._finder.extractor.classify_windows(chunk, starts, classify)
            rows[is_needed, :-1] = probabilities[indices]
        return rows
