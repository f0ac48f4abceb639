"""The event lists and scene lists of the DCASE challenges, as ``sed_eval`` documents them."""

import re
from pathlib import Path

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header, find_key
from cryctl.audio.formats import has_audio_suffix

# The columns of a list without a header, by their count.
_POSITIONAL_COLUMNS = {
    4: ("filename", "onset", "offset", "event_label"),
    5: ("filename", "scene_label", "onset", "offset", "event_label"),
}


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    if "event_label" not in header and not {"filename", "scene_label"} <= header.keys():
        return None
    roles = {"label": find_key(header, "label", "event_label", "scene_label")}
    if {"event_onset", "event_offset"} <= header.keys():
        roles |= {"start": "event_onset", "end": "event_offset"}
    return ColumnMapping("dcase", roles)


def get_positional_columns(first_row: list[str]) -> tuple[str, ...] | None:
    """Return the column names if ``first_row`` is an event instead of a header."""
    names = _POSITIONAL_COLUMNS.get(len(first_row))
    if not names or not has_audio_suffix(Path(first_row[0])):
        return None
    return names if all(re.fullmatch(r"\d+([.,]\d*)?", c) for c in first_row[-3:-1]) else None
