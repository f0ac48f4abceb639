"""Raven's selection tables.

``Begin Time (s)`` counts from the start of a sequence of files, and ``File Offset (s)`` from the
start of ``Begin File``. A selection has one row for each view, such as waveform and spectrogram.
"""

from pathlib import Path

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header, find_key, list_text_columns
from cryctl.annotations.segments import RecordingAnnotations, sanitise_label
from cryctl.errors import DataError
from cryctl.tables.cells import format_row_location, parse_times
from cryctl.tables.delimited import format_delimited

SUFFIX = ".selections.txt"
STEM_SUFFIX_PATTERN = r"(\.Table\.\d+)?\.selections"

_FILE_KEYS = ("begin_path", "begin_file")
_BUILT_IN_PREFIXES = ("view", "begin_", "end_")
_NYQUIST_HZ = 8000


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    has_times = {"begin_time", "end_time"} <= header.keys()
    if not has_times or not find_key(header, "selection", "view", *_FILE_KEYS):
        return None
    roles = {"start": "begin_time", "end": "end_time"}
    roles_if_present = {
        "path": find_key(header, *_FILE_KEYS),
        "label": find_key(header, "label", "annotation"),
    }
    return ColumnMapping(
        "raven",
        roles | {role: key for role, key in roles_if_present.items() if key},
        # The user names the annotation columns, which are the only other ones with text.
        label_candidates=[
            key
            for key in list_text_columns(header, table)
            if not key.startswith(_BUILT_IN_PREFIXES)
        ],
        postprocess=convert_selections,
    )


def convert_selections(table: pl.DataFrame, header: Header, source: object) -> pl.DataFrame:
    """Keep one row for each selection, and make its times relative to its own file."""
    if header.get("selection") in table.columns and header.get("view") in table.columns:
        identity = {header["selection"], "path", "start", "end", "label"} & set(table.columns)
        table = table.unique(list(identity), keep="first", maintain_order=True)
    if "path" not in table.columns:
        return table
    if end_key := find_key(header, "end_path", "end_file"):
        begin_name, end_name = (
            table[name].cast(pl.String).str.extract(r"([^/\\]*)$")
            for name in ("path", header[end_key])
        )
        for index in (begin_name != end_name).arg_true()[:1]:
            raise DataError(
                f"{format_row_location(table, index, source)}: the selection begins in "
                f"{begin_name[index]} and ends in {end_name[index]}; expected one file. Split it."
            )
    if header.get("file_offset") in table.columns:
        offset = parse_times(table, header["file_offset"], source).fill_null(table["start"])
        end = (offset + table["end"] - table["start"]).round(9)
        return table.with_columns(start=offset, end=end)
    if (file_count := table["path"].n_unique()) > 1:
        raise DataError(
            f"{source}: 'Begin Time (s)' counts across a sequence of {file_count} files. "
            "In Raven, add the measurement 'File Offset (s)', and save the table again."
        )
    return table


def format_annotations(recording: RecordingAnnotations, output: Path) -> str:
    """Return a selection table whose selections span the analysed band."""
    names = [
        "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)",
        "High Freq (Hz)", "Annotation",
    ]  # fmt: skip
    rows = [
        (number, "Spectrogram 1", 1, start, end, 0, _NYQUIST_HZ, sanitise_label(label) or None)
        for number, (start, end, label, *_) in enumerate(recording.segments, 1)
    ]
    return format_delimited(pl.DataFrame(rows, names, orient="row", infer_schema_length=None), "\t")
