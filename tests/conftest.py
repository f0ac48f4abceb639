import json
import logging
import os
import shutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

import cryctl
from cryctl.audio.samples import write_wav
from cryctl.cli import main
from cryctl.corpus.synthetic import generate_synthetic_clips

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    """The directory of real corpora; tests that ask for it are skipped without one."""
    if not os.environ.get("CRYCTL_CORPORA"):
        pytest.skip("CRYCTL_CORPORA is not set")
    return Path(os.environ["CRYCTL_CORPORA"]).resolve()


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """36 synthetic clips of 4 infants and 3 classes, with a manifest and a feature table."""
    directory = tmp_path_factory.mktemp("small_corpus")
    rows = ["path,label,speaker"]
    for index, clip in enumerate(generate_synthetic_clips(infants=4, per_class=3)):
        write_wav(directory / f"{index:02}.wav", clip.samples)
        rows.append(f"{index:02}.wav,{clip.label},{clip.speaker}")
    (directory / "manifest.csv").write_text("\n".join(rows) + "\n")
    cryctl.extract(directory, plugin=["compare", "cry"], output=directory / "features.parquet")
    return directory


@pytest.fixture
def study(small_corpus, tmp_path, monkeypatch):
    """A copy of the small corpus, as the working directory."""
    directory = shutil.copytree(small_corpus, tmp_path / "study")
    monkeypatch.chdir(directory)
    return directory


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run_cryctl(capsys):
    """Runs a command line in this process, and undoes what ``main`` sets up."""

    def run_command(*arguments):
        logger, on_terminate = logging.getLogger("cryctl"), signal.getsignal(signal.SIGTERM)
        capsys.readouterr()
        with (
            mock.patch.object(sys, "argv", ["cryctl", *map(str, arguments)]),
            mock.patch.dict(os.environ),
            mock.patch.multiple(logger, handlers=[], propagate=True),
            pytest.raises(SystemExit) as exit_info,
        ):
            main()
        logger.setLevel(logging.NOTSET)
        signal.signal(signal.SIGTERM, on_terminate)
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command
