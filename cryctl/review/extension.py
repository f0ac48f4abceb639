"""Extends or copies an existing review from its sampling frame."""

import logging
from pathlib import Path

import polars as pl

from cryctl.errors import DataError, UsageError
from cryctl.outputs import check_output
from cryctl.review.columns import ORDER, SAMPLE_FRAME, TOTAL_WINDOWS
from cryctl.review.frame import SamplingFrame
from cryctl.review.table import ReviewTable, write_review

_log = logging.getLogger(__name__)


def extend_review(
    review: ReviewTable, frame: SamplingFrame | None, path: Path, count: int | None
) -> None:
    """Append the rows up to ``count`` that the review lacks, including any that were deleted."""
    count = max(count or 0, review.rows.select(pl.col(ORDER).max()).item())
    if review.rows.height >= min(count, review.get_design_value(TOTAL_WINDOWS)):
        return
    frame_name = review.get_design_value(SAMPLE_FRAME)
    if frame is None:
        raise DataError(
            f"{path}: has {review.rows.height} of {count} windows, and adding more needs its "
            f"sampling frame; expected {frame_name} beside it."
        )
    rows = frame.select_review_rows(count, frame_name).join(review.rows, ORDER, how="anti")
    rows = rows.sort(ORDER).select(name for name in rows.columns if name in review.rows)
    write_review(pl.concat([review.rows, rows], how="diagonal_relaxed"), path, is_update=True)
    _log.info("Added %d windows to %s.", rows.height, path)


def copy_review(
    review: ReviewTable, frame: SamplingFrame | None, path: Path, count: int | None
) -> None:
    """Write the review's sample to ``path`` without labels, for a second listener."""
    if path.exists():
        raise UsageError(
            f"{path} already exists. Resume it with 'cryctl review {path}', or choose another "
            "output with -o."
        )
    check_output(path)
    count = count or review.rows.height
    if frame:
        rows = frame.select_review_rows(count, frame.write(path))
    else:
        rows = review.rows.sort(ORDER).head(count).with_columns(label=pl.lit(None, pl.String))
    write_review(rows, path)
    _log.info("Copied %d windows to %s, without their labels.", rows.height, path)
