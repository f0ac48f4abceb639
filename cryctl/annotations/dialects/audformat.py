"""audformat's segmented tables: the index ``file``, ``start`` and ``end``, with timedeltas.

Every other column holds the labels of one scheme, under a name that the database chooses.
"""

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header, list_text_columns

_INDEX = {"path": "file", "start": "start", "end": "end"}


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    if "path" in header or not set(_INDEX.values()) <= header.keys():
        return None
    start = table["start"]
    if start.dtype != pl.Duration and not (
        start.dtype == pl.String and start.str.contains(" days").any()
    ):
        return None
    return ColumnMapping("audformat", _INDEX, label_candidates=list_text_columns(header, table))
