"""Loads a source's streams: from its table if the recipe matches, otherwise from its audio."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from cryctl.audio.segments import MIN_SEEK_SECONDS
from cryctl.errors import DataError, format_list
from cryctl.features.batch import ClipBatch, group_by_size
from cryctl.features.batch_extraction import BatchExtractor, Perturbation
from cryctl.features.extraction import Extraction
from cryctl.features.fingerprint import RECORDING
from cryctl.features.foreign import build_foreign_metadata, read_numeric_columns
from cryctl.features.source import Source
from cryctl.features.table import read_streams
from cryctl.plugin.contracts import RATE, Features, Floats, Stream
from cryctl.workers import Workers

BATCH_BYTES = 32 << 20
"""Shared by up to four threads. With 4 MB, the SIMD lanes of ``stbf`` were a third empty."""

_log = logging.getLogger(__name__)


def iter_batches(
    source: Source,
    extraction: Extraction,
    workers: Workers,
    *,
    rows: Sequence[int] | None = None,
    perturb: Perturbation | None = None,
    acoustic_fingerprints: bool = True,
) -> Iterator[ClipBatch]:
    """Yield each readable clip of ``rows`` once, a few megabytes at a time, in any order.

    Every stream is also extracted from the copies that ``perturb`` returns. Without
    ``acoustic_fingerprints``, that column is null for decoded clips. If ``extraction`` has no
    streams, the clips are decoded for their metadata.
    """
    batch_bytes = max(BATCH_BYTES // min(workers.jobs, 4), 1)
    stored = _list_stored_streams(source, extraction)
    missing = extraction.select_streams(s.name for s in extraction.streams if s not in stored)
    if stored and not missing.streams and perturb is None:
        yield from _iter_stored_batches(source, stored, rows, batch_bytes)
        return
    if source.metadata is not None and missing.streams:
        names = format_list(stream.name for stream in missing.streams)
        _log.info("%s does not hold %s as needed; extracting from the audio.", source.name, names)
    stored_features = _read_stored_streams(source, stored, 0, source.clips.height)
    extractor = BatchExtractor(missing, acoustic_fingerprints, perturb, extraction)
    row_list = None if rows is None else [int(row) for row in rows]
    batches = extractor.iter_batches(source, workers, row_list)
    groups = group_by_size(batches, ClipBatch.count_bytes, batch_bytes)
    for batch in map(ClipBatch.concatenate, groups):
        if stored:
            _check_audio_unchanged(source, batch)
        extracted, loaded = batch.features, stored_features.take(batch.rows)
        vectors = {**extracted.vectors, **loaded.vectors}
        frames = {**extracted.frames, **loaded.frames}
        yield replace(batch, features=Features(extraction.streams, vectors, frames))


def load_features(
    source: Source,
    extraction: Extraction,
    workers: Workers,
    *,
    rows: Sequence[int] | None = None,
    perturb: Perturbation | None = None,
    acoustic_fingerprints: bool = True,
) -> ClipBatch:
    """Return the clips of ``iter_batches`` as one batch, in the source's order."""
    requested_rows = np.arange(source.clips.height) if rows is None else np.unique(rows)
    buffers: list[_FeatureBuffer] = []
    metadata = []
    for batch in iter_batches(
        source,
        extraction,
        workers,
        rows=rows,
        perturb=perturb,
        acoustic_fingerprints=acoustic_fingerprints,
    ):
        variants = (batch.features, *batch.copies)
        buffers = buffers or [
            _FeatureBuffer(extraction.streams, len(requested_rows)) for _ in variants
        ]
        indices = requested_rows.searchsorted(batch.rows)
        for buffer, features in zip(buffers, variants, strict=True):
            buffer.put_clips(indices.tolist(), features)
        metadata.append(batch.metadata.with_columns(index=indices))
    ordered = pl.concat(metadata).sort("index")
    originals, *copies = (buffer.get_features(ordered["index"].to_list()) for buffer in buffers)
    loaded_rows = requested_rows[ordered["index"].to_numpy()]
    return ClipBatch(loaded_rows, ordered.drop("index"), originals, tuple(copies))


class _FeatureBuffer:
    """Collects clips in any order. Concatenating and sorting would triple the peak memory."""

    def __init__(self, streams: tuple[Stream, ...], capacity: int):
        self._streams, self._capacity = streams, capacity
        self._vectors = {
            s.name: np.empty((capacity, len(s.columns)), np.float32) for s in streams if not s.hop
        }
        self._frames: dict[str, dict[int, Floats]] = {s.name: {} for s in streams if s.hop}

    def put_clips(self, indices: list[int], features: Features) -> None:
        for name, values in self._vectors.items():
            values[indices] = features.vectors[name]
        for name, clips in self._frames.items():
            clips.update(zip(indices, features.frames[name], strict=True))

    def get_features(self, indices: list[int]) -> Features:
        selection = slice(None) if len(indices) == self._capacity else indices
        vectors = {name: values[selection] for name, values in self._vectors.items()}
        frames = {name: [clips[i] for i in indices] for name, clips in self._frames.items()}
        return Features(self._streams, vectors, frames)


def _list_stored_streams(source: Source, extraction: Extraction) -> list[Stream]:
    """Return the streams that need no audio."""
    array_columns = source.get_array_schema() if source.metadata is not None else {}
    names = {
        name
        for extractor in extraction.extractors
        if all(recipe.is_made_by(extractor) for recipe in source.recipes)
        for name in extractor.entry.streams
        if name in array_columns
    }
    return [s for s in extraction.streams if s.name in names or s in extraction.foreign]


def _iter_stored_batches(
    source: Source, streams: Sequence[Stream], rows: Sequence[int] | None, batch_bytes: int
) -> Iterator[ClipBatch]:
    metadata = source.metadata
    if metadata is None:
        features = _read_stored_streams(source, streams, 0, source.clips.height)
        metadata = build_foreign_metadata(source.clips, features.matrix())
    is_requested = np.full(source.clips.height, rows is None)
    is_requested[np.asarray([] if rows is None else rows, np.intp)] = True
    for start, stop in _split_rows(metadata["duration"], streams, batch_bytes):
        if len(indices := np.flatnonzero(is_requested[start:stop])):
            features = _read_stored_streams(source, streams, start, stop)
            batch = ClipBatch(np.arange(start, stop), metadata[start:stop], features)
            yield batch if len(indices) == stop - start else batch.take_clips(indices)


def _split_rows(
    durations: pl.Series, streams: Sequence[Stream], batch_bytes: int
) -> Iterator[tuple[int, int]]:
    seconds = durations.fill_null(0).to_numpy()
    value_counts = np.zeros(len(seconds))
    for stream in streams:
        value_counts += len(stream.columns) * (seconds * RATE / stream.hop if stream.hop else 1)
    slice_indices = value_counts.cumsum() * np.float32().itemsize // batch_bytes
    return pairwise([0, *(np.flatnonzero(np.diff(slice_indices)) + 1).tolist(), len(seconds)])


def _read_stored_streams(
    source: Source, streams: Sequence[Stream], start: int, stop: int
) -> Features:
    array_streams = [stream for stream in streams if stream.name in source.get_array_schema()]
    features = Features(())
    if array_streams and source.table is not None:
        features = read_streams(source.table[start:stop], array_streams, source.name)
    numeric = {
        stream.name: read_numeric_columns(source.clips[start:stop], stream.columns, source.name)
        for stream in streams
        if stream not in array_streams
    }
    return replace(features, streams=tuple(streams), vectors={**features.vectors, **numeric})


def _check_audio_unchanged(source: Source, batch: ClipBatch) -> None:
    """Reject a mix of stored streams and streams of other audio, in a table with no provenance."""
    if source.metadata is None:
        return
    stored, clips = source.metadata[batch.rows], source.clips[batch.rows]
    is_changed = batch.metadata["fingerprint"] != stored["fingerprint"]
    if "start" in clips:
        # The samples after a seek may differ by rounding, so only the file's hash is compared.
        is_same_file = batch.metadata.select(RECORDING) == stored.select(RECORDING)
        is_late = (clips["start"] > MIN_SEEK_SECONDS).fill_null(False)
        is_changed &= ~(is_late & is_same_file.to_series())
    if is_changed.any():
        raise DataError(
            f"{clips['path'].filter(is_changed)[0]} has changed since {source.name} was made. "
            "Run cryctl extract again."
        )
