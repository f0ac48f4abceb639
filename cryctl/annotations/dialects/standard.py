"""The standard columns and their documented aliases, which apply to a table of any dialect."""

from cryctl.annotations.dialects.mapping import Header, find_key

_PATH_KEYS = ("path", "file_path", "filepath", "file", "file_name", "filename")
# Only as pairs, because "start_time" alone may be a time of day, and "offset" alone is a start.
_TIME_KEY_PAIRS = (
    ("start", "end"),
    ("start_time", "end_time"),
    ("onset", "offset"),
    ("start", "stop"),
    ("begin", "end"),
    ("begin_time", "end_time"),
)


def map_standard_columns(header: Header) -> dict[str, str | None]:
    """Return the key of the column that has each role."""
    names = ("start", "end", "label", "speaker", "fold", "partition")
    roles = {role: find_key(header, role) for role in names}
    roles["path"] = find_key(header, *_PATH_KEYS)
    roles["predicted"] = find_key(header, "predicted", "prediction", "y_pred")
    for start, end in _TIME_KEY_PAIRS:
        if start in header and end in header and {"start", "end"} & header.keys() <= {start, end}:
            return roles | {"start": start, "end": end}
    return roles
