"""Reads the table in an Excel workbook (``.xlsx``), through calamine."""

import re
import zipfile
import zlib
from datetime import timedelta
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from cryctl.errors import DataError, format_list
from cryctl.tables.text_rows import (
    HEADER_SEARCH_ROWS,
    HeaderRank,
    build_text_frame,
    rank_header_rows,
)

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MAX_WORKBOOK_BYTES = 256 << 20
"""Uncompressed."""
MAX_SHEET_CELLS = 20_000_000

_CELL_REFERENCE = re.compile(rb"""\br(?:ef)?=["'](?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,9})["']""")
_CONTROL_CHARACTERS = re.compile(r"[\x00\x1e\x1f]")


def read_workbook(path: Path) -> pl.DataFrame:
    """Return the visible sheet that has the most known column names, as text columns."""
    candidates: dict[str, tuple[HeaderRank, int]] = {}
    sheets = _read_sheets(path)
    for name, rows in sheets.items():
        if ranks := list(rank_header_rows(rows[:HEADER_SEARCH_ROWS])):
            candidates[name] = max(ranks)
    if not candidates:
        raise DataError(f"{path}: is empty; expected a sheet with a header row.")
    known_count = max(rank[0] for rank, _ in candidates.values())
    # Two known columns make a manifest, so a second such sheet is never ignored.
    names = [name for name, (rank, _) in candidates.items() if rank[0] >= min(known_count, 2)]
    if len(names) > 1:
        raise DataError(
            f"{path}: has a table in each of the sheets {format_list(names)}; expected one. "
            "Merge them, hide the others, or save one as CSV."
        )
    rows, (_, index) = sheets[names[0]], candidates[names[0]]
    return build_text_frame(rows[index], enumerate(rows[index + 1 :], index + 2), path)


def _read_sheets(path: Path) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_size(path)
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as workbook,
        ):
            return {
                sheet.name: _read_rows(
                    workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
                )
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and sheet.visible == SheetVisibleEnum.Visible
            }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            f"{path}: is a corrupt workbook or another zip file ({error}); expected a table."
        ) from error


def _check_size(path: Path) -> None:
    """Bound the memory of calamine, which allocates a sheet's whole bounding box."""
    with zipfile.ZipFile(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_WORKBOOK_BYTES:
            raise DataError(
                f"{path}: is {size >> 20} MB uncompressed; the limit for a workbook is "
                f"{MAX_WORKBOOK_BYTES >> 20} MB. Save the sheet as CSV."
            )
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            last_column, row_count = b"", 0
            for match in _CELL_REFERENCE.finditer(archive.read(name)):
                if (len(match[1]), match[1]) > (len(last_column), last_column):
                    last_column = match[1]
                row_count = max(row_count, int(match[2]))
            column_count = reduce(lambda total, letter: 26 * total + letter - 64, last_column, 0)
            if row_count * column_count > MAX_SHEET_CELLS:
                raise DataError(
                    f"{path}: a sheet extends to cell {last_column.decode()}{row_count}; the limit "
                    f"is {MAX_SHEET_CELLS} cells. Delete unused rows and columns, or save as CSV."
                )


def _read_rows(sheet: CalamineSheet) -> list[list[str]]:
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [list(map(_format_cell, row)) for row in values]
    # A vertically merged cell, such as a speaker, applies to each of its rows.
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges or ():
        for row in rows[first_row + 1 : last_row + 1]:
            row[column : column + 1] = rows[first_row][column : column + 1]
    return rows


def _format_cell(value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()  # As Excel displays it and saves it to CSV.
    # An error cell, such as #REF!, has its text in the attribute "value".
    return _CONTROL_CHARACTERS.sub(" ", str(getattr(value, "value", value))).strip()
