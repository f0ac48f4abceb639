"""Converts reviews to one table of labelled windows, and assigns their classes."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.audio.samples import MAX_OVERRUN_SECONDS, get_duration
from cryctl.errors import DataError, format_list
from cryctl.review.grid import WINDOW_SECONDS
from cryctl.review.labels import normalise_label
from cryctl.review.table import IS_LABELLED, compute_sampling_weights
from cryctl.tables.columns import check_spellings

BACKGROUND = "other"
MIN_WINDOWS = 5
"""Needed of the target class, and of the other labels together."""
MIN_CLASS_WINDOWS = 10
"""A rarer label joins the background class."""
MAX_WINDOWS = 20_000

_WINDOW_KEY = ("path", "start", "end")

_log = logging.getLogger(__name__)


def merge_reviews(reviews: Sequence[pl.DataFrame], source: str) -> pl.DataFrame:
    """Return the distinct labelled windows, sorted by recording and time.

    The columns are ``path``, ``start``, ``end``, ``label``, ``speaker``, ``weight``, which is the
    sampling weight, and ``duration``, the recording's.
    """
    rows = pl.concat(map(_select_labelled_rows, reviews))
    if rows.is_empty():
        raise DataError(
            f"{source} has no labelled windows ('unsure' does not count). Label them with "
            "'cryctl review FILE'."
        )
    check_spellings(rows.select("speaker"), source)
    durations = {path: get_duration(Path(path)) for path in rows["path"].unique().sort()}
    rows = rows.with_columns(duration=pl.col("path").replace_strict(durations))
    rows = rows.with_columns(
        pl.col("start").fill_null(0), pl.col("end").fill_null(pl.col("duration"))
    )
    _check_times(rows, source)
    windows = (
        _split_long_rows(rows, source)
        .group_by(_WINDOW_KEY)
        .agg(
            pl.col("label", "speaker", "duration").min(),
            pl.col("weight").max(),
            is_unanimous=pl.col("label").n_unique() == 1,
        )
    )
    if conflict_count := windows.height - windows["is_unanimous"].sum():
        _log.warning("Excluding %d windows whose labels differ between rows.", conflict_count)
    return windows.filter("is_unanimous").drop("is_unanimous").sort(_WINDOW_KEY)


def assign_classes(windows: pl.DataFrame, target: str, source: str) -> pl.DataFrame:
    """Add the column ``class``: ``target``, a label with enough windows, or ``BACKGROUND``."""
    is_target = pl.col("label") == normalise_label(target)
    target_count = windows.filter(is_target).height
    if min(target_count, windows.height - target_count) < MIN_WINDOWS:
        counts = (
            f"{name} ({n})" for name, n in windows["label"].value_counts().sort("label").rows()
        )
        raise DataError(
            f"{source} has the labels {format_list(counts, 10)}; expected at least {MIN_WINDOWS} "
            f"windows of '{target}' and {MIN_WINDOWS} of other labels. "
            "Label more windows ('cryctl review' with a larger --count), or add another review."
        )
    name = (
        pl.when(is_target)
        .then(pl.lit(target))
        .when(pl.len().over("label") >= MIN_CLASS_WINDOWS)
        .then("label")
        .otherwise(pl.lit(BACKGROUND if target != BACKGROUND else f"not {BACKGROUND}"))
    )
    # Only the pool of rare labels can be too small to learn; other negatives then remain.
    return windows.with_columns(name.alias("class")).filter(pl.len().over("class") >= MIN_WINDOWS)


def _select_labelled_rows(review: pl.DataFrame) -> pl.DataFrame:
    speaker = pl.col("speaker") if "speaker" in review else pl.lit(None)
    rows = review.with_columns(weight=compute_sampling_weights(review)).filter(IS_LABELLED)
    # A mean of 1 makes the weights of different reviews, and of plain tables, comparable.
    return rows.select(
        "path",
        pl.col("start", "end").cast(pl.Float64),
        "label",
        speaker=speaker.cast(pl.String),
        weight=pl.col("weight") / pl.col("weight").mean(),
    )


def _check_times(rows: pl.DataFrame, source: str) -> None:
    start, end, duration = pl.col("start"), pl.col("end"), pl.col("duration")
    is_valid = (
        (start >= 0) & (start < end) & (start < duration) & (end < duration + MAX_OVERRUN_SECONDS)
    )
    for row in rows.filter(~is_valid).head(1).iter_rows(named=True):
        raise DataError(
            f"{source}: the window from {row['start']:g} to {row['end']:g} s is not a range within "
            f"{row['path']}, which lasts {row['duration']:.2f} s."
        )


def _split_long_rows(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """Divide each row of a table of segments into equal parts of about one window."""
    starts, lengths = rows["start"].to_numpy(), (rows["end"] - rows["start"]).to_numpy()
    counts = np.maximum(np.rint(lengths / WINDOW_SECONDS), 1).astype(np.intp)
    if counts.sum() > MAX_WINDOWS:
        raise DataError(
            f"{source} has {counts.sum():,} labelled windows; the limit is {MAX_WINDOWS:,}. Use a "
            "sample of them, or train a detector with 'cryctl train --window'."
        )
    indices = np.arange(len(counts)).repeat(counts)
    parts = np.arange(len(indices)) - (counts.cumsum() - counts)[indices]
    part_lengths = (lengths / counts)[indices]
    starts = starts[indices] + parts * part_lengths
    return rows[indices].with_columns(start=starts.round(6), end=(starts + part_lengths).round(6))
