"""Training: one boosted detector per split of the classes, combined by logistic regression."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cryctl import _native
from cryctl.classifiers.class_splits import PAPER_SPLIT_COUNT, ClassSplits, generate_class_splits
from cryctl.classifiers.logistic import Logistic
from cryctl.classifiers.stbf.filters import FilterCodes, collect_maps, count_columns
from cryctl.classifiers.stbf.model import StbfModel
from cryctl.classifiers.stbf.pool import sample_pool
from cryctl.errors import UsageError
from cryctl.plugin.contracts import (
    Classifier,
    Doubles,
    Features,
    Floats,
    Indices,
    Run,
    State,
    Stream,
    TrainingSet,
    setting,
)
from cryctl.probabilities import compute_balanced_weights, compute_softmax

_PAPER_MAPS = ("sones_32", "sones_64", "sones_128", "mfcc", "lpcc")
_EXTENDED_MAPS = ("spectrum", "pitch", "voice")
_STAGE_COUNT = 8
"""The validation loss is computed this many times over the maximum number of rounds."""
_MAX_STAGES_WITHOUT_IMPROVEMENT = 3
_INVERSE_TEMPERATURES = 2 ** np.arange(-3, 4, 0.5)


class _BoostingStage(NamedTuple):
    """The out-of-fold state of the detectors after ``round_count`` rounds."""

    round_count: int
    scores: Doubles
    vote_weights: Doubles
    loss: float


@dataclass(frozen=True, kw_only=True)
class Stbf(Classifier):
    """GentleBoost over box filters on any frame streams."""

    streams: ClassVar[tuple[str, ...]] = _PAPER_MAPS + _EXTENDED_MAPS
    normalised: ClassVar[bool] = False
    # Time grows linearly with the classes, and the tuning curves take 1 MB per class.
    max_classes: ClassVar[int | None] = 500
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {
            "extended": False,
            "rounds": 15,
            "candidates": 2000,
            "tabu_starts": 2,
            "shrinkage": 1.0,
            "smoothing": 2.0,
            "detectors": PAPER_SPLIT_COUNT,
            "held_out": False,
        }
    }

    extended: bool = setting(
        True, "Use the maps, kernel and frame selections that the paper lacks."
    )
    pool: int = setting(16_384, "Random filters that all rounds sample from.", low=1, high=100_000)
    rounds: int = setting(4000, "The maximum number of boosting rounds.", low=1, high=100_000)
    candidates: int = setting(
        8, "Filters that each round samples from the pool.", low=1, high=100_000
    )
    tabu_starts: int = setting(
        0, "Best candidates that a tabu search improves in each round.", low=0, high=100
    )
    shrinkage: float = setting(0.3, "The learning rate of boosting.", low=1e-4, high=1)
    smoothing: float = setting(
        5.0, "Standard deviation of a tuning curve's smoothing, in its 16 bins.", low=0, high=16
    )
    detectors: int = setting(
        1, "The maximum number of class splits; one-vs-rest is always included.", low=1, high=1023
    )
    held_out: bool = setting(
        True, "Use held-out training speakers for early stopping and the logistic layer."
    )
    # Rolling back lowered the mean score on each of five corpora, by 0.1 to 1.3 points.
    rollback: bool = setting(
        False, "After early stopping, discard the rounds past the lowest validation loss."
    )
    ridge: float = setting(10.0, "The L2 penalty of the logistic layer.", low=1e-6, high=1e6)

    def get_preparation_key(self) -> object:
        return self.extended, self.pool

    def prepare(self, features: Features, run: Run) -> NDArray[np.object_]:
        """Return the pool's responses as one array per clip, which folds share without copying."""
        pool = self._sample_pool(features.streams, run.seed)
        responses = _native.compute_box_responses(
            collect_maps(features), pool, run.threads, _scale_progress(run, "box filters")
        )
        return np.fromiter(responses, object, len(responses))

    def fit(self, training: TrainingSet, run: Run) -> StbfModel:
        """Boost one replica of every detector per inner split; the model is their mean."""
        features = training.features
        assert features.prepared is not None
        splits = generate_class_splits(training.class_count, self.detectors, run.seed)
        held_out = [rows for _, rows in training.splits if self.held_out]
        booster = _native.Booster(
            collect_maps(features) if self.tabu_starts else ([], count_columns(features.streams)),
            self._sample_pool(features.streams, run.seed),
            list(features.prepared),
            _compute_signed_weights(training.labels, splits, held_out).tolist(),
            self,
            replace(run, seed=run.seed % 2**64),
            _scale_progress(run, "binning", 0, 0),
        )
        stages = list(self._run_stages(booster, training, splits, held_out, run))
        stage = min(stages, key=lambda stage: stage.loss) if self.rollback else stages[-1]
        splits_per_class = max(len(splits) / training.class_count, 1)
        logistic = Logistic.fit(
            stage.scores,
            training.labels,
            training.class_count,
            ridge=self.ridge * _compute_scale(stage.scores) ** 2 * splits_per_class,
            weights=training.balanced_weights(),
            # Training scores separate perfectly, so a temperature fitted to them is meaningless.
            prior=stage.vote_weights if held_out else None,
        )
        filters, pool_indices, edges, curves = booster.build_ensemble(
            stage.round_count, len(splits)
        )
        curves = curves.reshape(len(filters), -1, len(splits))
        curves /= len(held_out) or 1
        return StbfModel(filters, edges, curves, logistic, pool_indices)

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> StbfModel:
        return StbfModel.restore(state, streams, class_count)

    def _run_stages(
        self,
        booster: _native.Booster,
        training: TrainingSet,
        splits: ClassSplits,
        held_out: Sequence[Indices],
        run: Run,
    ) -> Iterator[_BoostingStage]:
        """Boost until ``rounds`` or early stopping, and yield the state after each stage."""
        stage_count = _STAGE_COUNT if held_out else 1
        boundaries = {self.rounds * index // stage_count for index in range(stage_count + 1)}
        losses: list[float] = []
        for start, end in pairwise(sorted(boundaries)):
            note = f"validation loss {losses[-1]:.3f}" if losses else "boosting"
            on_progress = _scale_progress(run, note, start / self.rounds, end / self.rounds)
            by_replica = booster.run_rounds(end - start, run.threads, on_progress)
            by_replica = by_replica.reshape(len(by_replica), -1, len(splits))
            scores = _select_out_of_fold_scores(by_replica, held_out)
            vote_weights, loss = _fit_vote(scores, splits, training)
            yield _BoostingStage(end, scores, vote_weights, loss)
            losses.append(loss)
            if len(losses) - 1 - np.argmin(losses) >= _MAX_STAGES_WITHOUT_IMPROVEMENT:
                return

    def _sample_pool(self, streams: tuple[Stream, ...], seed: int) -> FilterCodes:
        if vectors := [stream.name for stream in streams if not stream.hop]:
            raise UsageError(f"stbf got the vector stream '{vectors[0]}'; expected frame streams.")
        all_indices = range(len(streams))
        indices = [i for i in all_indices if self.extended or streams[i].name not in _EXTENDED_MAPS]
        return sample_pool(
            streams, tuple(indices or all_indices), self.pool, seed, extended=self.extended
        )


def _scale_progress(
    run: Run, note: str, start: float = 0, end: float = 1
) -> Callable[[float], None]:
    return lambda fraction: run.progress(start + fraction * (end - start), note)


def _compute_signed_weights(
    labels: Indices, splits: ClassSplits, held_out: Sequence[Indices]
) -> Doubles:
    """Return target × weight, ``(clips, replicas × detectors)``; both sides have equal weight."""
    targets = np.where(splits.T, 1 / splits.sum(axis=1), -1 / (~splits).sum(axis=1))[labels]
    replicas = []
    for rows in held_out or [np.array([], np.intp)]:
        is_training = np.ones(len(labels), bool)
        is_training[rows] = False
        weights = np.zeros(len(labels))
        weights[is_training] = compute_balanced_weights(labels[is_training])
        replicas.append(weights[:, None] * targets)
    return np.hstack(replicas)


def _select_out_of_fold_scores(scores: Floats, held_out: Sequence[Indices]) -> Doubles:
    """Score each clip by the replica that held it out, or else by the mean of all replicas."""
    selected: Doubles = scores.mean(axis=1, dtype=np.float64)
    for replica, rows in enumerate(held_out):
        selected[rows] = scores[rows, replica]
    return selected


def _compute_scale(scores: Doubles) -> float:
    """Return the standard deviation, floored so that rounding errors are not amplified."""
    return max(float(scores.std()), 0.01)


def _fit_vote(scores: Doubles, splits: ClassSplits, training: TrainingSet) -> tuple[Doubles, float]:
    """Fit the temperature of an unweighted vote; return its coefficients and its log loss.

    With many classes and few clips, this prior for the logistic layer gains three points of UAR.
    """
    weights, clips = training.balanced_weights(), np.arange(len(scores))
    votes = (splits - 0.5) / _compute_scale(scores)
    # In column-major order, numpy vectorises the reductions over the classes.
    logits = np.asfortranarray((scores - np.average(scores, 0, weights)) @ votes)
    likelihoods = [
        compute_softmax(factor * logits)[clips, training.labels] for factor in _INVERSE_TEMPERATURES
    ]
    losses = np.average(-np.log(np.maximum(likelihoods, 1e-12)), 1, weights)
    return votes * _INVERSE_TEMPERATURES[losses.argmin()], float(losses.min())
