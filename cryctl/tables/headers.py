"""Standard column names, and normalisation of header spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from cryctl.errors import DataError

ROW_NUMBER = "_row"
"""The column with each row's 1-based number in the user's file. It is never written."""

_STANDARD_COLUMNS = (
    "path", "start", "end", "label", "speaker", "fold", "partition", "recorded_at", "predicted",
    "plugin", "score",
)  # fmt: skip
_TIME_KEYS = {
    "start", "end", "start_time", "end_time", "onset", "offset", "stop", "begin", "begin_time",
    "duration", "file_offset",
}  # fmt: skip
_HEADER_KEYS = {
    *_STANDARD_COLUMNS, *_TIME_KEYS, "file", "file_name", "file_path", "filename", "filepath",
    "segment_onset", "segment_offset", "recording_filename", "event_label",
}  # fmt: skip


def make_column_key(name: str) -> str:
    """Return ``name`` in snake case, without the unit if it is a time in seconds."""
    key = re.sub(r"[\s_.\-()\[\]]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")
    without_unit = re.sub(r"_(s|sec|secs|seconds)$", "", key)
    return without_unit if without_unit in _TIME_KEYS else key


def count_known_columns(cells: Sequence[str]) -> int:
    """Count the cells that are known column names, to tell a header row from a title."""
    return sum(make_column_key(cell) in _HEADER_KEYS for cell in cells if cell[:1].isalpha())


def standardise_names(names: Sequence[str], source: object) -> list[str]:
    """Normalise the case and spacing of standard columns, and number duplicate names."""
    standard_names = list(map(_standardise_name, names))
    duplicates = [name for name, count in Counter(standard_names).items() if count > 1]
    for name in duplicates:
        if name in _STANDARD_COLUMNS or name.startswith("p_"):
            raise DataError(f"{source}: has more than one '{name}' column. Remove or rename one.")
    return _number_duplicates(standard_names) if duplicates else standard_names


def _standardise_name(name: str) -> str:
    if name.startswith("P_"):
        return "p" + name[1:]
    key = make_column_key(name)
    return key if key in _STANDARD_COLUMNS else name


def _number_duplicates(names: list[str]) -> list[str]:
    used_names, counts, unique_names = set(names), Counter[str](), []
    for name in names:
        unique_name = name
        counts[name] += 1
        while counts[name] > 1 and (unique_name := f"{name}_{counts[name]}") in used_names:
            counts[name] += 1
        used_names.add(unique_name)
        unique_names.append(unique_name)
    return unique_names
