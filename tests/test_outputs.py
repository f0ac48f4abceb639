import errno
import os
from pathlib import Path

import pytest

from cryctl import outputs
from cryctl.errors import CryctlError, UsageError
from cryctl.outputs import (
    check_output,
    check_outputs,
    is_unedited_output,
    tag_output,
    write_atomically,
)


@pytest.fixture
def existing_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


@pytest.fixture(params=["attribute", "directory"])
def output_path(request, tmp_path, monkeypatch):
    """A path on a file system with, or without, extended attributes."""

    def raise_unsupported(*arguments):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "directory":
        monkeypatch.setattr(os, "setxattr", raise_unsupported, raising=False)
    return tmp_path / "night.TextGrid"


def write_text(path, text, **options):
    with write_atomically(path, **options) as temporary:
        temporary.write_text(text)


def read_backups(path):
    return {backup.name: backup.read_text() for backup in path.parent.glob("*~")}


def test_check_output_creates_an_empty_directory(tmp_path):
    check_output(tmp_path / "a" / "b" / "out.csv")
    assert list((tmp_path / "a" / "b").iterdir()) == []


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
def test_link_to_an_input_is_rejected(existing_file, create_link):
    alias = existing_file.with_name("alias.csv")
    create_link(alias, existing_file)
    with pytest.raises(UsageError, match="overwrite the input"):
        check_output(alias, [existing_file.with_name("missing.wav"), existing_file])


def test_two_outputs_must_be_different_files(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    check_outputs([tmp_path / "a.csv", tmp_path / "link" / "b.csv"])
    with pytest.raises(UsageError, match="are the same file"):
        check_outputs([tmp_path / "a.csv", tmp_path / "link" / "a.csv"])


def test_unwritable_output_is_rejected_before_writing(existing_file):
    with pytest.raises(UsageError, match="is a directory"):
        check_output(existing_file.parent)
    with pytest.raises(CryctlError, match=r"out\.csv is not a directory"):
        check_output(existing_file / "a" / "inside.csv")
    with pytest.raises(CryctlError, match="too long"):
        check_output(existing_file.with_name("x" * 300))


@pytest.mark.parametrize(
    ("error", "expected_type", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, "No space left"), CryctlError, r"out\.csv: No space left"),
    ],
)
def test_failed_write_preserves_the_existing_file(existing_file, error, expected_type, message):
    with pytest.raises(expected_type, match=message), write_atomically(existing_file) as temporary:
        temporary.write_text("partial")
        raise error
    assert existing_file.read_text() == "old"
    assert list(existing_file.parent.iterdir()) == [existing_file]


def test_replacement_preserves_symlink_and_mode(existing_file):
    existing_file.chmod(0o600)
    link = existing_file.with_name("link.csv")
    link.symlink_to(existing_file)
    with write_atomically(link) as temporary:
        temporary.write_text("new")
        assert existing_file.read_text() == "old"
    assert link.is_symlink()
    assert existing_file.read_text() == "new"
    assert existing_file.stat().st_mode & 0o777 == 0o600


def test_fifo_is_not_replaced(tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe.csv")
    check_output(fifo)
    with write_atomically(fifo) as target:
        assert target == fifo
    tag_output(fifo, "detect")
    assert fifo.is_fifo()


def test_unedited_output_is_replaced_without_backup(output_path):
    for text in ("first", "second"):
        write_text(output_path, text)
    assert output_path.read_text() == "second"
    assert read_backups(output_path) == {}


def test_each_edit_gets_a_numbered_backup(output_path, caplog):
    for edit in ("edit 1", "edit 2"):
        write_text(output_path, "output")
        status = output_path.stat()
        output_path.write_text(edit)
        os.utime(output_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    write_text(output_path, "output")
    assert read_backups(output_path) == {
        "night.TextGrid.~1~": "edit 1",
        "night.TextGrid.~2~": "edit 2",
    }
    assert "night.TextGrid.~2~" in caplog.text


def test_edit_of_a_large_output_is_backed_up(output_path, monkeypatch):
    monkeypatch.setattr(outputs, "_MAX_HASHED_BYTES", 1)
    write_text(output_path, "first")
    write_text(output_path, "second")
    output_path.write_text("edited by hand")
    write_text(output_path, "third")
    assert read_backups(output_path) == {"night.TextGrid.~1~": "edited by hand"}


def test_untagged_file_is_backed_up_unless_identical(existing_file):
    write_text(existing_file, "old")
    assert read_backups(existing_file) == {}
    existing_file.unlink()
    existing_file.write_text("typed")
    write_text(existing_file, "new")
    assert read_backups(existing_file) == {"out.csv.~1~": "typed"}


def test_user_data_is_saved_in_place_and_protected_from_other_writers(output_path):
    write_text(output_path, "no labels")
    for text in ("one label", "two labels"):
        write_text(output_path, text, user_data=True)
    write_text(output_path, "events")
    assert read_backups(output_path) == {"night.TextGrid.~1~": "two labels"}


def test_tag_names_the_command(output_path):
    write_text(output_path, "events")
    assert is_unedited_output(output_path)
    assert not is_unedited_output(output_path, "detect")
    tag_output(output_path, "detect")
    assert is_unedited_output(output_path, "detect")
    output_path.write_text("corrected")
    assert not is_unedited_output(output_path, "detect")
