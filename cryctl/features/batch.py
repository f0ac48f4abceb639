"""The one form in which extracted or stored features pass from stage to stage."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cryctl.plugin.contracts import Features, Indices

METADATA_SCHEMA = pl.Schema(
    {"duration": pl.Float64, "fingerprint": pl.String, "acoustic_fingerprint": pl.Binary}
)

type MetadataRow = tuple[float | None, str, bytes | None]


@dataclass(frozen=True)
class ClipBatch:
    """The clips at ``rows`` of a source."""

    rows: Indices
    metadata: pl.DataFrame
    """One row per clip, with the columns of ``METADATA_SCHEMA``."""
    features: Features
    copies: tuple[Features, ...] = ()
    """The features of each perturbed copy of the clips."""

    @classmethod
    def concatenate(cls, batches: Sequence[ClipBatch]) -> ClipBatch:
        if len(batches) == 1:
            return batches[0]
        copies = zip(*(batch.copies for batch in batches), strict=True)
        return cls(
            np.concatenate([batch.rows for batch in batches]),
            pl.concat((batch.metadata for batch in batches), rechunk=True),
            concatenate_features([batch.features for batch in batches]),
            tuple(map(concatenate_features, copies)),
        )

    def take_clips(self, indices: Indices) -> ClipBatch:
        """Return the clips at ``indices`` of this batch."""
        copies = tuple(copy.take(indices) for copy in self.copies)
        return ClipBatch(
            self.rows[indices], self.metadata[indices], self.features.take(indices), copies
        )

    def count_bytes(self) -> int:
        return sum(
            sum(values.nbytes for values in features.vectors.values())
            + sum(clip.nbytes for clips in features.frames.values() for clip in clips)
            for features in (self.features, *self.copies)
        )


def build_metadata(rows: Sequence[MetadataRow]) -> pl.DataFrame:
    columns = zip(METADATA_SCHEMA.items(), zip(*rows, strict=True), strict=True)
    return pl.DataFrame([pl.Series(name, values, dtype) for (name, dtype), values in columns])


def concatenate_features(parts: Sequence[Features]) -> Features:
    """Join the clips of ``parts``, which have the same streams."""
    first = parts[0]
    return Features(
        first.streams,
        {name: np.concatenate([part.vectors[name] for part in parts]) for name in first.vectors},
        {name: [clip for part in parts for clip in part.frames[name]] for name in first.frames},
    )


def group_by_size[Item](
    items: Iterable[Item], get_size: Callable[[Item], int], min_size: int
) -> Iterator[list[Item]]:
    """Group consecutive items, ending each group once its total size reaches ``min_size``."""
    group, size = [], 0
    for item in items:
        group.append(item)
        size += get_size(item)
        if size >= min_size:
            yield group
            group, size = [], 0
    if group:
        yield group
