"""Pooled scores with speaker-level bootstrap confidence intervals, and their ranking."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cryctl.errors import DataError
from cryctl.evaluation.results import Result, Score
from cryctl.plugin.configuration import ConfiguredPlugin
from cryctl.plugin.contracts import Doubles, Evaluator, Indices, Predictions

BOOTSTRAP_RESAMPLES = 1000
_MAX_ENUMERATED_CLASSES = 100


def score_results(
    results: Sequence[Result], evaluators: Sequence[ConfiguredPlugin[Evaluator]], seed: int
) -> list[Result]:
    """Add the scores to ``results``, and rank those of each partition by the first metric."""
    ranked = []
    for partition in dict.fromkeys(result.partition for result in results):
        scored = [_score_result(r, evaluators, seed) for r in results if r.partition == partition]
        scored.sort(key=lambda pair: -np.nan_to_num(pair[1][0], nan=-np.inf))
        best, best_scores = scored[0]
        ranked += [
            replace(result, difference=summarise_bootstrap(scores - best_scores))
            if len(scored) > 1 and _has_same_clips(result, best)
            else result
            for result, scores in scored
        ]
    return ranked


def bootstrap_scores(
    evaluator: Evaluator, predictions: Predictions, speaker_codes: Indices, seed: int
) -> Doubles:
    """Return the score of all clips, followed by that of each resample of their speakers."""
    speakers = np.unique(speaker_codes, return_inverse=True)[1]
    speaker_count = speakers.max() + 1
    generator, adjusted = np.random.default_rng(seed), evaluator.adjust(predictions)
    scores = [evaluator.score(adjusted, np.ones(len(speakers)))]
    for _ in range(BOOTSTRAP_RESAMPLES if speaker_count > 1 else 0):
        sample = generator.integers(speaker_count, size=speaker_count)
        weights = np.bincount(sample, minlength=speaker_count).astype(np.float64)
        scores.append(evaluator.score(adjusted, weights[speakers]))
    return np.array([float(score) for score in scores])


def summarise_bootstrap(scores: Doubles, *, optimistic: bool = False) -> Score:
    """Convert the output of ``bootstrap_scores`` to a value and its 95 % percentile interval."""
    finite = scores[1:][np.isfinite(scores[1:])]
    low, high = np.quantile(finite, [0.025, 0.975]).tolist() if len(finite) else (None, None)
    return Score(_get_finite(scores[0]), low, high, optimistic)


def _score_result(
    result: Result, evaluators: Sequence[ConfiguredPlugin[Evaluator]], seed: int
) -> tuple[Result, Doubles]:
    """Return the scored result, and the bootstrap scores of its first metric."""
    class_sizes = np.bincount(result.predictions.labels, minlength=len(result.classes))
    uniform = (class_sizes > 0) / np.count_nonzero(class_sizes)
    largest = (np.arange(len(class_sizes)) == class_sizes.argmax()).astype(np.float64)
    scores, metrics, chance, majority = {}, {}, {}, {}
    for configured in evaluators:
        name, evaluator = configured.name, configured.plugin
        if evaluator.needs_probabilities and not result.has_probabilities:
            raise DataError(
                f"'{name}' needs probabilities: add a column p_<class> for each predicted class."
            )
        with configured.entry.wrap_plugin_errors():
            scores[name] = bootstrap_scores(
                evaluator, result.predictions, result.speaker_codes, seed
            )
            chance[name] = _score_random_predictions(evaluator, class_sizes, uniform)
            majority[name] = _score_random_predictions(evaluator, class_sizes, largest)
        metrics[name] = summarise_bootstrap(scores[name], optimistic=evaluator.optimistic)
    scored = replace(result, metrics=metrics, chance=chance, majority=majority)
    return scored, scores[evaluators[0].name]


def _score_random_predictions(
    evaluator: Evaluator, class_sizes: Indices, probabilities: Doubles
) -> float | None:
    """Return the expected score of predictions drawn at random with these ``probabilities``."""
    prediction_rates = probabilities
    # Enumerating (label, prediction) pairs takes classes³ probabilities, which are all the same.
    if evaluator.needs_probabilities and len(class_sizes) > _MAX_ENUMERATED_CLASSES:
        prediction_rates = np.eye(len(class_sizes))[probabilities.argmax()]
    weights = np.outer(class_sizes, prediction_rates)
    labels, predicted = weights.nonzero()
    rows = np.broadcast_to(probabilities, (len(labels), len(probabilities)))
    adjusted = evaluator.adjust(Predictions(labels, predicted, rows))
    return _get_finite(evaluator.score(adjusted, weights[labels, predicted]))


def _has_same_clips(first: Result, second: Result) -> bool:
    has_same_labels = np.array_equal(first.predictions.labels, second.predictions.labels)
    return has_same_labels and np.array_equal(first.speaker_codes, second.speaker_codes)


def _get_finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
