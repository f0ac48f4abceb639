"""Recognises the time ranges that trained a model, without storing any path.

A recording matches by the hash of its bytes, which survives renaming, or by its file name without
the suffix, which survives conversion. A false match only excludes a window from an estimate.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cryctl.features.hashing import hash_file
from cryctl.model.trained import TrainedModel
from cryctl.plugin.contracts import Doubles
from cryctl.spans import TIME_EPSILON, compute_overlaps, merge_spans

_KEY_DIGITS = 20


def encode_trained_windows(
    recordings: Iterable[tuple[Path, str, Doubles]], salt: str
) -> dict[str, list[float]]:
    """Return ``Cascade.trained_windows`` for each recording's path, file hash and windows."""
    windows_by_key: dict[str, list[list[float]]] = defaultdict(list)
    for path, file_hash, windows in recordings:
        for key in _compute_keys(path, file_hash, salt):
            windows_by_key[key] += windows.tolist()
    return {key: merge_spans(spans).ravel().tolist() for key, spans in windows_by_key.items()}


def find_trained_windows(model: TrainedModel, path: Path, windows: Doubles) -> NDArray[np.bool_]:
    """Return which ``(start, end)`` rows of ``windows`` may have trained ``model``.

    Only ``adapt`` stores times. Of any other training recording, every window counts.
    """
    if not model.seen.hashes:
        return np.zeros(len(windows), np.bool_)
    file_hash, stored = hash_file(path), model.cascade.trained_windows if model.cascade else {}
    content_key, name_key = _compute_keys(path, file_hash, model.seen.salt)
    if content_key not in stored and model.seen.contains_value("recording", file_hash):
        return np.ones(len(windows), np.bool_)
    bounds = [*stored.get(content_key, ()), *stored.get(name_key, ())]
    return compute_overlaps(bounds, windows) > TIME_EPSILON


def _compute_keys(path: Path, file_hash: str, salt: str) -> list[str]:
    texts = f"{salt}:content:{file_hash}", f"{salt}:name:{path.stem.casefold()}"
    digests = (hashlib.sha256(text.encode(errors="replace")) for text in texts)
    return [digest.hexdigest()[:_KEY_DIGITS] for digest in digests]
