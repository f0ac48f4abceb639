"""Content hashes of files and clips. Tables and models store them, so they must not change."""

import hashlib
import os
from pathlib import Path

from cryctl.plugin.contracts import Floats

_DIGEST_LENGTH = 20
_READ_BYTES = 1 << 20
_SAMPLE_COUNT, _SAMPLE_BYTES = 256, 4096
MIN_SAMPLED_FILE_BYTES = _SAMPLE_COUNT * _SAMPLE_BYTES


def hash_bytes(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def hash_file(path: str | Path) -> str:
    # Not hashlib.file_digest, which zeroes a buffer that is larger than most clips.
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs 5 µs a clip)
        while data := file.read(_READ_BYTES):
            digest.update(data)
    return digest.hexdigest()[:_DIGEST_LENGTH]


def hash_file_samples(path: str | Path) -> str:
    """Hash the size and evenly spaced parts of a file of at least ``MIN_SAMPLED_FILE_BYTES``."""
    with Path(path).open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        parts = [str(size).encode()]
        for index in range(_SAMPLE_COUNT):
            file.seek(index * max(size - _SAMPLE_BYTES, 0) // (_SAMPLE_COUNT - 1))
            parts.append(file.read(_SAMPLE_BYTES))
    return hash_bytes(b"".join(parts))


def compute_fingerprint(samples: Floats, recording_hash: str | None) -> str:
    """Return a clip's ``fingerprint``. Without ``recording_hash``, it is its own recording."""
    sound_hash = hash_bytes(samples.data)
    is_silent = not (samples[::64].any() or samples.any())
    return f"{recording_hash or sound_hash}-{'' if is_silent else sound_hash}"
