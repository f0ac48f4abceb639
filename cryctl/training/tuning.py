"""Hyperparameter search by cross-validation within a training set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cryctl.calibration import maximise_uar
from cryctl.plugin.contracts import Doubles, Indices, Run
from cryctl.probabilities import compute_balanced_weights
from cryctl.training.fitted import FittedLearner
from cryctl.training.learner import Learner
from cryctl.training.trainer import Trainer, split_progress

_MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Candidate:
    """A learner, and the parameter values that distinguish it on its grid."""

    values: Mapping[str, str]
    learner: Learner


@dataclass(frozen=True)
class TuningResult:
    """The outcome of one search."""

    scores: Sequence[float]
    """The inner cross-validated UAR of each candidate."""
    best_index: int


def fit_best_candidate(
    trainer: Trainer, candidates: Sequence[Candidate], run: Run
) -> tuple[FittedLearner, TuningResult | None]:
    """Fit the candidate with the highest inner UAR; the lower log loss breaks a tie.

    A single candidate is fitted without a search.
    """
    learners = [candidate.learner for candidate in candidates]
    if len(learners) == 1:
        return trainer.fit(learners[0], run), None
    search_run, run = split_progress(run, [len(trainer.splits) * len(learners), 1])
    held_out = trainer.predict_held_out(learners, search_run)
    scores = [
        _score_candidate(learner, probabilities, trainer.labels)
        for learner, probabilities in zip(learners, held_out, strict=True)
    ]
    best_index = scores.index(max(scores))
    fitted = trainer.fit(learners[best_index], run, held_out[best_index])
    return fitted, TuningResult([uar for uar, _ in scores], best_index)


def format_values(values: Mapping[str, str]) -> str:
    """Return parameter values as ``NAME=VALUE`` pairs."""
    return " ".join(f"{name}={value}" for name, value in values.items())


def _score_candidate(
    learner: Learner, probabilities: Doubles, labels: Indices
) -> tuple[float, float]:
    """Return the UAR, after calibration if the learner has it, and the mean log likelihood."""
    weights = compute_balanced_weights(labels)
    likelihoods = np.maximum(probabilities[np.arange(len(labels)), labels], _MIN_PROBABILITY)
    if learner.calibrate:
        probabilities = maximise_uar(probabilities, labels).apply(probabilities)
    uar = np.average(probabilities.argmax(axis=1) == labels, weights=weights)
    # Rounding makes equal recalls tie, whatever the order of summation.
    return round(float(uar), 12), float(np.average(np.log(likelihoods), weights=weights))
