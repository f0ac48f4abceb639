"""CSV and TSV, with detection of the delimiter and of title rows above the header.

The ``csv`` module splits the cells, because it handles quotes as spreadsheets do and counts blank
rows, which polars does not.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from cryctl.errors import DataError
from cryctl.tables.text_rows import (
    HEADER_SEARCH_ROWS,
    ROW_SEPARATOR,
    NumberedRow,
    build_text_frame,
    open_lines,
    rank_header_rows,
)

_DELIMITERS = "\t;,"

# Spreadsheets evaluate a cell that starts with one of these characters, unless an apostrophe
# precedes it. Leading apostrophes match too, so that escaping is reversible.
_FORMULA_PATTERN = r"^'*\s*[=+\-@]"
_NUMBER_PATTERN = r"^[+-]?([0-9]*[.,]?[0-9]*|[0-9]*[.,]?[0-9]+[eE][+-]?[0-9]+)$"


class _HeaderRow(NamedTuple):
    delimiter: str
    row_index: int
    cells: list[str]


def read_delimited(path: Path, *, has_header: bool = True) -> pl.DataFrame:
    """Return text columns and ``ROW_NUMBER``. Without a header, columns are ``column_1`` etc."""
    with open_lines(path) as lines:
        first_lines = list(islice(lines, HEADER_SEARCH_ROWS))
        header = _find_header(first_lines, path)
        rows = _iter_rows(chain(first_lines, lines), header.delimiter, path)
        if not has_header:
            return build_text_frame([""] * len(header.cells), rows, path)
        names = list(map(_unescape_formula, header.cells))
        return build_text_frame(names, islice(rows, header.row_index + 1, None), path)


def format_delimited(frame: pl.DataFrame, delimiter: str, *, header: bool = True) -> str:
    """Return ``frame`` as delimited text, with formula-like cells escaped (CSV injection)."""
    cell = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    is_formula = cell.str.contains(_FORMULA_PATTERN) & ~cell.str.contains(_NUMBER_PATTERN)
    escaped = frame.with_columns(pl.when(is_formula).then("'" + cell).otherwise(cell).name.keep())
    escaped.columns = [_escape_formula(name) for name in escaped.columns]
    return escaped.write_csv(separator=delimiter, include_header=header)


def _escape_formula(cell: str) -> str:
    is_formula = re.match(_FORMULA_PATTERN, cell) and not re.match(_NUMBER_PATTERN, cell)
    return "'" + cell if is_formula else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and re.match(_FORMULA_PATTERN, cell[1:]) else cell


def _iter_rows(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[NumberedRow]:
    """Yield each row's 1-based number and its trimmed, unescaped cells."""
    number = 0
    with suppress(csv.Error):
        # An unclosed quote consumes the rest of the file, which shows as a consumed sentinel.
        for number, cells in enumerate(_split_cells(chain(lines, [ROW_SEPARATOR]), delimiter), 1):
            if cells == [ROW_SEPARATOR]:
                return
            if cells and cells[-1].endswith(ROW_SEPARATOR):
                number -= 1
                break
            trimmed = map(str.strip, cells)
            has_escapes = "'" in "".join(cells)
            yield number, list(map(_unescape_formula, trimmed) if has_escapes else trimmed)
    raise DataError(
        f"{path}, row {number + 1}: has an unclosed quote, or a cell above the limit of "
        f"{csv.field_size_limit()} characters."
    )


def _split_cells(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_header(first_lines: list[str], path: Path) -> _HeaderRow:
    candidates = []
    for delimiter in _DELIMITERS:
        rows = []
        with suppress(csv.Error):
            for cells in _split_cells(first_lines, delimiter):
                rows.append([cell.strip() for cell in cells])
        for rank, index in rank_header_rows(rows):
            # A table of one column is read as comma-separated.
            is_default = delimiter == "," and sum(map(bool, rows[index])) == 1
            candidates.append(((rank, is_default), _HeaderRow(delimiter, index, rows[index])))
    if not candidates:
        raise DataError(f"{path}: is empty; expected a table with a header row.")
    return max(candidates, key=lambda candidate: candidate[0])[1]
