"""Reads, validates and writes a review, which spreadsheets and other programs may have saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cryctl.errors import DataError, UsageError, format_list
from cryctl.outputs import write_atomically
from cryctl.plugin.contracts import Doubles
from cryctl.review import columns
from cryctl.review.columns import ORDER, STRATUM, STRATUM_WINDOWS, TOTAL_WINDOWS
from cryctl.review.grid import WINDOW_SECONDS
from cryctl.review.labels import UNSURE_LABEL, get_review_name, read_review_labels
from cryctl.tables.cells import format_row_location, parse_localised_floats, parse_numbers
from cryctl.tables.frames import DataFrameInput
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import format_csv, make_paths_relative

IS_LABELLED = pl.col("label").is_not_null() & (pl.col("label") != UNSURE_LABEL)
"""Whether a row has a label that the estimator uses."""

_MAX_WINDOWS = 10**12


@dataclass(frozen=True)
class ReviewTable:
    """A validated review."""

    rows: pl.DataFrame
    """In the file's order, with absolute paths, normalised labels and numeric design columns."""
    name: str
    """The source's name for error messages."""
    directory: Path

    def get_design_value(self, column: str) -> Any:
        """Return the value that all rows have in ``column``, or ``None`` if it is absent."""
        return self.rows[column][0] if column in self.rows.columns else None

    @property
    def frame_path(self) -> Path | None:
        """The sampling frame's path, if the review names one and it exists."""
        name = self.get_design_value(columns.SAMPLE_FRAME)
        return self.directory / name if name and (self.directory / name).is_file() else None


def read_review(source: Path | DataFrameInput) -> ReviewTable:
    """Read a review, and reject design columns that are missing or inconsistent."""
    name = get_review_name(source)
    rows = read_review_labels(source)
    if missing := [column for column in columns.REQUIRED_DESIGN_COLUMNS if column not in rows]:
        raise DataError(
            f"{name}: missing columns: {format_list(missing, 8)}. An estimate needs a random "
            "sample: expected the file that 'cryctl review' wrote, with all its columns."
        )
    if rows.is_empty():
        raise DataError(f"{name}: has no rows; expected one for each sampled window.")
    rows = _parse_design_columns(rows, name)
    _check_consistency(rows, name)
    directory = source.parent if isinstance(source, Path) else Path()
    return ReviewTable(rows.drop(ROW_NUMBER, strict=False), name, directory)


def check_review_suffix(path: Path) -> None:
    """Reject a path that ``write_review`` cannot write."""
    if path.suffix.lower() != ".csv":
        raise UsageError(f"{path}: has the suffix '{path.suffix}'; expected a .csv file.")


def write_review(rows: pl.DataFrame, path: Path, *, is_update: bool = False) -> bytes:
    """Write a review atomically, and return the file's content.

    ``is_update`` states that ``rows`` preserves all that the file holds, so no backup is needed.
    """
    content = format_csv(make_paths_relative(rows, path.parent)).encode()
    with write_atomically(path, user_data=is_update) as temporary:
        temporary.write_bytes(content)
    return content


def compute_sampling_weights(rows: pl.DataFrame) -> Doubles:
    """Return the number of windows that each row represents, or 0 if it has no usable label.

    Labelled rows of a table without design columns have weight 1.
    """
    is_labelled = rows.select(IS_LABELLED).to_series().to_numpy().astype(np.float64)
    if STRATUM not in rows or STRATUM_WINDOWS not in rows:
        return is_labelled
    sizes = parse_numbers(rows, [STRATUM_WINDOWS], "The review")[:, 0]
    label_counts = rows.select(IS_LABELLED.sum().over(STRATUM)).to_series().to_numpy()
    return np.asarray(is_labelled * sizes / np.maximum(label_counts, 1))


def _parse_design_columns(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    parsed = [pl.col(columns.DETECTOR_CLASS).cast(pl.String).str.to_lowercase()]
    for column in (columns.MAX_THRESHOLD, columns.DETECTOR_THRESHOLD):
        values = parse_numbers(rows, [column], name)[:, 0].round(6)
        _check_rows(rows, (values >= 0) & (values <= 1), column, name, "a number from 0 to 1")
        parsed.append(pl.lit(pl.Series(column, values)))
    for column in (*columns.INTEGER_COLUMNS, columns.CHANNEL):
        if column in rows:
            parsed.append(pl.lit(_parse_counts(rows, column, name)))
    if rows.schema.get("score") == pl.String:
        parsed.append(pl.lit(parse_localised_floats(rows["score"]).alias("score")))
    return rows.with_columns(parsed)


def _parse_counts(rows: pl.DataFrame, column: str, name: str) -> pl.Series:
    # A count has no decimals, so any mark before three digits is a thousands separator.
    text = rows[column].cast(pl.String).str.replace_all(r"[.,'\s](\d{3})\b", "$1")
    values = parse_numbers(rows.with_columns(text), [column], name)[:, 0]
    is_valid = (values == values.round()) & (values >= 1) & (values <= _MAX_WINDOWS)
    _check_rows(rows, is_valid, column, name, "a positive integer")
    return pl.Series(column, values.astype(np.int64))


def _check_consistency(rows: pl.DataFrame, name: str) -> None:
    def check_condition(condition: pl.Expr, column: str, expected: str) -> None:
        is_valid = rows.select(condition.fill_null(False)).to_series().to_numpy()
        _check_rows(rows, is_valid, column, name, expected)

    start, end = pl.col("start"), pl.col("end")
    check_condition((start >= 0) & (start % WINDOW_SECONDS == 0), "start", "a multiple of 2 s")
    check_condition(end == start + WINDOW_SECONDS, "end", "start + 2 s")
    check_condition(
        pl.col(STRATUM).str.contains("^(un)?detected"), STRATUM, "a name such as detected_low"
    )
    for column in (columns.DETECTOR_CLASS, columns.DETECTOR):
        check_condition(pl.col(column).is_not_null(), column, "a name")
    check_condition(
        pl.col(ORDER).is_first_distinct(),
        ORDER,
        "each value once. Remove repeated rows, and keep each listener's labels in its own file",
    )
    check_condition(pl.struct("path", "start").is_first_distinct(), "start", "each window once")
    for column in (TOTAL_WINDOWS, columns.DETECTOR_THRESHOLD, columns.SAMPLE_FRAME):
        if column in rows:
            is_constant = pl.col(column).eq_missing(pl.col(column).first())
            check_condition(
                is_constant, column, f"'{rows[column][0]}' as in the first row, for one sample"
            )
    size = pl.col(STRATUM_WINDOWS)
    check_condition(
        size == size.first().over(STRATUM), STRATUM_WINDOWS, "one value for each stratum"
    )
    check_condition(
        size >= pl.len().over(STRATUM), STRATUM_WINDOWS, "at least the stratum's row count"
    )


def _check_rows(rows: pl.DataFrame, is_valid: Any, column: str, name: str, expected: str) -> None:
    if not is_valid.all():
        index = int(np.argmin(is_valid))
        value = rows[column][index]
        raise DataError(
            f"{format_row_location(rows, index, name)}: {column} is "
            f"{'empty' if value is None else repr(value)}; expected {expected}."
        )
