"""Converts streams to one named column per feature, for other tools."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from cryctl.features.catalogue import PLAIN_COLUMNS
from cryctl.plugin.contracts import RATE, Features, Floats, Stream


def build_wide_table(clips: pl.DataFrame, features: Features) -> pl.DataFrame:
    """Append ``features`` to ``clips``. The streams are all vectors, or all frames of one hop."""
    streams = features.streams
    if hop := streams[0].hop:
        clips, values = _expand_frames(clips, features, hop)
    else:
        values = np.hstack([s.mask_missing(features.vectors[s.name]) for s in streams])
    clips = clips.drop(*(stream.columns for stream in streams if stream.name == PLAIN_COLUMNS))
    columns = pl.DataFrame(values, _get_column_names(streams, clips.columns), orient="row")
    has_missing = np.isnan(values).any(axis=0)
    return pl.DataFrame(
        [*clips, *(c.fill_nan(None) if has_missing[i] else c for i, c in enumerate(columns))]
    )


def _expand_frames(
    clips: pl.DataFrame, features: Features, hop: int
) -> tuple[pl.DataFrame, Floats]:
    """Return ``clips`` with one row per frame, and the values of those frames."""
    streams = [features.frames[stream.name] for stream in features.streams]
    # Streams of one hop start together, but a longer window may give fewer frames.
    counts = np.min([[len(clip) for clip in stream] for stream in streams], axis=0)
    indices = np.concatenate([np.arange(count) for count in counts])
    clips = clips[np.arange(len(counts)).repeat(counts)]
    values = [np.vstack([c[:n] for c, n in zip(stream, counts, strict=True)]) for stream in streams]
    return clips.with_columns(frame=indices, frame_time_s=indices * hop / RATE), np.hstack(values)


def _get_column_names(streams: Sequence[Stream], existing_names: Sequence[str]) -> list[str]:
    """Return the streams' column names, prefixed with the stream's name where two would collide."""
    counts = Counter([*existing_names, *(column for s in streams for column in s.columns)])
    return [c if counts[c] == 1 else f"{s.name}_{c}" for s in streams for c in s.columns]
