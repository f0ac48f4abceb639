"""Feature selection by F-ratio, ranked within each speaker: Huckvale (2018), section 3.2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cryctl.plugin.contracts import Doubles, Features, Floats, Indices, Stream


@dataclass(frozen=True)
class Selection:
    """The selected column indices of each vector stream."""

    columns: Mapping[str, Indices]

    @classmethod
    def from_ranks(cls, streams: Sequence[Stream], ranks: Doubles, count: int) -> Selection:
        """Select the ``count`` columns of lowest rank among the concatenated vector streams."""
        selected = np.sort(np.argsort(ranks, kind="stable")[:count])
        columns, start = {}, 0
        for stream in streams:
            if not stream.hop:
                stop = start + len(stream.columns)
                columns[stream.name] = selected[(start <= selected) & (selected < stop)] - start
                start = stop
        return cls(columns)

    def select_streams(self, streams: Sequence[Stream]) -> tuple[Stream, ...]:
        """Return ``streams`` with only the selected columns, omitting any that has none."""
        selected = (
            s if s.hop else replace(s, columns=tuple(s.columns[i] for i in self.columns[s.name]))
            for s in streams
        )
        return tuple(stream for stream in selected if stream.columns)

    def transform(self, features: Features) -> Features:
        """Return ``features`` with only the selected columns."""
        vectors = {
            name: features.vectors[name].take(indices, axis=1)
            for name, indices in self.columns.items()
            if len(indices)
        }
        return Features(self.select_streams(features.streams), vectors, features.frames)


def compute_mean_ranks(values: Floats, labels: Indices, speakers: Indices) -> Doubles:
    """Return each column's rank by descending F-ratio, averaged over the speakers.

    A speaker is ranked on whichever classes they have, given at least two classes and more clips
    than classes. If no speaker qualifies, all clips are ranked together.
    """
    groups = [speakers == speaker for speaker in np.unique(speakers)]
    usable = [mask for mask in groups if 2 <= len(np.unique(labels[mask])) < mask.sum()]
    ranks = [
        _compute_ranks(-compute_f_ratios(values[mask], labels[mask]))
        for mask in usable or [np.full(len(labels), True)]
    ]
    return np.asarray(np.mean(ranks, axis=0))


def compute_f_ratios(values: Floats, labels: Indices) -> Doubles:
    """Return each column's between-class over within-class variance, up to a constant factor."""
    overall_mean = values.mean(axis=0, dtype=np.float64)
    between, within = np.zeros((2, values.shape[1]))
    for label in np.unique(labels):
        class_values = values[labels == label].astype(np.float64)
        between += len(class_values) * (class_values.mean(axis=0) - overall_mean) ** 2
        within += len(class_values) * class_values.var(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.ptp(values, axis=0) > 0, between / within, 0)


def _compute_ranks(values: Doubles) -> Doubles:
    """Equal to ``scipy.stats.rankdata``, whose import takes 0.5 s."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[inverse])
