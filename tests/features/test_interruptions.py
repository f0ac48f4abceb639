import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import polars as pl
import pytest

import cryctl
from cryctl.extractors.cry import Cry

# Signals itself at the 21st clip, having committed after each one.
INTERRUPTED_EXTRACT = """
import itertools, os, sys
from cryctl.cli import main
from cryctl.extractors.cry import Cry
from cryctl.features import checkpoint, jobs

checkpoint._COMMIT_INTERVAL_S = jobs._TARGET_JOB_S = 0
signal, calls, extract = int(sys.argv.pop(1)), itertools.count(), Cry.extract

def extract_or_signal(self, samples):
    if next(calls) == 20:
        os.kill(os.getpid(), signal)
    return extract(self, samples)

Cry.extract = extract_or_signal
main()
"""


def run_interrupted_extract(signal_number):
    arguments = [str(int(signal_number)), "extract", "--plugin", "cry", "--jobs", "1"]
    return subprocess.run(
        [sys.executable, "-c", INTERRUPTED_EXTRACT, *arguments],
        capture_output=True,
        text=True,
        # A job in a shell's background starts with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.fixture
def extract_calls(monkeypatch):
    calls, extract = [], Cry.extract
    monkeypatch.setattr(Cry, "extract", lambda *args: calls.append(1) or extract(*args))
    return calls


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_interrupted_extract_preserves_the_old_table_and_resumes(
    study, extract_calls, signal_number
):
    before = Path("features.parquet").read_bytes()
    interrupted = run_interrupted_extract(signal_number)
    assert interrupted.returncode != 0
    assert "Traceback" not in interrupted.stderr
    assert Path("features.parquet").read_bytes() == before

    status = Path("00.wav").stat()
    content = Path("00.wav").read_bytes()
    Path("00.wav").write_bytes(content[:-4000] + bytes(4000))
    os.utime("00.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    resumed = pl.read_parquet(cryctl.extract(plugin="cry", output="features.parquet"))
    assert len(extract_calls) == 16 + 1
    assert resumed.equals(pl.read_parquet(cryctl.extract(plugin="cry", output="fresh.parquet")))
    assert not list(study.glob(".*"))


def test_checkpoint_of_other_settings_is_ignored(study, extract_calls):
    run_interrupted_extract(signal.SIGKILL)
    cryctl.extract(plugin="cry", settings={"cry.min_pause_s": 0.3}, output="features.parquet")
    assert len(extract_calls) == 36


@pytest.mark.parametrize("command", ["extract", "train"])
def test_full_disk_preserves_the_existing_output(study, command):
    shutil.copy("features.parquet", "model.cry")
    before = {path: path.read_bytes() for path in study.iterdir()}

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = subprocess.run(
        [sys.executable, "-B", "-m", "cryctl", command],
        capture_output=True,
        text=True,
        preexec_fn=limit_file_size,
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Cannot write")
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("has_bad_file", [False, True])
def test_checkpoint_is_closed_before_it_is_deleted(study, monkeypatch, has_bad_file):
    deleted, unlink = [], Path.unlink

    def unlink_if_closed(path, **options):
        open_files = [os.path.realpath(link) for link in Path("/proc/self/fd").glob("*")]
        assert str(path.absolute()) not in open_files
        deleted.append(path.name)
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", unlink_if_closed)
    if has_bad_file:
        Path("03.wav").write_text("not audio")
    with pytest.raises(cryctl.DataError) if has_bad_file else nullcontext():
        cryctl.extract(plugin="cry", output="out.parquet")
    assert ".out.parquet.resume" in deleted


def test_checkpoint_with_truncated_features_is_partly_reused(study, extract_calls):
    run_interrupted_extract(signal.SIGKILL)
    data = Path(".features.parquet.resume-data")
    os.truncate(data, data.stat().st_size // 2 + 1)
    resumed = pl.read_parquet(cryctl.extract(plugin="cry", output="features.parquet"))
    assert len(extract_calls) == 36 - 10
    assert resumed["cry"].equals(cryctl.extract(plugin="cry")["cry"])
