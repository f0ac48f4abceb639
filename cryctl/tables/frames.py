"""Converts pandas data frames to polars at the entry points of the Python API."""

import sys
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, overload

import polars as pl

from cryctl.errors import DataError, require_extra

if TYPE_CHECKING:
    import pandas as pd

type DataFrameInput = pl.DataFrame | pd.DataFrame
"""A polars or pandas data frame."""


@overload
def convert_pandas(data: DataFrameInput) -> pl.DataFrame: ...
@overload
def convert_pandas[T](data: T) -> T: ...
def convert_pandas(data: Any) -> Any:
    """Return a pandas data frame as a polars one, and any other value unchanged.

    Named index levels become columns, because audformat and openSMILE keep ``file``, ``start``
    and ``end`` in the index. An unnamed index is dropped.
    """
    # A pandas frame cannot exist before pandas is imported, and the import takes 0.3 s.
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.DataFrame):
        return data
    levels = [name for name in data.index.names if name is not None and name not in data.columns]
    with require_extra("pandas", "Reading a pandas DataFrame"):
        try:
            frame = data.reset_index(levels) if levels else data.copy(deep=False)
            for name in frame.columns[frame.dtypes == "object"]:
                frame[name] = frame[name].map(_convert_path)  # Arrow has no path type.
            return pl.from_pandas(frame)
        except (TypeError, ValueError) as error:
            raise DataError(f"Cannot convert the pandas DataFrame to polars: {error}") from error


def _convert_path(value: object) -> object:
    return fspath(value) if isinstance(value, PathLike) else value
