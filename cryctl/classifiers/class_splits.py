"""Two-way splits of the classes, one per binary detector (Ruvolo et al. 2010, section 3.1)."""

from collections.abc import Iterable
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

type ClassSplits = NDArray[np.bool_]
"""``(splits, classes)``: true for the classes on a split's smaller, positive side."""

PAPER_SPLIT_COUNT = 63
"""The number of splits of the paper's seven classes."""


def generate_class_splits(
    class_count: int, max_count: int = PAPER_SPLIT_COUNT, seed: int = 0
) -> ClassSplits:
    """Return the one-vs-rest splits, followed by other splits up to ``max_count`` in total.

    The other splits are enumerated if all of them fit, and sampled with ``seed`` otherwise.
    """
    classes, possible_count = range(class_count), 2 ** (class_count - 1) - 1
    subsets: Iterable[tuple[int, ...]]
    if possible_count <= max_count:
        subsets = chain.from_iterable(combinations(classes, size) for size in classes[2:])
    else:
        generator = np.random.default_rng(seed)
        sizes = iter(lambda: generator.integers(2, max(class_count // 2, 2) + 1), None)
        subsets = (tuple(generator.permutation(class_count)[:size]) for size in sizes)
    split_count = min(max(max_count, class_count), possible_count)
    splits: list[frozenset[int]] = []
    for subset in map(frozenset, chain(combinations(classes, 1), subsets)):
        if len(splits) == split_count:
            break
        if subset not in splits and frozenset(classes) - subset not in splits:
            splits.append(subset)
    return np.array([[label in subset for label in classes] for subset in splits])
