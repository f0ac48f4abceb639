"""Z-score normalisation, global or per speaker: Huckvale (2018), section 3.1."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cryctl.errors import DataError, format_list
from cryctl.plugin.contracts import Features, Floats, Indices

MIN_PERSONAL_CLIPS = 5
MAX_Z_SCORE = 10.0
"""The default bound on a vector's z-scores, so that one outlier cannot dominate a prediction."""

_BLOCK_VALUES = 2**16  # keeps a block's float64 temporary in the L2 cache
_MIN_RELATIVE_DEVIATION = 1e-6  # a smaller deviation is float32 rounding error
_MIN_DEVIATION = 1e-20


@dataclass(frozen=True)
class Scaling:
    """The transform ``(values - mean) * scale`` of each stream."""

    mean: Mapping[str, Floats]
    scale: Mapping[str, Floats]

    @classmethod
    def fit(cls, features: Features) -> Scaling:
        """Estimate the mean and standard deviation of every column."""
        moments = {name: _compute_moments(clips) for name, clips in features.frames.items()}
        for name, values in features.vectors.items():
            block_count = min(values.size // _BLOCK_VALUES + 1, len(values))
            moments[name] = _compute_moments(np.array_split(values, block_count))
        return cls({n: m[0] for n, m in moments.items()}, {n: m[1] for n, m in moments.items()})

    def transform(self, features: Features, max_z_score: float | None) -> Features:
        """Return z-scores; those of vector streams are clipped to ±``max_z_score``, if given."""
        vectors = {name: self._scale_values(name, v) for name, v in features.vectors.items()}
        if max_z_score is not None:
            for values in vectors.values():
                values.clip(-max_z_score, max_z_score, out=values)
        frames = {
            name: [self._scale_values(name, clip) for clip in clips]
            for name, clips in features.frames.items()
        }
        return Features(features.streams, vectors, frames)

    def _scale_values(self, name: str, values: Floats) -> Floats:
        scaled = values - self.mean[name]
        scaled *= self.scale[name]
        return scaled


def check_personal_clip_counts(speakers: Iterable[str | None], source: str) -> None:
    """Refuse to normalise a speaker on so few clips that the class differences would be lost."""
    requirement = f"personal normalisation needs at least {MIN_PERSONAL_CLIPS} clips per speaker"
    counts = Counter(speakers)
    if None in counts:
        raise DataError(
            f"{source}: {requirement}, but a clip has no speaker. Add a 'speaker' column or "
            "--speaker REGEX, or train with --normalise global."
        )
    if too_few := sorted(
        f"'{name}' has {n}" for name, n in counts.items() if n < MIN_PERSONAL_CLIPS
    ):
        raise DataError(
            f"{source}: {requirement}, but {format_list(too_few)}. Add clips, which need no "
            "labels, or train with --normalise global."
        )


def normalise_by_speaker(
    features: Features, speakers: Indices, max_z_score: float | None
) -> Features:
    """Return z-scores from each speaker's own mean and standard deviation, using no label.

    Rows beyond ``len(speakers)`` are perturbed copies, as in ``Dataset.features``. They are scaled
    with their speaker but do not contribute to the statistics.
    """
    vectors = {name: np.empty_like(values) for name, values in features.vectors.items()}
    frames = {name: list(clips) for name, clips in features.frames.items()}
    row_speakers = np.resize(speakers, len(features))
    for speaker in np.unique(speakers):
        scaling = Scaling.fit(features.take(np.flatnonzero(speakers == speaker)))
        rows = np.flatnonzero(row_speakers == speaker)
        scaled = scaling.transform(features.take(rows), max_z_score)
        for name, values in scaled.vectors.items():
            vectors[name][rows] = values
        for name, clips in scaled.frames.items():
            for row, clip in zip(rows, clips, strict=True):
                frames[name][row] = clip
    return Features(features.streams, vectors, frames)


def _compute_moments(blocks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Return each column's mean and inverse standard deviation, which is 0 for a constant."""
    row_count = sum(map(len, blocks))
    # Sums of the differences from one row do not cancel catastrophically, so one pass suffices.
    origin = blocks[0][0].astype(np.float64)
    totals, squares = np.zeros((2, len(origin)))
    for block in blocks:
        differences = block.astype(np.float64)
        differences -= origin
        totals += differences.sum(axis=0)
        squares += np.einsum("ij,ij->j", differences, differences)
    mean = origin + totals / row_count
    deviation = np.sqrt(np.maximum(squares / row_count - (totals / row_count) ** 2, 0))
    varies = deviation > np.maximum(_MIN_RELATIVE_DEVIATION * np.abs(mean), _MIN_DEVIATION)
    scale = np.divide(1, deviation, out=np.zeros(len(mean)), where=varies)
    return mean.astype(np.float32), scale.astype(np.float32)
