"""Opens Parquet files, which are untrusted input."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from cryctl.errors import DataError

MAX_ROWS = 20_000_000


def scan_parquet(path: Path) -> pl.LazyFrame:
    """Open one local file. Collect the result inside ``translate_parquet_errors``."""
    table = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
    with translate_parquet_errors(path):
        row_count = table.select(pl.len()).collect().item()
    if row_count > MAX_ROWS:  # A file of a few kilobytes can declare any row count.
        raise DataError(f"{path}: has {row_count} rows, and the limit is {MAX_ROWS}. Split it.")
    return table


@contextmanager
def translate_parquet_errors(source: object) -> Iterator[None]:
    """Raise ``DataError`` for the errors and panics that a corrupt table causes in polars."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{source}: is damaged, or is not a table ({cause}). Copy or create it again."
        ) from error
