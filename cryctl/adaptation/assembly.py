"""Builds the adapted model and its report from labelled windows."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.adaptation.excerpts import load_excerpts
from cryctl.adaptation.result import Adaptation, DetectionScores, LabelSummary
from cryctl.adaptation.training import BIASES, AdaptationData
from cryctl.adaptation.validation import (
    assign_folds,
    cross_validate,
    is_above_chance,
    score_detections,
    select_scored_windows,
)
from cryctl.adaptation.windows import BACKGROUND
from cryctl.detection.cascade import CandidateFinder
from cryctl.features.extraction import Extraction
from cryctl.model.cascade_config import CascadeConfig
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.model.trained import Cascade, Provenance, TrainedModel
from cryctl.model.trained_windows import encode_trained_windows
from cryctl.plugin.contracts import RATE, Doubles, Run
from cryctl.progress import show_progress
from cryctl.review.grid import WINDOW_SECONDS
from cryctl.training.fitted import FittedLearner
from cryctl.training.identity import add_fingerprints, identify_clips
from cryctl.training.learner import Learner, LearnerRequest
from cryctl.training.trainer import split_progress
from cryctl.workers import Workers

_CANDIDATE_RATIO = 0.02
"""The candidate threshold as a fraction of the base detector's threshold."""
_THRESHOLD, _RELEASE = 0.5, 0.25


@dataclass(frozen=True)
class AdaptationTask:
    """A base detector, and the second stage to train for it."""

    base: TrainedModel
    base_name: str
    target: str
    learner: Learner
    extraction: Extraction
    """Of the second stage."""
    channel: int | None
    seed: int

    def fit_windows(self, windows: pl.DataFrame, workers: Workers) -> Adaptation:
        """Cross-validate and train on ``windows``, as ``assign_classes`` returns them."""
        base_hysteresis = self.base.hysteresis or HysteresisConfig()
        hysteresis = base_hysteresis.apply_overrides(_THRESHOLD, _RELEASE)
        threshold = base_hysteresis.threshold
        config = CascadeConfig(self.target, threshold, round(threshold * _CANDIDATE_RATIO, 6))
        finder = CandidateFinder(self.base, self.extraction, WINDOW_SECONDS, config)
        windows = select_scored_windows(windows, self.target, self.seed)
        excerpts = load_excerpts(windows, finder, config, self.channel, workers)
        with show_progress(f"Training {self.learner.name}") as report:
            prepare_run, run = split_progress(Run(self.seed, workers.jobs, report), [1, 2])
            data = AdaptationData.from_excerpts(
                windows,
                excerpts,
                self.learner,
                config,
                hysteresis,
                finder.layout.step / RATE,
                prepare_run,
            )
            fold_unit, folds = assign_folds(windows, data.is_target, self.seed)
            base_coverage = data.compute_base_coverage(base_hysteresis)
            stage, probabilities, coverage = cross_validate(
                data, folds, base_coverage, replace(run, threads=1), workers
            )
        before, after, after_same_recordings = (
            score_detections(detected, data.is_target, data.weights)
            for detected in (base_coverage, coverage, stage.held_out.coverage[:, stage.bias_index])
        )
        has_signal = is_above_chance(stage.held_out.probabilities[:, data.target], data.is_target)
        is_adapted = has_signal and (
            after.is_better_than(before) or after_same_recordings.is_better_than(before)
        )
        other_classes = _score_other_classes(data, probabilities, windows["weight"].to_numpy())
        model = self.base
        if is_adapted or other_classes:
            config = replace(
                config, keeps_base=not is_adapted, bias=float(BIASES[stage.bias_index])
            )
            data = replace(
                data, config=config, hysteresis=hysteresis if is_adapted else base_hysteresis
            )
            model = self._build_model(windows, data, stage.fitted)
        return Adaptation(
            model,
            self.base_name,
            self.target,
            is_adapted,
            windows.height,
            fold_unit,
            int(folds.max()) + 1,
            before,
            after,
            after_same_recordings,
            _summarise_labels(windows, base_coverage, coverage),
            other_classes,
        )

    def _build_model(
        self, windows: pl.DataFrame, data: AdaptationData, fitted: FittedLearner
    ) -> TrainedModel:
        metadata = pl.DataFrame(
            {
                "fingerprint": [excerpt.fingerprint for excerpt in data.excerpts],
                "acoustic_fingerprint": [excerpt.acoustic_fingerprint for excerpt in data.excerpts],
                "duration": windows["end"] - windows["start"],
            }
        )
        seen = self.base.seen.add_identity(add_fingerprints(identify_clips(windows), metadata))
        windows = windows.with_columns(file_hash=pl.Series([e.file_hash for e in data.excerpts]))
        recordings = (
            (Path(str(path)), str(file_hash), rows.select("start", "end").to_numpy())
            for (path, file_hash), rows in windows.group_by(
                "path", "file_hash", maintain_order=True
            )
        )
        classes, parts = data.dataset.classes, (self.base.extraction, self.extraction)
        extractors = {extractor.name: extractor for part in parts for extractor in part.extractors}
        streams = {stream.name: stream for part in parts for stream in part.streams}
        return TrainedModel(
            classes,
            Extraction(tuple(extractors.values()), tuple(streams.values())),
            fitted,
            float(WINDOW_SECONDS),
            BACKGROUND if BACKGROUND in set(classes) - {self.target} else None,
            seen,
            Provenance(
                LearnerRequest(self.learner.name),
                self.seed,
                windowed=True,
                clips=dict(windows["class"].value_counts().sort("class").rows()),
                speakers=windows["speaker"].drop_nulls().n_unique(),
                channel=self.channel and int(self.channel),
            ),
            hysteresis=data.hysteresis,
            default_classes=(self.target,),
            licence=self.base.licence,
            cascade=Cascade(self.base, data.config, encode_trained_windows(recordings, seen.salt)),
        )


def _score_other_classes(
    data: AdaptationData, probabilities: Doubles, weights: Doubles
) -> dict[str, DetectionScores]:
    return {
        name: score_detections(
            (probabilities[:, index] >= _THRESHOLD).astype(np.float64),
            (data.labels == index).astype(np.intp),
            weights,
        )
        for index, name in enumerate(data.dataset.classes)
        if index != data.target and name != BACKGROUND
    }


def _summarise_labels(windows: pl.DataFrame, before: Doubles, after: Doubles) -> list[LabelSummary]:
    weights = pl.col("weight").filter("is_scored")
    fractions = (
        ((pl.col(name).filter("is_scored") * weights).sum() / weights.sum()).fill_nan(None)
        for name in ("before", "after")
    )
    table = windows.with_columns(before=before, after=after).group_by("label")
    rows = table.agg(pl.len(), *fractions).sort("len", "label", descending=[True, False]).rows()
    return [LabelSummary(*row) for row in rows]
