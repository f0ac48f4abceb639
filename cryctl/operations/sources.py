"""Opens the DATA arguments of ``train``, ``eval`` and ``predict``."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike, fspath
from typing import Any, cast

import numpy as np
import polars as pl

from cryctl.audio.failures import FailureReport
from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.errors import CryctlError, DataError, UsageError
from cryctl.features.source import Data, Source, open_source
from cryctl.model.trained import TrainedModel
from cryctl.tables.frames import DataFrameInput
from cryctl.tables.headers import ROW_NUMBER
from cryctl.training.partitions import find_partition_in_name
from cryctl.training.sources import SourceGroup

type DataArguments = Data | Sequence[PathInput | DataFrameInput]
"""One DATA, or a list of paths and tables."""


def open_sources(
    data: DataArguments | None, reading: ReadOptions, *, infer_partitions: bool = False
) -> SourceGroup:
    """Open each DATA. With ``infer_partitions``, a name like ``devel.csv`` is a partition."""
    if not isinstance(data, list | tuple) or all(isinstance(item, np.ndarray) for item in data):
        return SourceGroup([open_source(cast(Data | None, data), reading)])
    failures = FailureReport("inputs", len(data), reading.get("skip_bad", False))
    sources = []
    for item in data:
        try:
            source = open_source(item, reading)
        except DataError as error:
            failures.add_failure(error)
        else:
            sources.append(_add_partition(source, item) if infer_partitions else source)
    failures.report_failures()
    return SourceGroup(_merge_audio_files(sources))


def add_target(reading: ReadOptions, target: str | None) -> ReadOptions:
    """Return ``reading`` with the column ``target`` in the role of the label."""
    if target is None:
        return reading
    columns = dict(reading.get("columns") or {})
    if reading.get("label") is not None or columns.get("label") not in (None, target):
        raise UsageError(
            f"--target {target} cannot be used with --label or --column label=; expected one "
            "source of the labels."
        )
    return {**reading, "columns": columns | {"label": target}}


def get_target(reading: ReadOptions) -> str | None:
    """Return the column that ``reading`` takes the labels from, if it is not ``label``."""
    return (reading.get("columns") or {}).get("label") or None


def inherit_target(
    model: TrainedModel, data: DataArguments | None, reading: ReadOptions, **options: Any
) -> tuple[SourceGroup, ReadOptions]:
    """Open DATA with the model's ``--target``, if it has that column and ``reading`` names none."""
    target = model.provenance.request.target
    has_own_label = (reading.get("columns") or {}).get("label") is not None or reading.get("label")
    if not target or has_own_label:
        return open_sources(data, reading, **options), reading
    inherited = add_target(reading, target)
    try:
        return open_sources(data, inherited, **options), inherited
    except CryctlError:
        group = open_sources(data, reading, **options)
        if target in group.clips:  # the column is invalid rather than absent
            raise
        return group, reading


def _add_partition(source: Source, data: object) -> Source:
    if "partition" in source.clips or not isinstance(data, str | PathLike):
        return source
    partition = pl.lit(find_partition_in_name(fspath(data)), pl.String)
    return replace(source, clips=source.clips.with_columns(partition=partition))


def _merge_audio_files(sources: list[Source]) -> list[Source]:
    """Merge sources that only list audio files, so that they share workers and speakers."""
    # Tables and arrays hold more than their clips, and a manifest's errors are reported by row.
    if len(sources) == 1 or any(
        source.table is not None or source.clips[ROW_NUMBER].count() for source in sources
    ):
        return sources
    clips = pl.concat((source.clips.drop(ROW_NUMBER) for source in sources), how="diagonal_relaxed")
    files = [file for source in sources for file in source.files]
    return [replace(sources[0], clips=clips, name="The input", files=files)]
