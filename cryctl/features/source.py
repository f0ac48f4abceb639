"""Opens DATA as a table of clips, with whatever streams it already stores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cryctl.audio.channels import DefaultChannel
from cryctl.corpus.clips import read_manifest
from cryctl.corpus.directory import resolve_manifest
from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.errors import DataError, UsageError
from cryctl.features.batch import METADATA_SCHEMA
from cryctl.features.provenance import Listing
from cryctl.features.recipe import Recipe, drop_metadata_columns, read_recipes
from cryctl.features.staleness import check_table_is_current
from cryctl.plugin.contracts import RATE, Floats
from cryctl.tables.frames import DataFrameInput, convert_pandas
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.parquet import scan_parquet, translate_parquet_errors
from cryctl.tables.table_io import is_parquet

type Data = PathInput | DataFrameInput | NDArray[Any] | Sequence[NDArray[Any]]
"""An audio file, directory, manifest or feature table; or the samples of one or more clips."""

DEFAULT_TABLE = Path("features.parquet")


@dataclass(frozen=True)
class Source:
    """Opened DATA."""

    clips: pl.DataFrame
    """One row per clip, without the columns that ``extract`` adds."""
    name: str
    """For messages."""
    channel: int | None = None
    skip_bad: bool = False
    files: Sequence[Path] = ()
    """The manifests, tables or directories that were read."""
    table: pl.LazyFrame | None = None
    """All columns of a Parquet file or data frame, including its streams."""
    metadata: pl.DataFrame | None = None
    """For a feature table whose streams are usable, the columns of ``METADATA_SCHEMA``."""
    recipes: Sequence[Recipe] = field(default_factory=list)
    window: float | None = None
    background: str | None = None
    arrays: Sequence[Floats] | None = None
    """The samples of each row, if DATA is arrays."""
    listing: Listing | None = None
    """How to read ``clips`` again, if DATA is a path and not a feature table."""
    provenance: pl.Series | None = None
    """A feature table's column of that name."""

    def list_segments(self) -> list[tuple[str, float | None, float | None]]:
        """Return each clip's path, start and end."""
        if "path" not in self.clips.columns or self.clips["path"].has_nulls():
            raise DataError(
                f"{self.name} does not name the audio of every row in a 'path' column. Add it or, "
                "for features from another tool, name their columns with --features."
            )
        bounds = (pl.col(n) if n in self.clips else pl.lit(None).alias(n) for n in ("start", "end"))
        return self.clips.select("path", *bounds).rows()

    def get_array_schema(self) -> pl.Schema:
        """Return the types of the columns that hold arrays."""
        return self._array_schema

    def list_input_paths(self) -> list[Path]:
        """Return every file that the clips come from."""
        paths = set(self.clips["path"].drop_nulls()) if "path" in self.clips else set()
        return [*self.files, *map(Path, paths)]

    @cached_property
    def _array_schema(self) -> pl.Schema:
        with translate_parquet_errors(self.name):
            schema = pl.Schema() if self.table is None else self.table.collect_schema()
        return pl.Schema({name: dtype for name, dtype in schema.items() if dtype.is_nested()})


def open_source(data: Data | None, options: ReadOptions, *, allow_stale: bool = False) -> Source:
    """Read the clips of DATA, which defaults to ``features.parquet`` or else this directory.

    Unless ``allow_stale``, a feature table whose manifest or audio has changed is rejected.
    """
    if unknown_options := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{unknown_options.pop()}'")
    window, background = options.get("window"), options.get("background")
    if background is not None and window is None:
        raise UsageError("--background labels windows, so it needs --window SECONDS.")
    is_default = data is None
    data = convert_pandas(data)
    if data is None:
        data = DEFAULT_TABLE if DEFAULT_TABLE.exists() else Path()
    if not isinstance(data, str | PathLike | pl.DataFrame):
        return _open_arrays([data] if isinstance(data, np.ndarray) else data, options)
    file = None if isinstance(data, pl.DataFrame) else resolve_manifest(Path(data))
    if file and file.suffix.lower() == ".cry" and file.is_file():
        raise UsageError(
            f"{file} is a model, not DATA. Give it to --model or inspect, or export it to .onnx."
        )
    name = str(file or "The table")
    manifest = read_manifest(
        data if isinstance(data, pl.DataFrame) else Path(data),
        speaker=options.get("speaker"),
        label=options.get("label"),
        columns=options.get("columns"),
        coverage=options.get("coverage"),
        keep_empty=background is not None,
    )
    clips = manifest.clips.select(c for c, t in manifest.clips.schema.items() if not t.is_nested())
    if clips.is_empty():
        raise DataError(f"{name} holds no clips.")
    source = Source(
        clips,
        name,
        channel=options.get("channel"),
        skip_bad=options.get("skip_bad", False),
        files=[file] if file else [],
        table=data.lazy() if isinstance(data, pl.DataFrame) else _scan_if_parquet(file),
        recipes=read_recipes(clips, name),
    )
    if source.recipes:
        source = _open_feature_table(source)
        if not allow_stale:
            check_table_is_current(clips, file, is_default=is_default)
    elif file:
        source = replace(source, listing=Listing.from_options(file, options))
    if window is None or (window == source.window and background in (None, source.background)):
        return source
    if source.window is not None:
        raise DataError(
            f"{name} is already cut into windows of {source.window:g} s with other options. "
            "Start from the recordings."
        )
    from cryctl.corpus.windows import cut_windows

    return replace(
        source,
        clips=cut_windows(
            source.clips, window=window, background=background, coverage=manifest.coverage
        ),
        window=window,
        background=background,
        table=None,
        metadata=None,
        provenance=None,
    )


def _open_feature_table(source: Source) -> Source:
    """Separate a feature table's metadata, and adopt the options that it was extracted with."""
    recipe, channels = source.recipes[0], {recipe.channel for recipe in source.recipes}
    source = replace(
        source,
        clips=drop_metadata_columns(source.clips),
        metadata=_read_metadata(source.clips, source.name),
        provenance=source.clips.get_column("provenance", default=None),
        window=recipe.window,
        background=recipe.background,
    )
    if source.channel is None or (isinstance(source.channel, DefaultChannel) and any(channels)):
        return replace(source, channel=recipe.channel if len(channels) == 1 else None)
    if channels != {source.channel}:
        return replace(source, table=None, metadata=None)
    return source


def _scan_if_parquet(file: Path | None) -> pl.LazyFrame | None:
    if file is None or file.is_dir() or not is_parquet(file):
        return None
    return scan_parquet(file)


def _read_metadata(clips: pl.DataFrame, name: str) -> pl.DataFrame:
    # Format 1 has no acoustic fingerprints, and a text format cannot hold them.
    if clips.schema.get("acoustic_fingerprint") != pl.Binary:
        clips = clips.with_columns(acoustic_fingerprint=None)
    with translate_parquet_errors(name):
        metadata = clips.select(pl.col(c).cast(dtype) for c, dtype in METADATA_SCHEMA.items())
    durations = metadata["duration"].to_numpy()
    if metadata["fingerprint"].has_nulls() or not (np.isfinite(durations) & (durations >= 0)).all():
        raise DataError(f"{name}: a duration or fingerprint is missing. Run cryctl extract again.")
    return metadata


def _open_arrays(arrays: Sequence[NDArray[Any]], options: ReadOptions) -> Source:
    from cryctl.audio.samples import convert_array

    if options.get("window") is not None:
        raise UsageError("window applies to files, not arrays. Slice the arrays, or use detect.")
    is_sequence = isinstance(arrays, Sequence) and len(arrays) > 0
    if not is_sequence or not all(isinstance(samples, np.ndarray) for samples in arrays):
        raise UsageError(
            f"DATA is a {type(arrays).__name__}; expected a path, a DataFrame, a numpy array or a "
            "list of arrays. For several files, pass polars.DataFrame({'path': files})."
        )
    rate, channel = options.get("rate", RATE), options.get("channel")
    clips = pl.DataFrame({ROW_NUMBER: range(len(arrays))})
    samples = [convert_array(array, rate, channel=channel) for array in arrays]
    return Source(clips, "The arrays", channel, arrays=samples)
