"""Builds a table of text columns from rows of cells, for every format that is read row by row."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import polars as pl

from cryctl.errors import DataError
from cryctl.tables.headers import ROW_NUMBER, count_known_columns, standardise_names

MAX_TEXT_BYTES = 4 << 30
MAX_LINE_LENGTH = 4 << 20
MAX_TITLE_ROWS = 30
HEADER_SEARCH_ROWS = MAX_TITLE_ROWS + 5
CELL_SEPARATOR, ROW_SEPARATOR = "\x1f", "\x1e"

type NumberedRow = tuple[int, list[str]]
type HeaderRank = tuple[int, bool, bool, int]


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """Yield the lines of a UTF-8 file, with their line terminators and within the size limits."""
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise DataError(
            f"{path}: is {size / 2**30:.1f} GB; the limit for a text table is "
            f"{MAX_TEXT_BYTES >> 30} GB. Split it, or convert it to Parquet."
        )
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield _iter_lines(file, path)
    except UnicodeError as error:
        raise DataError(
            f"{path}: is not UTF-8 text. Save it again as UTF-8 (in Excel: Save As, 'CSV UTF-8')."
        ) from error


def _iter_lines(file: TextIO, path: Path) -> Iterator[str]:
    while line := file.readline(MAX_LINE_LENGTH + 1):
        # UTF-16 without a byte-order mark decodes as UTF-8, but contains NUL characters.
        if "\0" in line or CELL_SEPARATOR in line or ROW_SEPARATOR in line:
            raise UnicodeError
        if len(line) > MAX_LINE_LENGTH:
            raise DataError(f"{path}: has a line above the limit of {MAX_LINE_LENGTH} characters.")
        yield line.removeprefix("\ufeff")


def rank_header_rows(rows: Sequence[Sequence[str]]) -> Iterator[tuple[HeaderRank, int]]:
    """Yield the rank and index of each candidate for the header among the first ``rows``.

    The row with the most known column names ranks highest, then the first that is mostly filled.
    """
    cell_counts = [sum(map(bool, cells)) for cells in rows]
    for index, (cells, cell_count) in enumerate(zip(rows, cell_counts, strict=True)):
        if cell_count and index <= MAX_TITLE_ROWS:
            is_full = 2 * cell_count > max(cell_counts)
            yield (count_known_columns(cells), cell_count > 1, is_full, -index), index


def build_text_frame(header: list[str], rows: Iterable[NumberedRow], path: Path) -> pl.DataFrame:
    """Return text columns, with empty cells as null and row numbers in ``ROW_NUMBER``.

    Empty rows, repetitions of ``header`` and empty unnamed columns are dropped.
    """
    width = len(header)
    # Serialised for polars, because a Python string for each cell is too large for wide tables.
    body = io.BytesIO()
    for number, cells in rows:
        if not any(cells) or cells == header:
            continue
        if any(cells[width:]):
            raise DataError(
                f"{path}, row {number}: has {len(cells)} cells; expected {width}, as in the "
                "header. Quote any cell that contains the delimiter."
            )
        text = CELL_SEPARATOR.join(cells[:width] + [""] * (width - len(cells)))
        body.write(f"{number}{CELL_SEPARATOR}{text}{ROW_SEPARATOR}".encode())

    names = [cell or f"column_{number}" for number, cell in enumerate(header, 1)]
    names = standardise_names([ROW_NUMBER, *names], path)
    schema = {name: pl.Int64 if name == ROW_NUMBER else pl.String for name in names}
    if body.tell():
        frame = pl.read_csv(
            body.getvalue(),
            has_header=False,
            schema=schema,
            separator=CELL_SEPARATOR,
            eol_char=ROW_SEPARATOR,
            quote_char=None,
        )
    else:
        frame = pl.DataFrame(schema=schema)
    unnamed = [name for name, cell in zip(names[1:], header, strict=True) if not cell]
    return frame.drop(name for name in unnamed if frame[name].is_null().all())
