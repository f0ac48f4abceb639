"""Feature table I/O. A stream is a column of ``Array(Float32, n)``, or of a ``List`` of those."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from cryctl.errors import DataError
from cryctl.features.batch import ClipBatch
from cryctl.features.recipe import Recipe
from cryctl.outputs import write_atomically
from cryctl.plugin.contracts import Features, Floats, Stream
from cryctl.tables.parquet import translate_parquet_errors


def build_table_rows(
    manifest: pl.DataFrame, provenance: pl.Series, recipe: Recipe, batch: ClipBatch
) -> pl.DataFrame:
    """Return the rows of ``manifest`` that ``batch`` holds, with their features."""
    columns = [
        *batch.metadata["duration", "fingerprint"],
        *(_build_column(stream, batch.features) for stream in batch.features.streams),
        pl.Series("recipe", [recipe.to_json()] * len(batch.rows)),
        batch.metadata["acoustic_fingerprint"],
        provenance[batch.rows],
    ]
    renames = {column.name: f"manifest_{column.name}" for column in columns}
    return pl.DataFrame([*manifest[batch.rows].rename(renames, strict=False), *columns])


def write_feature_table(batches: Iterator[pl.DataFrame], output: Path) -> None:
    """Write batches of rows as one Parquet file, holding only a few at a time."""
    first = next(batches)
    rows = register_io_source(lambda *_: chain([first], batches), schema=first.schema)
    with write_atomically(output) as temporary, temporary.open("wb") as file:
        try:
            # Even LZ4 more than doubles the time of writing, and saves 4 % of the size.
            rows.sink_parquet(
                file,
                compression="uncompressed",
                statistics=False,
                row_group_size=max(8, first.height),
            )
        except pl.exceptions.PolarsError as error:  # How polars reports a full disk.
            raise OSError(str(error)) from error


def read_streams(rows: pl.LazyFrame, streams: Sequence[Stream], source_name: str) -> Features:
    """Read and validate the columns of ``streams``."""
    with translate_parquet_errors(source_name):
        # The cast also accepts the plain lists that a round trip through pandas leaves.
        table = rows.select(pl.col(s.name).cast(_get_dtype(s)) for s in streams).collect()
        return Features(
            tuple(streams),
            {s.name: _read_matrix(table[s.name], source_name) for s in streams if not s.hop},
            {s.name: _read_frames(table[s.name], source_name) for s in streams if s.hop},
        )


def _get_dtype(stream: Stream) -> pl.DataType:
    vector = pl.Array(pl.Float32, len(stream.columns))
    return pl.List(vector) if stream.hop else vector


def _build_column(stream: Stream, features: Features) -> pl.Series:
    if not stream.hop:
        return pl.Series(stream.name, features.vectors[stream.name])
    # Slices of one series: converting each clip by itself takes up to 25 times as long.
    clips = features.frames[stream.name]
    frames = pl.Series(np.concatenate(clips))
    bounds = pairwise(accumulate(map(len, clips), initial=0))
    return pl.Series(stream.name, [frames.slice(start, end - start) for start, end in bounds])


def _read_matrix(column: pl.Series, source_name: str) -> Floats:
    values = column.to_numpy()
    if column.has_nulls() or not np.isfinite(values).all():
        raise _make_missing_values_error(column, source_name)
    return values


def _read_frames(column: pl.Series, source_name: str) -> list[Floats]:
    lengths = column.list.len().fill_null(0).to_numpy()
    if not lengths.all():
        raise _make_missing_values_error(column, source_name)
    return np.split(_read_matrix(column.explode(), source_name), lengths.cumsum()[:-1])


def _make_missing_values_error(column: pl.Series, source_name: str) -> DataError:
    return DataError(
        f"{source_name}: the stream '{column.name}' has missing or infinite values; expected "
        "finite numbers. Run cryctl extract again."
    )
