"""Type conversion and validation of the standard columns."""

import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from cryctl.errors import DataError
from cryctl.tables.cells import format_row_location, parse_times
from cryctl.tables.paths import resolve_path

MISSING_LABEL = "?"
"""The label of test clips in ComParE and ARFF. It is read as null."""

_TEXT_COLUMNS = ("label", "speaker", "fold", "partition")
_INVISIBLE_CHARACTERS = re.compile(r"[\s\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_FOOTER = re.compile(r"((grand |sub)?totals?|sum|mean|average):?|```", re.IGNORECASE)
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def cast_standard_columns(frame: pl.DataFrame, directory: Path, source: object) -> pl.DataFrame:
    """Resolve ``path`` from ``directory``, parse the times, and cast the name columns to text."""
    names = set(frame.columns)
    columns = [parse_times(frame, name, source) for name in ("start", "end") if name in names]
    columns += [cast_to_text(frame[name], source) for name in _TEXT_COLUMNS if name in names]
    if "path" in names:
        columns.append(_resolve_paths(frame, directory, source))
    frame = frame.with_columns(columns)
    if "label" in names:
        return frame.with_columns(pl.col("label").replace(MISSING_LABEL, None))
    return frame


def cast_to_text(cells: pl.Series, source: object) -> pl.Series:
    """Return ``cells`` as trimmed NFC text, with empty cells as null."""
    if cells.dtype.is_nested():
        raise DataError(f"{source}: column '{cells.name}' is {cells.dtype}; expected scalars.")
    if cells.dtype.is_float():
        # pandas converts an integer column to float when a value is missing.
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    # macOS stores directory names in NFD, while typed text is NFC.
    return _cast_to_string(cells).str.strip_chars().str.normalize("NFC").replace("", None)


def check_spellings(
    frame: pl.DataFrame, source: object, columns: Sequence[str] = ("label", "speaker", "fold")
) -> None:
    """Reject two values of a column that may be spellings of one name."""
    for column in columns:
        if column not in frame.columns:
            continue
        is_identifier = column in ("speaker", "fold")
        normalise = normalise_identifier if is_identifier else normalise_spelling
        first_spellings: dict[str, str] = {}
        for name in frame[column].drop_nulls().unique(maintain_order=True):
            first = first_spellings.setdefault(normalise(name), name)
            if first != name:
                index = (frame[column] == name).arg_true()[0]
                raise DataError(
                    f"{format_row_location(frame, index, source)}: the {column}s '{first}' and "
                    f"'{name}' differ only in case, spacing"
                    f"{', leading zeros' if is_identifier else ''} or punctuation. Use one "
                    "spelling if they are the same, and distinct names if they are not."
                )


def normalise_spelling(name: str) -> str:
    """Remove case, whitespace, a final full stop, and the ``.0`` that spreadsheets append."""
    folded = _INVISIBLE_CHARACTERS.sub("", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<=[^\W\d])\.$|(?<=\d)\.0$", "", folded)


def normalise_identifier(name: str) -> str:
    """Normalise like ``normalise_spelling``, and also remove leading zeros and separators.

    A separator between two digits is kept, because ``1_11`` and ``11_1`` are different names.
    """
    unpadded = re.sub(r"(?<!\d)0+(?=\d)", "", normalise_spelling(name))
    return re.sub(r"(?<!\d)_|_(?!\d)", "", re.sub(r"[-_.:/#–]+", "_", unpadded))


def strip_leading_zeros(name: str) -> str:
    """Return a decimal integer without leading zeros, and any other ``name`` unchanged."""
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _cast_to_string(cells: pl.Series) -> pl.Series:
    with suppress(pl.exceptions.PolarsError):
        if cells.dtype != pl.Object:
            return cells.cast(pl.String)
    return pl.Series(cells.name, [None if c is None else str(c) for c in cells], pl.String)


def _resolve_paths(frame: pl.DataFrame, directory: Path, source: object) -> pl.Series:
    # The operating system resolves ".." after symbolic links.
    base_directory = os.path.realpath(directory)
    cells = _cast_to_string(frame["path"]).to_list()
    paths: dict[str, str] = {}
    for index, cell in enumerate(cells):
        if cell in paths:
            continue
        if not cell or "\0" in cell:
            location = format_row_location(frame, index, source)
            raise DataError(f"{location}: has no path. Fill it in, or remove the row.")
        if _URL.match(cell):
            location = format_row_location(frame, index, source)
            raise DataError(
                f"{location}: path '{cell}' is a URL, and cryctl reads only local files. "
                "Download it, and use the local path."
            )
        paths[cell] = resolve_path(cell, base_directory)
        if _FOOTER.fullmatch(cell) and not os.path.lexists(paths[cell]):
            location = format_row_location(frame, index, source)
            raise DataError(f"{location}: '{cell}' is a footer; expected a path. Remove the row.")
    return pl.Series("path", [paths[cell] for cell in cells], pl.String)
