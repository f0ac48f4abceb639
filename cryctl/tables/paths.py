"""Resolves the paths in a table's cells, which may have been written on another system."""

import os
import re
import unicodedata
from pathlib import Path, PureWindowsPath

_WINDOWS_ABSOLUTE_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def resolve_path(cell: str, base_directory: str) -> str:
    """Return the absolute path for ``cell``, trying other separators and Unicode forms."""
    literal_path = _join_path(base_directory, cell)
    is_portable = cell.isascii() and "\\" not in cell and cell[0] != "~" and cell[1:3] != ":/"
    if is_portable or os.path.lexists(literal_path):
        return literal_path
    if _WINDOWS_ABSOLUTE_PATH.match(cell):
        # The table was moved with its recordings, so try each tail of the path below it.
        parts = PureWindowsPath(cell).parts
        candidates = ["/".join(parts[first:]) for first in range(1, len(parts))]
        default = literal_path
    else:
        candidates = [os.path.expanduser(cell.replace("\\", "/"))]  # noqa: PTH111
        default = _join_path(base_directory, candidates[0])
    for candidate in candidates:
        for form in ("NFC", "NFD"):
            path = _join_path(base_directory, unicodedata.normalize(form, candidate))
            if os.path.lexists(path):
                return path
    return default


def make_relative_path(path: str | Path, base_directory: str | Path) -> str:
    """Return ``path`` relative to ``base_directory``, or absolute if it is on another drive."""
    try:
        relative_path = os.path.relpath(path, base_directory)
    except ValueError:
        relative_path = os.fspath(path)
    return relative_path.replace(os.path.sep, "/")


def _join_path(base_directory: str, path: str) -> str:
    # Not pathlib, which is several times slower for each row.
    return os.path.normpath(os.path.join(base_directory, path))  # noqa: PTH118
