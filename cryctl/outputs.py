"""Output files: validated before the work, written atomically, and backed up if they were edited.

Each output is tagged with a digest of its content, in an extended attribute or, on file systems
and platforms without them, in the hidden directory ``.cryctl`` beside it. A file whose tag is
absent or does not match may hold a person's work, so it gets a numbered backup when it is replaced.
"""

import filecmp
import hashlib
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from cryctl.errors import CryctlError, UsageError

_TAG_ATTRIBUTE = "user.cryctl.output"
_TAG_DIRECTORY = ".cryctl"
# Hashing a feature table would add 5 % to the time of `extract`.
_MAX_HASHED_BYTES = 8 << 20

_log = logging.getLogger(__name__)

type _FileId = tuple[int, int]


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Reject an output that is unwritable or is one of ``inputs``, and create its directory."""
    check_outputs([path], inputs)


def check_outputs(paths: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Apply ``check_output`` to each path, and reject two paths that resolve to one file."""
    get_inputs_by_id = cache(lambda: _index_by_file_id(inputs))
    paths_by_target: dict[Path, Path] = {}
    writable_directories: set[Path] = set()
    for path in paths:
        try:
            # Not exists(), which also hides a name that is too long.
            with suppress(FileNotFoundError):
                _check_replaceable(path, path.stat(), get_inputs_by_id())
            if _is_device(path):
                continue
            if (target := _resolve_symlinks(path)) in paths_by_target:
                raise UsageError(
                    f"The outputs {paths_by_target[target]} and {path} are the same file; "
                    "expected a different file for each."
                )
            paths_by_target[target] = path
            if target.parent not in writable_directories:
                _create_temporary_file(target).unlink()
                writable_directories.add(target.parent)
        except OSError as error:
            raise _make_write_error(path, error) from error


@contextmanager
def write_atomically(path: Path, *, user_data: bool = False) -> Iterator[Path]:
    """Yield an empty file with the same suffix, which replaces ``path`` if the block succeeds.

    An existing file is first renamed to ``NAME.~N~``, unless it is cryctl's unedited output or has
    the new content already.

    ``user_data`` is for saving a person's input, such as review labels, into a file whose content
    the caller has read and preserved. No backup is made, and the result is not tagged, so any other
    writer backs it up.
    """
    temporary = None
    try:
        if _is_device(path):
            yield path
            return
        target = _resolve_symlinks(path)
        temporary = _create_temporary_file(target, path.suffix)
        # A private file stays private. FAT and some network file systems have no modes.
        with suppress(OSError):
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file)
        if not user_data and _needs_backup(target, temporary):
            backup = _find_backup_path(target)
            target.rename(backup)
            _log.warning("%s may have been edited, so it is backed up as %s.", path, backup.name)
        temporary.replace(target)
        temporary = None
        if not user_data:
            tag_output(target)
    except OSError as error:
        raise _make_write_error(path, error) from error
    finally:
        if temporary:
            with suppress(OSError):
                temporary.unlink()


def tag_output(path: Path, command: str = "") -> None:
    """Record that the current content of ``path`` is cryctl's output, written by ``command``."""
    target = _resolve_symlinks(path)
    # Without a tag, the only consequence is a backup.
    with suppress(OSError):
        if target.is_file():
            _write_tag(target, f"{_compute_digest(target)} {command}".encode())


def is_unedited_output(path: Path, command: str | None = None) -> bool:
    """Return whether cryctl wrote ``path`` (in ``command``, if given) and it is unchanged since.

    A copy that has lost its tag, or an output of cryctl 0.1.0, counts as edited.
    """
    target = _resolve_symlinks(path)
    try:
        digest, _, writer = _read_tag(target).decode(errors="replace").partition(" ")
        return command in (None, writer) and digest == _compute_digest(target)
    except OSError:
        return False


def _compute_digest(path: Path) -> str:
    status = path.stat()
    if status.st_size > _MAX_HASHED_BYTES:
        return f"{status.st_size}:{status.st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _write_tag(path: Path, tag: bytes) -> None:
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _TAG_ATTRIBUTE, tag)
            return
    (path.parent / _TAG_DIRECTORY).mkdir(exist_ok=True)
    (path.parent / _TAG_DIRECTORY / path.name).write_bytes(tag)


def _read_tag(path: Path) -> bytes:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(path, _TAG_ATTRIBUTE)
    return (path.parent / _TAG_DIRECTORY / path.name).read_bytes()


def _needs_backup(target: Path, replacement: Path) -> bool:
    return (
        target.exists()
        and not is_unedited_output(target)
        and not filecmp.cmp(target, replacement, shallow=False)
    )


def _find_backup_path(target: Path) -> Path:
    """Return the first unused name in GNU's numbered style, which no reader takes for input."""
    candidates = (target.with_name(f"{target.name}.~{number}~") for number in count(1))
    return next(path for path in candidates if not os.path.lexists(path))


def _index_by_file_id(paths: Iterable[Path]) -> dict[_FileId, Path]:
    paths_by_id = {}
    for path in paths:
        with suppress(OSError, ValueError):
            status = Path(path).stat()
            paths_by_id[status.st_dev, status.st_ino] = path
    return paths_by_id


def _check_replaceable(path: Path, status: os.stat_result, inputs: dict[_FileId, Path]) -> None:
    if path.is_dir():
        raise UsageError(f"The output {path} is a directory; expected a file name.")
    if input_path := inputs.get((status.st_dev, status.st_ino)):
        raise UsageError(f"{path} would overwrite the input {input_path}. Choose another output.")
    if not os.access(path, os.W_OK):
        raise CryctlError(f"Cannot write {path}: it is read-only. Choose another output.")


def _is_device(path: Path) -> bool:
    """Return whether ``path`` is a FIFO or a character device, which must not be replaced."""
    return path.is_char_device() or path.is_fifo()


def _resolve_symlinks(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _create_temporary_file(target: Path, suffix: str = "") -> Path:
    # Not tempfile, whose files ignore the umask: a shared directory would get private results.
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.stem[:40]}.{os.urandom(4).hex()}.part{suffix}")
    temporary.touch(exist_ok=False)
    return temporary


def _make_write_error(path: Path, error: OSError) -> CryctlError:
    cause = error.strerror or error
    if isinstance(error, FileExistsError | NotADirectoryError):
        parent = next((parent for parent in path.parents if parent.is_file()), path.parent)
        cause = f"{parent} is not a directory"
    return CryctlError(f"Cannot write {path}: {cause}.")
