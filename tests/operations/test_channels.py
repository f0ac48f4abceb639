"""Models and tables use the channel that they were made from."""

import wave

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl.audio.samples import read_audio


@pytest.fixture
def stereo(study):
    """The study's clips on the second channel, with noise on the first."""
    (study / "stereo").mkdir()
    for path in study.glob("*.wav"):
        voice = read_audio(path)
        channels = np.column_stack([np.random.default_rng(0).normal(0, 0.1, len(voice)), voice])
        with wave.open(str(study / "stereo" / path.name), "wb") as file:
            file.setparams((2, 2, 16_000, 0, "NONE", ""))
            file.writeframes((channels * 32768).astype("<i2").tobytes())
    (study / "stereo/manifest.csv").write_text((study / "manifest.csv").read_text())
    return study / "stereo"


def test_model_uses_its_channel_and_accepts_mono(stereo):
    cryctl.train(stereo, channel=2, plugin="svm:cry", output="model.cry")
    probabilities = [cryctl.predict(data).select("^p_.*$") for data in (stereo, "manifest.csv")]
    assert probabilities[0].equals(probabilities[1])
    assert not cryctl.predict(stereo, channel=1).select("^p_.*$").equals(probabilities[0])
    assert cryctl.evaluate(stereo).json() == cryctl.evaluate("manifest.csv").json()
    scores = [
        cryctl.detect(directory / "00.wav", model="model.cry", scores=True).scores.drop("path")
        for directory in (stereo, stereo.parent)
    ]
    assert scores[0].equals(scores[1])


def test_tables_record_their_channel(stereo):
    first, second = (cryctl.extract(stereo, plugin="cry", channel=n) for n in (1, 2))
    joined = pl.concat([second[:10], first[10:]])
    assert cryctl.export(joined, features="cry", channel=2).equals(cryctl.export(second))
    clip = cryctl.export_clips(second[:1], "clips")["path"][0]
    np.testing.assert_array_equal(read_audio(clip), read_audio("00.wav"))
