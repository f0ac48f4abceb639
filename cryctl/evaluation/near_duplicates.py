"""Groups clips that are near-duplicates of one another, by their acoustic fingerprints.

Candidates come from the sorted-neighbourhood method: all descriptors are sorted by several subsets
of their bits, and each is compared with the next few in every order. The cost is O(n log n).
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cryctl.acoustic_fingerprint import DESCRIPTOR_BYTES, DESCRIPTOR_COUNT, FINGERPRINT_BYTES
from cryctl.evaluation.folds import Fold
from cryctl.plugin.contracts import Indices

# Hamming distances, of 512 bits. Unrelated descriptors differ in about 256. In the public corpora,
# the closest distinct clips have 128 for their best descriptors and 164 for their second best.
_MAX_SINGLE_DISTANCE = 102
_MAX_DOUBLE_DISTANCE = 133
_NEIGHBOUR_COUNT = 3
_KEY_STRIDE_BYTES = 2
_VERIFICATION_BATCH = 8192


def group_near_duplicates(fingerprints: Iterable[bytes | None]) -> Indices:
    """Return a group code for each clip. A clip without a fingerprint is in a group of its own."""
    blank = bytes(FINGERPRINT_BYTES)
    joined = b"".join(f if f and len(f) == FINGERPRINT_BYTES else blank for f in fingerprints)
    descriptors = np.frombuffer(joined, np.uint8).reshape(-1, DESCRIPTOR_BYTES)
    used = np.flatnonzero(descriptors.any(axis=1))
    clip_count = len(descriptors) // DESCRIPTOR_COUNT
    first, second = np.sort(used[_find_candidates(descriptors[used])] // DESCRIPTOR_COUNT, axis=0)
    pairs = np.stack(
        np.divmod(np.unique((first * clip_count + second)[first < second]), clip_count)
    )
    words = descriptors.view(np.uint64).reshape(clip_count, DESCRIPTOR_COUNT, -1)
    batches = np.array_split(pairs, pairs.shape[1] // _VERIFICATION_BATCH + 1, axis=1)
    is_match = np.concatenate([match_fingerprints(*words[batch]) for batch in batches])
    return _label_components(clip_count, pairs[:, is_match])


def match_fingerprints(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Return which pairs of ``(pairs, descriptors, words)`` fingerprints are near-duplicates.

    One descriptor must match closely, or two descriptors of each clip loosely.
    """
    distances = np.bitwise_count(first[:, :, None] ^ second[:, None]).sum(axis=3)
    is_used = first.any(axis=2)[:, :, None] & second.any(axis=2)[:, None]
    is_close = is_used & (distances <= _MAX_SINGLE_DISTANCE)
    is_loose = is_used & (distances <= _MAX_DOUBLE_DISTANCE)
    loose_counts = np.minimum(is_loose.any(axis=1).sum(axis=1), is_loose.any(axis=2).sum(axis=1))
    return np.asarray(is_close.any(axis=(1, 2)) | (loose_counts >= 2))


def exclude_near_duplicates(
    folds: Sequence[Fold], fingerprints: Iterable[bytes | None]
) -> list[Fold]:
    """Remove the near-duplicates of each fold's test clips from its training set."""
    groups = group_near_duplicates(fingerprints)
    return [
        replace(
            fold,
            train=fold.train[~np.isin(groups[fold.train], groups[fold.test])],
            near_duplicates=int(np.isin(groups[fold.test], groups[fold.train]).sum()),
        )
        for fold in folds
    ]


def find_training_duplicates(
    fingerprints: Sequence[bytes | None], training_fingerprints: bytes
) -> NDArray[np.bool_]:
    """Mark the clips that have a near-duplicate among a model's concatenated fingerprints."""
    starts = range(0, len(training_fingerprints), FINGERPRINT_BYTES)
    training = [training_fingerprints[start : start + FINGERPRINT_BYTES] for start in starts]
    groups = group_near_duplicates([*fingerprints, *training])
    return np.isin(groups[: len(fingerprints)], groups[len(fingerprints) :])


def _find_candidates(descriptors: NDArray[np.uint8]) -> Indices:
    """Return ``(2, pairs)`` row indices of descriptors within the loose distance."""
    words, pairs = descriptors.view(np.uint64).T.copy(), [np.empty((2, 0), np.intp)]
    for start in range(0, DESCRIPTOR_BYTES, _KEY_STRIDE_BYTES):
        keys = descriptors.take(range(start, start + 4), axis=1, mode="wrap").view(">u4")[:, 0]
        order = np.argsort(keys, kind="stable")
        sorted_words = words.take(order, axis=1)
        for offset in range(1, _NEIGHBOUR_COUNT + 1):
            bit_counts = np.bitwise_count(sorted_words[:, offset:] ^ sorted_words[:, :-offset])
            matches = np.flatnonzero(
                bit_counts.sum(axis=0, dtype=np.uint16) <= _MAX_DOUBLE_DISTANCE
            )
            pairs.append(np.stack([order[matches], order[matches + offset]]))
    return np.concatenate(pairs, axis=1)


def _label_components(node_count: int, edges: Indices) -> Indices:
    """Label each node with the lowest node of its component. SciPy's import would take 0.2 s."""
    labels = np.arange(node_count)
    while (edges := edges[:, labels[edges[0]] != labels[edges[1]]]).size:
        low_roots, high_roots = np.sort(labels[edges], axis=0)
        np.minimum.at(labels, high_roots, low_roots)
        while not np.array_equal(labels, labels[labels]):
            labels = labels[labels]
    return labels
