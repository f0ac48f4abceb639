"""The tables that cryctl writes. The manifest columns that they carry are not reinterpreted."""

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header

ORIGIN_COLUMNS = {"path": "source", "start": "source_start", "end": "source_end"}
"""The columns that record where an exported clip was cut from."""
REVIEW_COLUMNS = frozenset({"sample_stratum", "stratum_windows"})
"""The columns that identify a review, or a table derived from one."""

_UNLABELLED_IN_REVIEW = ("unsure", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    if {"recipe", "fingerprint"} <= header.keys():
        # The manifest's columns were mapped when the table was created.
        return ColumnMapping("features", {}, metadata_columns=header.keys())
    if {"path", *REVIEW_COLUMNS} <= header.keys():
        return ColumnMapping("review", {}, postprocess=_normalise_review_labels, has_labels=True)
    if {"path", "start", "end"} <= header.keys():
        return ColumnMapping("cryctl", {})
    if {"path", *ORIGIN_COLUMNS.values()} <= header.keys():
        return ColumnMapping("cryctl", {}, metadata_columns=header.keys())
    return None


def _normalise_review_labels(table: pl.DataFrame, header: Header, source: object) -> pl.DataFrame:
    """Convert labels to lower case, and make ``unsure`` and the missing-value markers null."""
    if "label" not in table.columns:
        return table
    label = pl.col("label").cast(pl.String).str.strip_chars().str.to_lowercase()
    return table.with_columns(pl.when(~label.is_in(_UNLABELLED_IN_REVIEW)).then(label))
