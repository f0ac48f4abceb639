"""The interface between the table reader and the dialect modules.

A dialect module has a function ``map_columns(header, table)``, which returns ``None`` unless it
recognises the header. Columns are identified by their keys (see ``make_column_key``).
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import compress

import polars as pl

from cryctl.tables.cells import try_parse_times

ROLES = ("path", "start", "end", "duration", "label", "speaker", "fold", "partition", "predicted")

type Header = Mapping[str, str]
"""Maps each column's key to its name."""
type ColumnOverrides = Mapping[str, str | None]
"""``--column``. Maps a role to a column name, to ``""`` if no column has the role, or to ``None``
if the command does not use the role, which disables only the check for unmapped columns."""


@dataclass(frozen=True)
class ColumnMapping:
    """How to read a table of one dialect. It extends the mapping of the standard columns."""

    dialect: str
    roles: Mapping[str, str | None]
    """The key of the column that has each role, or ``None`` if no column has it."""
    millisecond_columns: Collection[str] = ()
    metadata_columns: Collection[str] = ()
    """Keys of columns that the dialect defines, and that are known to have no role."""
    label_candidates: Collection[str] = ()
    """Keys of columns that may be the label whatever their names are."""
    postprocess: Callable[[pl.DataFrame, Header, object], pl.DataFrame] | None = None
    """Runs after the columns are renamed and the times are parsed. It also gets the source name."""
    has_labels: bool = False
    """Whether a row without a label is a negative even if no row has a label."""


def list_text_columns(header: Header, table: pl.DataFrame) -> list[str]:
    """Return the keys of the columns whose first value is neither a number nor a time."""
    text = table.select(
        pl.col(pl.String, pl.Categorical, pl.Enum).drop_nulls().first().cast(pl.String)
    )
    _, is_text = try_parse_times(pl.Series(text.row(0) if text.width else (), dtype=pl.String))
    names = set(compress(text.columns, is_text))
    return [key for key, name in header.items() if name in names]


def find_key(header: Header, *keys: str) -> str | None:
    """Return the first of ``keys`` that is in ``header``."""
    return next((key for key in keys if key in header), None)
