"""Several sources as one corpus, and access to the audio behind a feature table."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cryctl.errors import DataError, format_list
from cryctl.features.extraction import Extraction
from cryctl.features.loading import load_features
from cryctl.features.source import Source
from cryctl.plugin.contracts import Indices
from cryctl.tables.columns import check_spellings
from cryctl.training.identity import (
    identify_clips,
)
from cryctl.training.partitions import resolve_partitions
from cryctl.workers import Workers

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceGroup:
    """The DATA arguments of one run, as one table of clips."""

    sources: Sequence[Source]

    @cached_property
    def clips(self) -> pl.DataFrame:
        """The clips of all sources, in order."""
        if len(self.sources) == 1:
            return self.sources[0].clips
        return pl.concat((source.clips for source in self.sources), how="diagonal_relaxed")

    @property
    def name(self) -> str:
        return " + ".join(source.name for source in self.sources)

    @property
    def first(self) -> Source:
        """The source whose streams, window and channel stand for the group."""
        return self.sources[0]

    def identify_clips(self) -> pl.DataFrame:
        """Return the identity table of ``clips``, with its partitions resolved."""
        identities = (
            identify_clips(source.clips, f"DATA {number}, " * (len(self.sources) > 1))
            for number, source in enumerate(self.sources, 1)
        )
        identity = pl.concat(identities).with_columns(row=pl.int_range(pl.len()))
        return resolve_partitions(identity, self.name)

    def check_consistent(self) -> None:
        """Refuse sources that cannot form one training set."""
        if len(self.sources) == 1:
            return
        check_spellings(self.clips, self.name)
        for option in ("window", "background", "channel"):
            values = dict.fromkeys(getattr(source, option) for source in self.sources)
            if len(values) > 1:
                raise DataError(
                    f"{self.name}: --{option} is {format_list(values)} in these tables; expected "
                    "one value. Extract them with the same options."
                )

    def list_input_paths(self) -> list[Path]:
        return [path for source in self.sources for path in source.list_input_paths()]


def check_has_audio(source: Source, extraction: Extraction, option: str) -> None:
    """Refuse a table whose streams cannot be extracted again from perturbed audio."""
    if extraction.foreign:
        raise DataError(
            f"{option} perturbs the audio, but cryctl cannot compute the columns "
            f"{format_list(extraction.foreign[0].columns)}, which are from another tool."
        )
    if source.metadata is not None and not _find_existing_audio(source).any():
        raise DataError(f"{option} perturbs the audio, but no audio file of {source.name} exists.")


def fill_acoustic_fingerprints(
    source: Source, rows: Indices, metadata: pl.DataFrame, workers: Workers
) -> pl.DataFrame:
    """Return the ``metadata`` of ``rows``, with the fingerprints that a feature table lacks."""
    fingerprints = metadata["acoustic_fingerprint"]
    if source.metadata is None or not fingerprints.has_nulls():
        return metadata
    missing_rows = rows[fingerprints.is_null().to_numpy() & _find_existing_audio(source)[rows]]
    if not len(missing_rows):
        return metadata
    _log.info("%s has no acoustic fingerprints; computing them from the audio.", source.name)
    audio = replace(source, table=None, metadata=None, skip_bad=True)
    with suppress(DataError):  # no file is readable, and the table does not need them
        decoded = load_features(audio, Extraction((), ()), workers, rows=missing_rows.tolist())
        by_row = dict(zip(decoded.rows, decoded.metadata["acoustic_fingerprint"], strict=True))
        values = [by_row.get(row, stored) for row, stored in zip(rows, fingerprints, strict=True)]
        fingerprints = pl.Series(fingerprints.name, values, pl.Binary)
    return metadata.with_columns(fingerprints)


def _find_existing_audio(source: Source) -> NDArray[np.bool_]:
    paths = source.clips["path"] if "path" in source.clips else [None] * source.clips.height
    existing = {path for path in set(paths) if path and Path(path).is_file()}
    return np.array([path in existing for path in paths])
