"""Compares the base and the adapted detector by nested cross-validation."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cryctl.adaptation.result import DetectionScores, FoldUnit
from cryctl.adaptation.training import AdaptationData, SecondStage
from cryctl.plugin.contracts import Doubles, Indices, Run
from cryctl.training.identity import encode_categories
from cryctl.training.splits import assign_stratified_folds
from cryctl.training.trainer import split_progress
from cryctl.workers import Workers

_FOLD_COUNT = 5
_TIME_BLOCK_COUNT = 10
_MAX_SCORED_WINDOWS = 250
"""Of the target, and of the other classes. It bounds the time and memory for the excerpts."""
_MIN_Z_SCORE = 2.0


class CrossValidation(NamedTuple):
    """The final second stage, and each window's results from a fold that did not train on it."""

    second_stage: SecondStage
    probabilities: Doubles
    coverage: Doubles


def select_scored_windows(windows: pl.DataFrame, target: str, seed: int) -> pl.DataFrame:
    """Add ``is_scored``, a random subset of a large review, and scale its weights to match."""
    is_target = pl.col("class") == target
    ranks = pl.lit(pl.Series(np.random.default_rng(seed).random(windows.height)))
    windows = windows.with_columns(rank=ranks)
    return windows.with_columns(
        is_scored=pl.col("rank").rank("ordinal").over(is_target) <= _MAX_SCORED_WINDOWS,
        weight=pl.col("weight") * (pl.len().over(is_target) / _MAX_SCORED_WINDOWS).clip(1),
    ).drop("rank")


def assign_folds(windows: pl.DataFrame, is_target: Indices, seed: int) -> tuple[FoldUnit, Indices]:
    """Return the coarsest unit that leaves both classes in every training set, and the folds."""
    positions = np.arange(windows.height)
    speakers = windows.select(pl.coalesce("speaker", "\0" + pl.col("path"))).to_series()
    groupings: list[tuple[FoldUnit, Indices]] = [
        ("recording", encode_categories(windows["path"])),
        ("time", positions * _TIME_BLOCK_COUNT // windows.height),
        ("time", positions),
    ]
    if windows["speaker"].count():
        groupings.insert(0, ("speaker", encode_categories(speakers)))
    for unit, groups in groupings:
        folds = assign_stratified_folds(is_target, groups, _FOLD_COUNT, seed)
        counts = (np.bincount(is_target[folds != fold], minlength=2) for fold in np.unique(folds))
        if all(count.min() >= 2 for count in counts):
            return unit, np.unique(folds, return_inverse=True)[1]
    raise AssertionError("assign_classes guarantees enough windows for folds of single windows")


def cross_validate(
    data: AdaptationData, folds: Indices, base_coverage: Doubles, run: Run, workers: Workers
) -> CrossValidation:
    """Fit a second stage without each fold, and one to all windows."""

    def fit_without(fold: int) -> SecondStage:
        return data.fit_second_stage(np.flatnonzero(folds != fold), base_coverage, runs[fold])

    fold_count = int(folds.max()) + 1
    runs = split_progress(run, [1] * (fold_count + 1))
    *stages, final_stage = workers.map_locally(fit_without, range(fold_count + 1))
    probabilities, coverage = (
        data.allocate_predictions(len(folds)).probabilities,
        base_coverage.copy(),
    )
    for fold, stage in enumerate(stages):
        rows = np.flatnonzero(folds == fold)
        predictions = data.predict_windows(stage.fitted, stage.class_indices, rows)
        probabilities[rows] = predictions.probabilities
        coverage[rows] = predictions.coverage[:, stage.bias_index]
    return CrossValidation(final_stage, probabilities, coverage)


def score_detections(detected: Doubles, is_true: Indices, weights: Doubles) -> DetectionScores:
    """Return the weighted scores, given the ``detected`` fraction of each window."""
    detected = np.nan_to_num(detected) * weights
    hits, found, total = float(detected @ is_true), float(detected.sum()), float(weights @ is_true)
    return DetectionScores(
        hits / found if found else None, hits / total, 2 * hits / (found + total)
    )


def is_above_chance(scores: Doubles, is_true: Indices) -> bool:
    """Return whether ``scores`` rank the true windows higher: a one-sided Mann-Whitney test."""
    true_count, count = int(is_true.sum()), len(is_true)
    rank_sum = pl.Series(scores).rank().to_numpy() @ is_true
    deviation = np.sqrt(true_count * (count - true_count) * (count + 1) / 12)
    return bool(rank_sum - true_count * (count + 1) / 2 > _MIN_Z_SCORE * deviation)
