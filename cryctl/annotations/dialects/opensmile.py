"""The feature files of openSMILE's ARFF and CSV sinks.

The first column, ``name``, is the instance name, which the CSV sink encloses in apostrophes. The
ARFF sink's default target attribute is ``class``.
"""

from pathlib import Path

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header, find_key
from cryctl.annotations.dialects.standard import map_standard_columns
from cryctl.audio.formats import has_audio_suffix


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    roles = map_standard_columns(header)
    if next(iter(header), None) != "name" or roles["path"] or roles["start"]:
        return None
    if table[header["name"]].dtype != pl.String or find_key(header, "onset", "offset"):
        return None
    names = table[header["name"]].str.strip_chars("'").unique()
    are_files = all(name and has_audio_suffix(Path(name)) for name in names)
    return ColumnMapping(
        "opensmile",
        {"path": "name" if are_files else None, "label": find_key(header, "label", "class")},
        postprocess=_unquote_paths,
    )


def _unquote_paths(table: pl.DataFrame, header: Header, source: object) -> pl.DataFrame:
    if table.schema.get("path") != pl.String:
        return table
    return table.with_columns(pl.col("path").str.replace(r"^'(.*)'$", "$1"))
