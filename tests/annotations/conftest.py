import shutil

import numpy as np
import pytest

from cryctl.audio.samples import write_wav


@pytest.fixture(scope="module")
def shared_audio(tmp_path_factory):
    """Eight seconds of silence, with a space and an accent in the file name."""
    path = tmp_path_factory.mktemp("annotated") / "first night é.wav"
    write_wav(path, np.zeros(128_000, np.float32))
    return path


@pytest.fixture
def audio(shared_audio, tmp_path):
    return tmp_path / shutil.copy(shared_audio, tmp_path)


@pytest.fixture
def recordings(shared_audio, tmp_path, monkeypatch):
    """``a.wav`` and ``b.wav`` in the working directory."""
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        shutil.copy(shared_audio, f"{name}.wav")
