"""Softmax and class weights, shared by the host and the built-in plugins."""

import numpy as np
from numpy.typing import NDArray


def compute_softmax(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert each row of ``logits`` to probabilities. SciPy's costs 0.2 s to import."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def compute_balanced_weights(labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return one weight per clip, with mean 1, such that every class present has equal weight."""
    counts = np.bincount(labels)
    return np.asarray(len(labels) / (np.count_nonzero(counts) * counts[labels]))
