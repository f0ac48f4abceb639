"""The windows that a review was sampled from, counted by stratum and by any known column."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cryctl.corpus.grouping import encode_groups, resolve_grouping_columns
from cryctl.detection.clock import split_time_column
from cryctl.errors import DataError
from cryctl.review import columns
from cryctl.review.columns import ORDER, STRATUM
from cryctl.review.frame import CLOCK_COLUMNS, WINDOW_COUNT, SamplingFrame
from cryctl.review.result import RESULT_KEYS
from cryctl.review.table import ReviewTable

_UNGROUPABLE = (*RESULT_KEYS, *columns.DESIGN_COLUMNS)


@dataclass(frozen=True)
class Population:
    """A review's rows and the window counts that they are weighted to."""

    by: tuple[str, ...]
    """The grouping columns. Their values sort in display order."""
    rows: pl.DataFrame
    """The review, with the ``by`` columns."""
    counts: pl.DataFrame
    """``sample_stratum`` and ``window_count``, with the ``by`` columns if their sizes are known."""


def build_population(
    review: ReviewTable, frame: SamplingFrame | None, by: Sequence[str] = ()
) -> Population:
    """Count the windows of each stratum and, where possible, of each group of ``by``."""
    rows = review.rows
    frame_columns = []
    if frame:
        names = ("path", *frame.design.manifest_columns, *CLOCK_COLUMNS)
        frame_columns = [name for name in dict.fromkeys(names) if name in frame.table]
    elif "time" in rows:
        clock = split_time_column(rows["time"])
        rows = rows.with_columns(c for c in clock if c.name not in rows and c.count())
    choices = [name for name in (*frame_columns, *rows.columns) if name not in _UNGROUPABLE]
    by = resolve_grouping_columns(by, choices)
    rows = _encode_columns(rows, by, review.name)
    if frame:
        known = [name for name in by if name in frame_columns]
        counts = frame.table.select(ORDER, STRATUM, WINDOW_COUNT, *known)
        counts = _encode_columns(counts, known, review.name)
        sampled = rows.select(ORDER).join(counts, ORDER, maintain_order="left")
        # The frame's spelling wins: a spreadsheet may have turned the speaker 007 into 7.
        known = [name for name in known if _is_unedited(name, rows, sampled)]
        rows = rows.with_columns(sampled[name] for name in known)
    else:
        sample_by = review.get_design_value(columns.SAMPLE_BY)
        known = [name for name in by if name == sample_by and _is_constant_in_strata(name, rows)]
        sizes = pl.col(columns.STRATUM_WINDOWS).alias(WINDOW_COUNT)
        counts = rows.unique(STRATUM).select(STRATUM, *known, sizes)
        _check_total(review, int(counts[WINDOW_COUNT].sum()))
    keys = [STRATUM, *by] if len(known) == len(by) else [STRATUM]
    return Population(by, rows, counts.group_by(keys).agg(pl.col(WINDOW_COUNT).sum()))


def _encode_columns(table: pl.DataFrame, names: Sequence[str], source: str) -> pl.DataFrame:
    text_columns = [name for name in names if table.schema.get(name) == pl.String]
    return table.with_columns(encode_groups(table, name, source) for name in text_columns)


def _is_unedited(name: str, rows: pl.DataFrame, sampled: pl.DataFrame) -> bool:
    """Return whether the frame's column groups the rows as the review's column does."""
    if name not in rows:
        return True
    pairs = pl.DataFrame({"review": rows[name], "frame": sampled[name]}).unique()
    return pairs.height == pairs["review"].n_unique() == pairs["frame"].n_unique()


def _is_constant_in_strata(name: str, rows: pl.DataFrame) -> bool:
    return name in rows and rows.n_unique([STRATUM, name]) == rows[STRATUM].n_unique()


def _check_total(review: ReviewTable, window_count: int) -> None:
    if window_count != (expected := review.get_design_value(columns.TOTAL_WINDOWS)):
        raise DataError(
            f"{review.name}: its strata have {window_count} windows in all; expected "
            f"{columns.TOTAL_WINDOWS}, {expected}. Restore the deleted rows, including those "
            f"without a label, or put {review.get_design_value(columns.SAMPLE_FRAME)} beside it."
        )
