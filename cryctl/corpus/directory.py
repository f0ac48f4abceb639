"""Lists the recordings and the manifest of a directory."""

import os
from collections.abc import Iterator
from pathlib import Path

from cryctl.annotations.sidecar import BACKUP_SUFFIXES
from cryctl.audio.formats import is_audio
from cryctl.corpus.challenge import list_label_files
from cryctl.errors import DataError, translate_os_errors

# In order of precedence. A format that cannot be read is listed, so that it is not ignored.
_MANIFEST_NAMES = tuple(
    f"manifest.{suffix}"
    for suffix in ("csv", "tsv", "xlsx", "xlsm", "parquet", "xls", "ods", "numbers")
)
_SYSTEM_DIRECTORIES = (
    "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "#recycle",
)  # fmt: skip


def list_manifests(directory: Path) -> list[Path]:
    """Return the manifests of ``directory`` in order of precedence."""
    names = [e.name for e in _list_entries(directory) if e.name.lower() in _MANIFEST_NAMES]
    names.sort(key=lambda name: (_MANIFEST_NAMES.index(name.lower()), name != name.lower()))
    return [directory / name for name in names]


def resolve_manifest(data: Path) -> Path:
    """Return the manifest of a directory that has one, and otherwise ``data``."""
    data = Path(data)
    if not os.path.isdir(data):  # noqa: PTH112 (Path.is_dir raises on invalid names)
        return data
    if manifests := list_manifests(data):
        return manifests[0]
    with translate_os_errors(data):
        label_files = list_label_files(data)
    return label_files[0] if len(label_files) == 1 else data


def list_audio_files(directory: Path) -> list[Path]:
    """Return the recordings under ``directory``, sorted."""
    return filter_audio_files(list_visible_files(directory))


def filter_audio_files(files: list[Path]) -> list[Path]:
    """Return the recordings among ``files``, without backups and partial downloads."""
    return [path for path in files if not path.name.endswith(BACKUP_SUFFIXES) and is_audio(path)]


def list_visible_files(directory: Path) -> list[Path]:
    """Return the files under ``directory`` that are not hidden, visiting each directory once."""
    return list(_walk_directory(Path(directory), Path(directory).resolve(), set()))


def _walk_directory(directory: Path, root: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(directory.resolve())
    for entry in _list_entries(directory):
        if entry.name.startswith((".", "~$")) or entry.name in _SYSTEM_DIRECTORIES:
            continue
        path = directory / entry.name
        # A broken link is listed as a file, so that reading it reports the error.
        if not (os.path.isdir(path) if entry.is_symlink() else entry.is_dir()):  # noqa: PTH112
            yield path
        elif not _should_skip_directory(path, root, visited):
            yield from _walk_directory(path, root, visited)


def _should_skip_directory(directory: Path, root: Path, visited: set[Path]) -> bool:
    """Return whether it was visited, or links to an ancestor or to a visible part of ``root``."""
    target = directory.resolve()
    is_ancestor = root.is_relative_to(target) or directory.parent.resolve().is_relative_to(target)
    if target in visited or is_ancestor:
        return True
    is_alias = directory.is_symlink() and target.is_relative_to(root)
    return is_alias and not any(part.startswith(".") for part in target.relative_to(root).parts)


def _list_entries(directory: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        raise DataError(f"{directory}: cannot be listed ({error.strerror}).") from error
