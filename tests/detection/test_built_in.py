import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl.audio.samples import read_audio
from cryctl.detection.built_in import MODEL_PATH
from cryctl.detection.scanning import create_scanner
from cryctl.plugin.contracts import RATE
from cryctl.spans import sum_durations
from tests.synthetic_cries import synthesise_noise, synthesise_tone


def detect_spans(samples):
    return cryctl.detect(samples, rate=RATE).events["start", "end"].to_numpy()


def test_detector_is_small_fast_to_respond_and_free_for_commercial_use():
    assert MODEL_PATH.stat().st_size < 2_000_000
    scanner = create_scanner()
    assert scanner.delay + scanner.hysteresis.min_length < 1.1
    assert scanner.model.licence == "CC BY-SA 4.0"


def test_silence_noise_and_synthetic_sirens_are_not_crying():
    sounds = [
        synthesise_noise(3),
        synthesise_noise(3, 0.1),
        synthesise_tone(440, 3),
        synthesise_tone([500, 1200] * 4, 4),
    ]
    assert len(detect_spans(np.concatenate(sounds))) == 0


@pytest.mark.parametrize("gain", [1, 0.02])
def test_held_out_infant_is_detected_at_any_level(corpora, gain):
    for path in sorted((corpora / "corvin").glob("*/AMJ_*.flac"))[:6]:
        assert sum_durations(detect_spans(read_audio(path) * np.float32(gain))) > 1


def test_held_out_actor_is_not_crying(corpora):
    clips = pl.read_csv(corpora / "emodb/all.csv", infer_schema=False).filter(speaker="16")
    speech = np.concatenate([read_audio(corpora / "emodb" / path) for path in clips["path"]])
    assert len(detect_spans(speech)) == 0
