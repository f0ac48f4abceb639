"""BirdNET-Analyzer's results: its CSV, R and Kaleidoscope tables, and its Raven table."""

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header, find_key
from cryctl.annotations.dialects.raven import convert_selections

STEM_SUFFIX_PATTERN = r"\.BirdNET\.(selection\.table|results(\.\w+)?)"

_NO_DETECTION = "nocall"


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    if not {"common_name", "confidence"} <= header.keys():
        return None
    roles = {"label": "common_name"}
    if key := find_key(header, "begin_path", "begin_file", "in_file"):
        roles["path"] = key
    if {"offset", "duration"} <= header.keys():
        roles |= {"start": "offset", "duration": "duration"}
    return ColumnMapping("birdnet", roles, postprocess=_convert_detections, has_labels=True)


def _convert_detections(table: pl.DataFrame, header: Header, source: object) -> pl.DataFrame:
    if "begin_time" in header:
        table = convert_selections(table, header, source)
    if "label" not in table.columns:
        return table
    # The Raven table of a recording without detections has one placeholder row.
    is_detection = pl.col("label").cast(pl.String).ne_missing(_NO_DETECTION)
    names = [name for name in ("start", "end", "label") if name in table.columns]
    return table.with_columns(pl.when(is_detection).then(name) for name in names)
