"""Fits the second stage, and calibrates its bias by an inner cross-validation over time blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from cryctl.adaptation.excerpts import TRAINING_SHIFTS, Excerpt
from cryctl.detection.cascade import CausalSmoother
from cryctl.detection.hysteresis import find_events
from cryctl.model.cascade_config import CascadeConfig
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.plugin.contracts import Doubles, Features, Indices, Run
from cryctl.spans import compute_overlaps
from cryctl.training.dataset import UNLABELLED, Dataset
from cryctl.training.fitted import FittedLearner
from cryctl.training.learner import Learner
from cryctl.training.splits import make_inner_splits
from cryctl.training.trainer import Trainer, split_progress

BIASES = np.arange(-1.5, 2.01, 0.125)
"""The candidates for ``CascadeConfig.bias``."""
_PRIOR_BIAS, _PRIOR_WEIGHT = -0.3, 0.4
"""A bias estimated from a few dozen windows is noisy, so it is shrunk towards a typical value."""
_RECALL_TOLERANCE = 0.005
"""Where recall saturates, a higher bias would add only false alarms."""
_BLOCK_SECONDS = 60
"""Inner splits keep a block whole. Splits by speaker stop boosting too early on a few infants."""


class WindowPredictions(NamedTuple):
    """A second stage's results on some windows."""

    probabilities: Doubles
    """``(windows, classes)``, of the second stage alone."""
    coverage: Doubles
    """``(windows, biases)``: the fraction of each window within an event; NaN if not scored."""


class SecondStage(NamedTuple):
    """A fitted and calibrated second stage."""

    fitted: FittedLearner
    class_indices: Indices
    """The classes that its training windows had."""
    bias_index: int
    held_out: WindowPredictions
    """Of its training windows, from the inner cross-validation."""


@dataclass(frozen=True)
class AdaptationData:
    """The reviewed windows with their prepared features. Each array has one entry per window."""

    excerpts: Sequence[Excerpt]
    labels: Indices
    target: int
    weights: Doubles
    """The sampling weights; 0 for a window that is not scored."""
    blocks: Indices
    first_clips: Indices
    """The row in ``dataset`` of each excerpt's first clip."""
    dataset: Dataset
    learner: Learner
    config: CascadeConfig
    hysteresis: HysteresisConfig
    hop: float

    @classmethod
    def from_excerpts(
        cls,
        windows: pl.DataFrame,
        excerpts: Sequence[Excerpt],
        learner: Learner,
        config: CascadeConfig,
        hysteresis: HysteresisConfig,
        hop: float,
        run: Run,
    ) -> AdaptationData:
        """Run the classifier's label-free preparation once, for all folds."""
        classes = tuple(windows["class"].unique().sort())
        labels = windows["class"].replace_strict(classes, range(len(classes))).to_numpy()
        block_key = pl.struct("path", pl.col("start") // _BLOCK_SECONDS)
        blocks = windows.select(block_key.rle_id()).to_series().to_numpy().astype(np.intp)
        counts = np.array([len(excerpt.clips) for excerpt in excerpts])
        first_clips = counts.cumsum() - counts
        owners = np.arange(len(excerpts)).repeat(counts)
        is_training = np.arange(len(owners)) - first_clips[owners] < len(TRAINING_SHIFTS)
        streams = tuple(dict.fromkeys(learner.get_all_streams()))
        features = Features.of(streams, [clip for excerpt in excerpts for clip in excerpt.clips])
        clip_labels = np.where(is_training, labels[owners], UNLABELLED).astype(np.intp)
        dataset = Dataset(features, classes, clip_labels, blocks[owners], owners)
        return cls(
            excerpts,
            labels.astype(np.intp),
            classes.index(config.target),
            (windows["weight"] * windows["is_scored"]).to_numpy(),
            blocks,
            first_clips,
            dataset.prepare_inputs([learner], run),
            learner,
            config,
            hysteresis,
            hop,
        )

    @property
    def is_target(self) -> Indices:
        return (self.labels == self.target).astype(np.intp)

    def compute_base_coverage(self, hysteresis: HysteresisConfig) -> Doubles:
        """Return the fraction of each window within an event of the base detector."""
        columns = [excerpt.base_scores[None] for excerpt in self.excerpts]
        return self._compute_coverage(self.excerpts, columns, [np.asarray], hysteresis)[:, 0]

    def fit_second_stage(self, rows: Indices, base_coverage: Doubles, run: Run) -> SecondStage:
        """Fit to the windows at ``rows``. No other window's label is read."""
        is_target = self.is_target[rows]
        splits = make_inner_splits(is_target, self.blocks[rows], np.arange(len(rows)), run.seed)
        *inner_runs, run = split_progress(run, [1] * (len(splits) + 1))
        held_out = self.allocate_predictions(len(rows))
        for (train, test), inner_run in zip(splits, inner_runs, strict=True):
            predictions = self.predict_windows(
                *self._fit_learner(rows[train], inner_run), rows[test]
            )
            held_out.probabilities[test], held_out.coverage[test] = predictions
        weights = self.weights[rows] * is_target
        bias_index = _choose_bias(base_coverage[rows], held_out.coverage, weights)
        return SecondStage(*self._fit_learner(rows, run), bias_index, held_out)

    def allocate_predictions(self, count: int) -> WindowPredictions:
        class_count = len(self.dataset.classes)
        return WindowPredictions(
            np.full((count, class_count), 1 / class_count), np.full((count, len(BIASES)), np.nan)
        )

    def predict_windows(
        self, fitted: FittedLearner, class_indices: Indices, rows: Indices
    ) -> WindowPredictions:
        """Run the cascade, as ``detect`` does, on the excerpts at ``rows`` with each bias."""
        ranges = [self.first_clips[row] + np.arange(len(self.excerpts[row].clips)) for row in rows]
        clips = np.concatenate(ranges)
        probabilities = np.zeros((len(clips), len(self.dataset.classes)))
        probabilities[:, class_indices] = fitted.predict_clips(self.dataset, clips)
        parts = np.split(probabilities, np.cumsum([len(each) for each in ranges])[:-1])
        excerpts, columns = [self.excerpts[row] for row in rows], []
        for excerpt, part in zip(excerpts, parts, strict=True):
            inputs = excerpt.base_scores, part[excerpt.clip_indices, self.target]
            totals = CausalSmoother(self.config, self.hop).push_scores(*inputs)
            columns.append(np.stack([*inputs, *totals]))
        rules = [replace(self.config, bias=bias).combine_scores for bias in BIASES.tolist()]
        coverage = self._compute_coverage(excerpts, columns, rules, self.hysteresis)
        return WindowPredictions(np.array([part[0] for part in parts]), coverage)

    def _fit_learner(self, rows: Indices, run: Run) -> tuple[FittedLearner, Indices]:
        clips = (self.first_clips[rows, None] + np.arange(len(TRAINING_SHIFTS))).ravel()
        trainer = Trainer(self.dataset, clips, run.seed)
        return trainer.fit(self.learner, run), trainer.class_indices

    def _compute_coverage(
        self,
        excerpts: Sequence[Excerpt],
        inputs: Sequence[Doubles],
        rules: Sequence[Callable[..., Doubles]],
        hysteresis: HysteresisConfig,
    ) -> Doubles:
        """Return ``(excerpts, rules)``. A rule maps the rows of an excerpt's ``inputs`` to scores.

        The excerpts are thresholded as one recording, with a gap that no event can span.
        """
        gap = np.zeros((len(inputs[0]), int(hysteresis.merge_gap / self.hop) + 2))
        joined = np.hstack([part for values in inputs for part in (values, gap)])
        step_counts = np.array([values.shape[1] for values in inputs])
        offsets = np.r_[0, (step_counts + gap.shape[1]).cumsum()[:-1]] * self.hop
        spans = np.array([excerpt.span for excerpt in excerpts]) + offsets[:, None]
        events = (find_events(rule(*joined), self.hop, hysteresis)[:, :2] for rule in rules)
        overlaps = np.column_stack([compute_overlaps(each, spans) for each in events])
        return np.asarray(np.where(step_counts[:, None] > 0, overlaps / np.diff(spans), np.nan))


def _choose_bias(base_coverage: Doubles, coverage: Doubles, weights: Doubles) -> int:
    """Return the index of the bias at which the cascade finds as much target time as the base."""
    bias = _PRIOR_BIAS
    if (is_valid := (weights > 0) & ~np.isnan(coverage[:, 0])).any():
        base_recall = np.average(base_coverage[is_valid], weights=weights[is_valid])
        recalls = np.average(coverage[is_valid], axis=0, weights=weights[is_valid])
        is_enough = recalls >= min(base_recall, recalls.max() - _RECALL_TOLERANCE)
        bias += (1 - _PRIOR_WEIGHT) * (BIASES[is_enough.argmax()] - _PRIOR_BIAS)
    return int(np.abs(BIASES - bias).argmin())
