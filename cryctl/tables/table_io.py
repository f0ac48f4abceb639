"""Reads and writes table files. The content selects the reader, and the suffix the writer."""

import os
from functools import cache
from pathlib import Path

import polars as pl

from cryctl.errors import DataError, UsageError, format_list, translate_os_errors
from cryctl.outputs import write_atomically
from cryctl.tables.arff_reader import read_arff
from cryctl.tables.delimited import format_delimited, read_delimited
from cryctl.tables.headers import ROW_NUMBER, standardise_names
from cryctl.tables.parquet import scan_parquet, translate_parquet_errors
from cryctl.tables.paths import make_relative_path

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
"""The formats that ``write_table`` writes."""
READABLE_SUFFIXES = (*TABLE_SUFFIXES, ".xlsx", ".arff")

_ZIP_SIGNATURE, _OLE_SIGNATURE, _PARQUET_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_CELLS_PER_WRITE = 1_000_000


def read_table(path: Path, *, numbered: bool = False, arrays: bool = True) -> pl.DataFrame:
    """Read a table, and normalise the names of standard columns. Only Parquet has typed columns.

    ``numbered`` adds ``ROW_NUMBER``. ``arrays=False`` skips Parquet's array and list columns.
    """
    path = Path(path)
    with translate_parquet_errors(path), translate_os_errors(path):
        signature = _read_signature(path)
        if signature == _OLE_SIGNATURE:
            raise DataError(
                f"{path}: is an Excel 97 or encrypted workbook. Save it as .xlsx or 'CSV UTF-8'."
            )
        if signature == _ZIP_SIGNATURE:
            from cryctl.tables.workbook import read_workbook

            frame = read_workbook(path)
        elif is_parquet(path):
            frame = _read_parquet(path, arrays)
        else:
            frame = read_arff(path) if path.suffix.lower() == ".arff" else read_delimited(path)
    return frame if numbered else frame.drop(ROW_NUMBER)


def is_parquet(path: Path) -> bool:
    """Return whether ``path`` has the suffix or the signature of Parquet."""
    return path.suffix.lower() == ".parquet" or _read_signature(path) == _PARQUET_SIGNATURE


def add_row_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    """Number the rows from 1 in ``ROW_NUMBER``."""
    return frame.with_columns(pl.int_range(1, pl.len() + 1, dtype=pl.Int64).alias(ROW_NUMBER))


def check_table_suffix(path: Path) -> None:
    """Reject an output path whose suffix is not a table format."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise UsageError(
            f"{path}: has the suffix '{path.suffix}'; expected {format_list(TABLE_SUFFIXES)}."
        )


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Write ``frame`` in the format of the suffix, with ``path`` cells relative to the file."""
    path = Path(path)
    check_table_suffix(path)
    frame = make_paths_relative(frame.drop(ROW_NUMBER, strict=False), path.parent)
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            try:
                frame.write_parquet(file)
            except pl.exceptions.ComputeError as error:  # How polars reports a full disk.
                raise OSError(str(error)) from error
            return
        delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
        rows_per_write = max(1000, _CELLS_PER_WRITE // max(frame.width, 1))
        for offset in range(0, max(frame.height, 1), rows_per_write):
            rows = _flatten_columns(frame.slice(offset, rows_per_write))
            file.write(format_delimited(rows, delimiter, header=not offset).encode())


def format_csv(frame: pl.DataFrame, *, header: bool = True) -> str:
    """Return ``frame`` as CSV text, with its paths unchanged."""
    frame = _flatten_columns(frame.drop(ROW_NUMBER, strict=False))
    return format_delimited(frame, ",", header=header)


def make_paths_relative(frame: pl.DataFrame, directory: Path) -> pl.DataFrame:
    """Make the absolute cells of the ``path`` column relative to ``directory``."""
    if frame.schema.get("path") != pl.String:
        return frame
    # The operating system resolves ".." after symbolic links.
    base_directory = os.path.realpath(directory)

    @cache
    def get_prefix(parent: str) -> str:
        relative_parent = make_relative_path(parent, base_directory)
        return "" if relative_parent == "." else relative_parent.removesuffix("/") + "/"

    def convert_path(path: str | None) -> str | None:
        if path is None or not os.path.isabs(path):  # noqa: PTH117 (pathlib is slow for each row)
            return path
        parent, name = os.path.split(path)
        return get_prefix(parent) + name

    return frame.with_columns(pl.Series("path", map(convert_path, frame["path"]), pl.String))


def _flatten_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert columns that CSV cannot represent, such as lists, to text."""
    return frame.with_columns(
        pl.Series(name, [None if v is None else str(v) for v in frame[name].to_list()], pl.String)
        for name, dtype in frame.schema.items()
        if dtype.is_nested() or dtype in (pl.Duration, pl.Binary, pl.Object)
    )


def _read_parquet(path: Path, arrays: bool) -> pl.DataFrame:
    excluded = pl.selectors.by_name(ROW_NUMBER, require_all=False)
    if not arrays:
        excluded |= pl.selectors.array() | pl.selectors.list()
    frame = scan_parquet(path).drop(excluded).collect()
    frame.columns = standardise_names(frame.columns, path)
    return add_row_numbers(frame)


def _read_signature(path: Path) -> bytes:
    """Return the first four bytes of a regular file, and nothing for a pipe."""
    if not path.is_file():
        return b""
    with translate_os_errors(path), path.open("rb") as file:
        return file.read(4)
