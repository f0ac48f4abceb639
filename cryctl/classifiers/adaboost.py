"""Discrete AdaBoost over decision stumps (Freund and Schapire 1996), for many detectors at once.

scikit-learn's fits one detector at a time; these share each round's search.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cryctl import _native
from cryctl.plugin.contracts import Floats, Indices, Run

type _StumpSearch = Callable[[Floats], tuple[Indices, Floats]]
"""Maps ``(detectors, examples)`` signed weights to each detector's best feature and threshold."""

_MAX_EDGE = 0.9999
"""Keeps the vote of a perfect stump finite."""


def fit_adaboost(
    values: Floats,
    targets: NDArray[np.bool_],
    generator: np.random.Generator,
    run: Run,
    *,
    round_count: int,
    shrinkage: float,
    candidate_count: int | None,
) -> tuple[Indices, Floats, Floats]:
    """Return the feature indices, thresholds and votes, each ``(detectors, round_count)``.

    ``values`` is ``(features, examples)`` and ``targets`` is ``(detectors, examples)``. Each round
    evaluates ``candidate_count`` random stumps or, if it is ``None``, all stumps.
    """
    if candidate_count is None:
        find_stumps = _create_exhaustive_search(values, run.threads)
    else:
        find_stumps = _create_random_search(values, candidate_count, generator)
    signs = np.where(targets, np.float32(1), np.float32(-1))
    positive_counts = targets.sum(axis=1, keepdims=True)
    side_counts = np.where(targets, positive_counts, targets.shape[1] - positive_counts)
    signed_weights = np.ascontiguousarray(signs / side_counts, np.float32)
    stumps = []
    for index in range(round_count):
        run.progress(index / round_count, "boosting")
        signed_weights /= np.abs(signed_weights).sum(axis=1, keepdims=True)
        features, thresholds = find_stumps(signed_weights)
        predictions = _apply_stumps(values, features, thresholds)
        edges = (shrinkage * np.vecdot(signed_weights, predictions)).clip(-_MAX_EDGE, _MAX_EDGE)
        # This is proportional to AdaBoost's exp(−vote × sign × prediction).
        signed_weights *= 1 - edges[:, None] * signs * predictions
        stumps.append((features, thresholds, np.arctanh(edges)))
    features, thresholds, votes = map(np.column_stack, zip(*stumps, strict=True))
    return features, thresholds, votes


def _apply_stumps(values: Floats, features: Indices, thresholds: Floats) -> Floats:
    """Return ``(stumps, examples)`` predictions of ±1."""
    return np.asarray((values[features] > thresholds[:, None]) * np.float32(2) - 1)


def _create_random_search(
    values: Floats, candidate_count: int, generator: np.random.Generator
) -> _StumpSearch:
    def find_stumps(signed_weights: Floats) -> tuple[Indices, Floats]:
        features, examples = generator.integers(values.shape, size=(candidate_count, 2)).T
        thresholds = values[features, examples]
        edges = signed_weights @ _apply_stumps(values, features, thresholds).T
        best = np.abs(edges).argmax(axis=1)
        return features[best], thresholds[best]

    return find_stumps


def _create_exhaustive_search(values: Floats, thread_count: int) -> _StumpSearch:
    """Search every feature, with its quantiles as thresholds."""
    ranks = np.arange(1, _native.STUMP_BIN_COUNT) * values.shape[1] // _native.STUMP_BIN_COUNT
    quantiles = np.sort(values)[:, ranks]
    bins = np.array(list(map(np.searchsorted, quantiles, values, strict=True)), np.uint8)

    def find_stumps(signed_weights: Floats) -> tuple[Indices, Floats]:
        stumps = _native.find_best_stumps(bins, signed_weights, thread_count, lambda fraction: None)
        features, columns = np.transpose(stumps)
        return features, quantiles[features, columns]

    return find_stumps
