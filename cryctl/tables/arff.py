"""Writes Weka's ARFF."""

from pathlib import Path

import polars as pl

from cryctl.outputs import write_atomically
from cryctl.tables.table_io import make_paths_relative

_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t", "%": "\\%"}
_ROWS_PER_WRITE = 2000


def write_arff(frame: pl.DataFrame, path: Path) -> None:
    """Write numbers as numeric attributes, ``label`` as the class, and the rest as strings."""
    frame = make_paths_relative(frame, path.parent)
    text_columns = [name for name, dtype in frame.schema.items() if not dtype.is_numeric()]
    frame = frame.with_columns(_quote_values(frame[name].cast(pl.String)) for name in text_columns)
    types = dict.fromkeys(frame.columns, "numeric") | dict.fromkeys(text_columns, "string")
    if "label" in text_columns and frame["label"].count():
        del types["label"]  # Weka uses the last attribute as the class.
        types["label"] = "{" + ",".join(frame["label"].drop_nulls().unique().sort()) + "}"
    names = _quote_values(pl.Series(list(types)))
    attributes = "".join(map("@attribute {} {}\n".format, names, types.values(), strict=True))
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        file.write(f"@relation cryctl\n\n{attributes}\n@data\n".encode())
        for rows in frame[list(types)].iter_slices(_ROWS_PER_WRITE):
            text = rows.write_csv(include_header=False, quote_style="never", null_value="?")
            file.write(text.encode())


def _quote_values(values: pl.Series) -> pl.Series:
    return ("'" + values.str.replace_many(_ESCAPES) + "'").alias(values.name)
