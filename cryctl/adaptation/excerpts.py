"""Decodes the audio around each reviewed window, and runs the label-free part of the cascade on it.

A detector's decision on a window depends on the seconds before it, so cross-validation scores each
window within an excerpt. The excerpt is treated as a recording of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.acoustic_fingerprint import compute_acoustic_fingerprint
from cryctl.audio.samples import read_segments
from cryctl.detection.cascade import CandidateFinder
from cryctl.detection.chunks import Chunk
from cryctl.errors import DataError
from cryctl.features.hashing import compute_fingerprint, hash_file
from cryctl.model.cascade_config import CascadeConfig
from cryctl.plugin.contracts import RATE, Doubles, Floats, Indices
from cryctl.progress import show_progress
from cryctl.workers import Workers

TRAINING_SHIFTS = (0.0, -0.5, 0.5)
"""Each window also trains at these offsets in seconds, because ``detect`` slides across it."""
_SMOOTHING_SECONDS = 6.0
"""Scored before the window, to initialise the moving average and the hysteresis."""
_WARM_UP_SECONDS = 4.0
"""Decoded before that, as the base detector's context."""
_TRAILING_SECONDS = 2.0
_TRAINING_MARGIN_SECONDS = 2.0


@dataclass(frozen=True)
class Excerpt:
    """The features and base scores around one reviewed window."""

    clips: list[dict[str, Floats]]
    """The streams at each of ``TRAINING_SHIFTS``, followed by those of the candidates' windows."""
    base_scores: Doubles
    """Empty for a window that is only trained on."""
    clip_indices: Indices
    """For each step, an index into ``clips``. It is arbitrary where the step is no candidate."""
    span: tuple[float, float]
    """The window's start and end in seconds from the first scored step."""
    file_hash: str
    fingerprint: str
    acoustic_fingerprint: bytes


@dataclass(frozen=True)
class _DecodedExcerpt:
    row: int
    samples: Floats
    start: float
    """Of the window, in seconds from the first sample."""
    end: float
    is_scored: bool
    file_hash: str


def load_excerpts(
    windows: pl.DataFrame,
    finder: CandidateFinder,
    config: CascadeConfig,
    channel: int | None,
    workers: Workers,
) -> list[Excerpt]:
    """Return an excerpt for each row of ``windows``, with base scores where ``is_scored``."""
    excerpts: dict[int, Excerpt] = {}
    decoded = _decode_excerpts(windows, finder.layout.step / RATE, channel)
    with show_progress("Reading windows") as report:
        for row, excerpt in workers.map_locally(partial(_analyse_excerpt, finder, config), decoded):
            excerpts[row] = excerpt
            report(len(excerpts) / windows.height, f"{len(excerpts)} of {windows.height}")
    return [excerpts[row] for row in range(windows.height)]


def _decode_excerpts(
    windows: pl.DataFrame, hop: float, channel: int | None
) -> Iterator[_DecodedExcerpt]:
    scored_margin = _SMOOTHING_SECONDS + _WARM_UP_SECONDS
    margin = pl.when("is_scored").then(scored_margin).otherwise(_TRAINING_MARGIN_SECONDS)
    windows = windows.with_row_index("row").with_columns(
        # On the base detector's grid, so that its scores are those of the whole recording.
        excerpt_start=((pl.col("start") - margin).clip(0) / hop).floor() * hop,
        excerpt_end=pl.min_horizontal(pl.col("end") + _TRAILING_SECONDS, "duration"),
    )
    for (name,), rows in windows.group_by("path", maintain_order=True):
        path, ranges = Path(str(name)), rows.select("excerpt_start", "excerpt_end").rows()
        file_hash = hash_file(path)
        for index, samples in read_segments(path, ranges, channel=channel):
            if isinstance(samples, DataError):
                raise samples
            row = rows.row(index, named=True)
            start, end = (row[edge] - row["excerpt_start"] for edge in ("start", "end"))
            yield _DecodedExcerpt(row["row"], samples, start, end, row["is_scored"], file_hash)


def _analyse_excerpt(
    finder: CandidateFinder, config: CascadeConfig, decoded: _DecodedExcerpt
) -> tuple[int, Excerpt]:
    step, extractor = finder.layout.step, finder.extractor
    first_step = max(int((decoded.start - _SMOOTHING_SECONDS) * RATE) // step, 0)
    chunk = Chunk(decoded.samples, 0, range(first_step, -(-len(decoded.samples) // step)), True)
    centres = ((decoded.start + decoded.end) / 2 + np.array(TRAINING_SHIFTS)) * RATE
    starts = (
        np.rint((centres - finder.length / 2) / extractor.grid).astype(np.intp) * extractor.grid
    )
    starts = extractor.clamp_starts(chunk, starts)
    base_scores, clip_indices = np.empty(0), np.empty(0, np.intp)
    if decoded.is_scored:
        (base_scores,) = finder.score_base([chunk])
        is_candidate = base_scores >= config.candidate_threshold
        candidate_starts, indices = finder.locate_windows(chunk, is_candidate)
        clip_indices = np.zeros(len(base_scores), np.intp)
        clip_indices[is_candidate] = len(starts) + indices
        starts = np.concatenate([starts, candidate_starts])
    distinct_starts, order = np.unique(starts, return_inverse=True)
    clips = extractor.extract_windows(chunk, distinct_starts)
    samples = chunk.slice_samples(round(decoded.start * RATE), round(decoded.end * RATE))
    origin = first_step * step / RATE
    return decoded.row, Excerpt(
        [clips[index] for index in order],
        base_scores,
        clip_indices,
        (decoded.start - origin, decoded.end - origin),
        decoded.file_hash,
        compute_fingerprint(samples, decoded.file_hash),
        compute_acoustic_fingerprint(samples),
    )
