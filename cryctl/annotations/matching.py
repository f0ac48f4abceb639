"""Matches the recordings that two tables refer to."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from cryctl.annotations.rttm import format_field
from cryctl.audio.formats import has_audio_suffix
from cryctl.errors import DataError, format_list

UNNAMED = "-"
"""The file name of standard input, and of the recording of a data frame without paths."""


def match_recordings(paths: Collection[str], references: Collection[str]) -> dict[str, str]:
    """Map each of ``paths`` that has a counterpart in ``references`` to it.

    Paths to one file match. So do equal names if one file is missing, as after a move, or if the
    files are copies. Repeated names are told apart by their parent directories.
    """
    by_real_path = {os.path.realpath(path): path for path in references}
    real_paths = ((path, os.path.realpath(path)) for path in paths)
    matches = {path: by_real_path[real] for path, real in real_paths if real in by_real_path}
    unmatched = _group_by_tail(set(references) - set(matches.values()), 1)
    for name, group in _group_by_tail(set(paths) - set(matches), 1).items():
        if name in unmatched:
            matches |= _match_same_name(group, unmatched[name])
    return matches


def is_placeholder(path: str) -> bool:
    """Return whether ``path`` stands for standard input, or for audio that was not found."""
    return not (has_audio_suffix(Path(path)) or os.path.exists(path))  # noqa: PTH110


def _match_same_name(paths: list[str], references: list[str]) -> dict[str, str]:
    matches: dict[str, str] = {}
    for depth in range(1, max(len(Path(path).parts) for path in paths) + 1):
        candidates = _group_by_tail(references, depth)
        for tail, group in _group_by_tail(paths, depth).items():
            if len(group) == len(candidates.get(tail, ())) == 1:
                matches[group[0]] = candidates[tail][0]
    if not matches and not all(map(os.path.exists, [*paths, *references])):
        raise DataError(
            f"Cannot match {format_list(paths)} to one of {format_list(references)}, which have "
            "the same name. Keep each annotation beside its audio, or mirror its directories."
        )
    return {path: other for path, other in matches.items() if _may_be_same(Path(path), Path(other))}


def _may_be_same(path: Path, other: Path) -> bool:
    if not (path.is_file() and other.is_file()):
        return True
    # Files that differ only in their suffix are encodings of one recording.
    return path.parent == other.parent or filecmp.cmp(path, other, shallow=False)


def _group_by_tail(paths: Iterable[str], depth: int) -> dict[tuple[str, ...], list[str]]:
    """Group ``paths`` by their last ``depth`` components, without the audio suffix."""
    groups = defaultdict(list)
    for text in sorted(paths):
        path = Path(text)
        name = format_field(path.name if is_placeholder(text) else path.stem)
        groups[(*path.parent.parts, name)[-depth:]].append(text)
    return groups
