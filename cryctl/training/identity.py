"""The identity table: what folds and leak checks need to know about each clip.

``identify_clips`` builds it once from the manifest, and ``add_fingerprints`` completes it after
the audio is read. Its ``row`` column is the clip's index in the manifest.
"""

import numpy as np
import polars as pl

from cryctl.features.fingerprint import RECORDING, SOUND
from cryctl.plugin.contracts import Indices
from cryctl.tables.headers import ROW_NUMBER

_MANIFEST_COLUMNS = ("label", "speaker", "fold", "partition")


def identify_clips(clips: pl.DataFrame, row_prefix: str = "") -> pl.DataFrame:
    """Return ``row``, ``name``, ``label``, ``speaker``, ``fold`` and ``partition`` for each clip.

    The name is the clip's path, or else its row number after ``row_prefix``. Until
    ``add_fingerprints``, ``recording`` is the name and ``sound`` is null.
    """
    row = pl.int_range(pl.len())
    row_number = pl.col(ROW_NUMBER).fill_null(row + 1) if ROW_NUMBER in clips else row + 1
    row_name = pl.lit(f"{row_prefix}row ") + row_number.cast(pl.String)
    name = pl.coalesce("path", row_name) if "path" in clips else row_name
    manifest_columns = {
        column: pl.col(column).cast(pl.String) if column in clips else pl.lit(None, pl.String)
        for column in _MANIFEST_COLUMNS
    }
    return clips.select(
        row=row, name=name, **manifest_columns, recording=name, sound=pl.lit(None, pl.String)
    )


def add_fingerprints(identity: pl.DataFrame, metadata: pl.DataFrame) -> pl.DataFrame:
    """Add ``recording``, ``sound``, ``acoustic_fingerprint`` and ``duration`` from ``metadata``."""
    columns = metadata.select("acoustic_fingerprint", "duration", recording=RECORDING, sound=SOUND)
    # Silent files can be byte-identical without being the same recording.
    is_silent = pl.col("sound").is_null().all().over("recording")
    return identity.with_columns(columns).with_columns(
        recording=pl.when(is_silent).then("name").otherwise("recording")
    )


def encode_categories(values: pl.Series) -> Indices:
    """Map the distinct values to 0, 1, … in sorted order."""
    return np.asarray(values.rank("dense").to_numpy(), dtype=np.intp) - 1


def encode_speakers(identity: pl.DataFrame, fallback_column: str = "recording") -> Indices:
    """Return each clip's speaker code, using ``fallback_column`` where the speaker is unknown."""
    speakers = identity.select(pl.coalesce("speaker", "\0" + pl.col(fallback_column)))
    return encode_categories(speakers.to_series())
