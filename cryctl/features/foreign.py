"""Features that another tool computed, stored as one numeric column each."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl

from cryctl.errors import DataError, format_list
from cryctl.features.batch import MetadataRow, build_metadata
from cryctl.features.hashing import hash_bytes
from cryctl.plugin.contracts import Floats
from cryctl.tables.cells import parse_numbers

_MAX_MAGNITUDE = 1e37  # The difference of two such values still fits a float32.


def read_numeric_columns(clips: pl.DataFrame, columns: Sequence[str], source_name: str) -> Floats:
    """Return ``columns`` as a matrix, rejecting absent columns and invalid numbers."""
    available = set(clips.columns)
    if absent := [column for column in columns if column not in available]:
        raise DataError(
            f"{source_name} lacks the columns {format_list(absent)}. They came from another "
            "tool, so cryctl cannot compute them from audio."
        )
    values = parse_numbers(clips, columns, source_name)
    if too_large := list(compress(columns, abs(values).max(0) > _MAX_MAGNITUDE)):
        raise DataError(
            f"{source_name}: {format_list(too_large)} holds numbers beyond {_MAX_MAGNITUDE:g}. "
            "Rescale the column, or leave it out."
        )
    return values.astype(np.float32)


def build_foreign_metadata(clips: pl.DataFrame, values: Floats) -> pl.DataFrame:
    """Fingerprint clips that have no audio by their feature ``values`` and their path."""
    nulls = pl.Series([None] * clips.height)
    paths, speakers = (clips.get_column(name, default=nulls) for name in ("path", "speaker"))
    rows: list[MetadataRow] = []
    for path, speaker, row in zip(paths, speakers, values, strict=True):
        salt = "" if _is_distinctive(row) else f"{speaker}"
        sound_hash = hash_bytes(salt.encode() + row.tobytes())
        recording_hash = hash_bytes(path.encode()) if path else sound_hash
        rows.append((None, f"{recording_hash}-{sound_hash}", None))
    return build_metadata(rows)


def _is_distinctive(row: Floats) -> bool:
    """Return whether two speakers could not share ``row`` by chance, as with a few round values."""
    values = np.unique(row)
    return len(values) >= 12 or int((~np.isclose(values, values.round(2), 1e-6)).sum()) >= 3
