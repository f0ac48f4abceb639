"""``export`` of features: a table with one named column per feature."""

import logging
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.errors import UsageError, format_list
from cryctl.features.catalogue import StreamCatalogue
from cryctl.features.loading import load_features
from cryctl.features.source import Data, Source, open_source
from cryctl.features.wide_table import build_wide_table
from cryctl.operations.arguments import Names, deduplicate_names
from cryctl.outputs import check_output
from cryctl.plugin.configuration import Configuration
from cryctl.plugin.contracts import Stream
from cryctl.tables.arff import write_arff
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import TABLE_SUFFIXES, write_table
from cryctl.workers import Workers

_SUFFIXES = (*TABLE_SUFFIXES, ".arff")
_log = logging.getLogger(__name__)


def export(
    data: Data,
    output: PathInput | None = None,
    *,
    features: Names = (),
    jobs: int | None = None,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Return a table with one column per feature. A measure that could not be taken is null.

    Args:
        data: A feature table, or any other DATA to extract ``features`` from.
        output: A ``.csv``, ``.tsv``, ``.arff`` or ``.parquet`` file to write.
        features: The streams; by default the table's vector streams. Frame streams give one row
            per frame.
        jobs: The maximum number of threads; by default one per core.
    """
    source = open_source(data, reading)
    if output is not None:
        if Path(output).suffix.lower() not in _SUFFIXES:
            raise UsageError(
                f"{output}: the suffix selects the format; expected {format_list(_SUFFIXES)}. "
                "To export clips as WAV files, end a directory's name with '/'."
            )
        check_output(Path(output), source.list_input_paths())
    catalogue = StreamCatalogue(source, Configuration())
    streams = (
        catalogue.resolve_streams(deduplicate_names(features))
        if features
        else _resolve_vector_streams(source, catalogue)
    )
    table = source.clips.drop(ROW_NUMBER, strict=False)
    if streams:
        if len({stream.hop for stream in streams}) > 1:
            raise UsageError("Export vectors and frames, or frames of different rates, separately.")
        with Workers(jobs) as workers:
            extraction = catalogue.build_extraction(streams)
            batch = load_features(source, extraction, workers, acoustic_fingerprints=False)
        table = build_wide_table(table[batch.rows], batch.features)
    if output is not None:
        write = write_arff if Path(output).suffix.lower() == ".arff" else write_table
        write(table, Path(output))
        _log.info("Wrote %d rows of %d columns to %s.", *table.shape, output)
    return table


def _resolve_vector_streams(source: Source, catalogue: StreamCatalogue) -> list[Stream]:
    streams = catalogue.resolve_streams(
        name for name, dtype in source.get_array_schema().items() if _has_float_elements(dtype)
    )
    vectors = [stream for stream in streams if not stream.hop]
    if streams and not vectors:
        raise UsageError(
            f"{source.name} holds only frames. For one row a frame, name a stream with --features: "
            f"{format_list((stream.name for stream in streams), 10)}."
        )
    return vectors


def _has_float_elements(dtype: Any) -> bool:
    """Distinguish a stream from a user's own lists, such as tags."""
    is_nested = isinstance(dtype, pl.List | pl.Array)
    return _has_float_elements(dtype.inner) if is_nested else bool(dtype.is_float())
