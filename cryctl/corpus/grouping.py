"""Resolves the columns that ``--by`` names, and normalises their values."""

from collections.abc import Iterable, Sequence

import polars as pl

from cryctl.errors import make_unknown_name_error
from cryctl.tables.cells import parse_localised_floats
from cryctl.tables.columns import cast_to_text, check_spellings

IDENTIFIER_COLUMNS = ("label", "speaker", "fold", "partition", "path")
"""Columns whose values are names, even where they look like numbers."""
MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "NAN", "NAT", "NULL", "NONE", "?", "-", ".")
"""What R, pandas, SPSS, spreadsheets and people write for a missing number or date, in capitals."""


def resolve_grouping_columns(by: Iterable[str], columns: Sequence[str]) -> tuple[str, ...]:
    """Return the ``columns`` that ``by`` names, in any letter case or separated by commas."""
    by_folded_name = {column.casefold(): column for column in reversed(columns)}
    resolved = []
    for value in by:
        for name in [value] if value.strip().casefold() in by_folded_name else value.split(","):
            column = name if name in columns else by_folded_name.get(name.strip().casefold())
            if column is None:
                raise make_unknown_name_error("column", name, columns)
            resolved.append(column)
    return tuple(dict.fromkeys(resolved))


def parse_numeric_column(cells: pl.Series) -> pl.Series | None:
    """Return a column as floats, or ``None`` unless every filled cell is a finite number."""
    numbers, other_texts = split_numeric_cells(cells)
    return numbers if numbers.count() and other_texts.is_empty() else None


def split_numeric_cells(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return each cell's number or null, and the cells that are neither finite nor missing."""
    texts = cast_to_text(cells, "DATA")
    if cells.name not in IDENTIFIER_COLUMNS:
        texts = texts.set(texts.str.to_uppercase().is_in(MISSING_MARKERS).fill_null(False), None)
    numbers = parse_localised_floats(texts.str.normalize("NFKC")).alias(cells.name)
    return numbers, texts.filter(~numbers.is_finite().fill_null(False)).drop_nulls()


def encode_groups(table: pl.DataFrame, column: str, source: object) -> pl.Series:
    """Return a column as an Enum in display order, with null for empty cells.

    Numbers sort numerically, and equal ones take the same spelling. Texts that differ only in case
    or spacing are refused.
    """
    cells = table[column]
    texts = cells if column == "path" else cast_to_text(cells, source)
    numbers = parse_numeric_column(cells)
    if numbers is None and column != "path" and cells.dtype == pl.String:
        check_spellings(table.with_columns(texts), source, [column])
    if numbers is not None and column not in IDENTIFIER_COLUMNS:
        spelling = pl.when(pl.col("number").is_not_null()).then(pl.first("text").over("number"))
        texts = pl.DataFrame({"text": texts, "number": numbers}).select(spelling).to_series()
    return encode_ordered(texts.alias(column), texts if numbers is None else numbers)


def encode_ordered(names: pl.Series, sort_keys: pl.Series) -> pl.Series:
    """Return ``names`` as an Enum whose categories follow ``sort_keys``."""
    order = pl.DataFrame({"key": sort_keys, "name": names}).sort("key", "name")["name"]
    return names.cast(pl.Enum(order.drop_nulls().unique(maintain_order=True)))
