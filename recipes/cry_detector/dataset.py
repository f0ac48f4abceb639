"""The prepared dataset: Opus files and a JSON index, which ``sources`` writes.

All audio in the recipe is mono float32 at ``SAMPLE_RATE``, as the spectrogram ends below 4 kHz.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile
import soxr

from cryctl.plugin.contracts import Doubles, Floats

SAMPLE_RATE = 8000
INDEX_NAME = "index.json"

type Partition = Literal["train", "validation", "test"]
"""Only the last stage of training uses ``validation``, and no stage uses ``test``."""


@dataclass(frozen=True)
class Recording:
    """One clip of a corpus, or one infant's day."""

    source: str
    """The path of the original file, relative to the corpora or the Debian directory."""
    path: str
    """The path of the Opus file, relative to the dataset directory."""
    category: str
    group: str
    """The infant, speaker, uploader or recordist. A group lies in one partition."""
    partition: Partition
    start: float
    end: float | None
    spans: Mapping[str, list[list[float]]]
    """The start and end of the labelled segments in seconds, by label."""
    source_hash: str = ""
    """The hash by which cryctl recognises the original file."""

    @property
    def is_trainable(self) -> bool:
        """Whether a category may draw it. A cry needs its times."""
        is_untimed_cry = self.category.endswith("cry") and not self.spans.get("cry")
        return self.partition != "test" and not is_untimed_cry

    def get_spans(self, label: str) -> Doubles:
        """Return the ``(segments, 2)`` spans of ``label``."""
        return np.array(self.spans.get(label, []), np.float64).reshape(-1, 2)


@dataclass(frozen=True)
class PreparedDataset:
    """A dataset directory."""

    directory: Path

    def list_recordings(self) -> list[Recording]:
        """Return the index."""
        return [Recording(**row) for row in json.loads((self.directory / INDEX_NAME).read_text())]

    def read_samples(self, recording: Recording) -> Floats:
        """Return the samples of ``recording``. Each file is decoded once per process."""
        samples = _decode_file(self.directory / recording.path)
        end = None if recording.end is None else round(recording.end * SAMPLE_RATE)
        return samples[round(recording.start * SAMPLE_RATE) : end]


@cache
def _decode_file(path: Path) -> Floats:
    samples, rate = soundfile.read(path, dtype="float32")
    return np.asarray(soxr.resample(samples, rate, SAMPLE_RATE))
