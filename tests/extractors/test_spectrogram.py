import numpy as np
import pytest
import soxr

from cryctl.extractors.spectrogram import HOP, SILENCE_DB, STREAM, Spectrogram, compute_band_power
from cryctl.onnx_session import Session
from cryctl.plugin.contracts import RATE
from tests.synthetic_cries import synthesise_noise, synthesise_tone


def extract_levels(samples):
    return Spectrogram().extract(samples)["spectrogram"]


def compute_reference_power(samples, hop):
    edges = np.geomspace(120 + 700, 3650 + 700, 66) - 700
    frequencies = np.fft.rfftfreq(512, 1 / RATE)
    filters = np.array(
        [np.interp(frequencies, edges[band : band + 3], [0, 1, 0]) for band in range(64)]
    )
    padded, window = np.pad(samples, 256), np.hanning(513)[:-1] * np.sqrt(32 / 3) / 512
    frames = [padded[start : start + 512] * window for start in range(0, len(samples), hop)]
    return np.abs(np.fft.rfft(frames)) ** 2 @ filters.T / filters.sum(axis=1)


@pytest.mark.parametrize(
    ("length", "hop"), [(1, HOP), (320, HOP), (321, HOP), (9000, 107), (30_000, 640)]
)
def test_power_matches_the_reference(length, hop):
    samples = synthesise_noise(2, 0.1)[:length]
    assert compute_band_power(samples, hop) == pytest.approx(
        compute_reference_power(samples, hop), rel=1e-3
    )


@pytest.mark.parametrize("length", [1, 320, 321, 9000])
def test_onnx_matches_extract(length):
    pytest.importorskip("onnx")
    samples = synthesise_noise(1, 0.1)[:length]
    session = Session(Spectrogram().to_onnx(), trusted=True)
    actual = session.run({"samples": samples})["frames"]
    assert actual == pytest.approx(extract_levels(samples), abs=0.01)


def test_silence_is_at_the_floor():
    assert extract_levels(synthesise_noise(0.1)) == pytest.approx(
        np.full((5, 64), SILENCE_DB), abs=1e-3
    )


def test_harmonics_of_a_cry_are_resolved():
    frame, frequencies = (
        extract_levels(synthesise_tone(400, slope=0))[20],
        np.array(STREAM.bands_hz),
    )

    def get_level(hz):
        return frame[np.abs(frequencies - hz).argmin()]

    assert all(get_level(hz) > get_level(hz + 200) + 15 for hz in range(400, 3300, 400))


def test_resampling_through_8_khz_changes_nothing():
    samples = synthesise_noise(1, 0.1)
    narrow = soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)
    assert extract_levels(narrow)[2:-2] == pytest.approx(extract_levels(samples)[2:-2], abs=0.3)


def test_a_frame_depends_only_on_its_context():
    samples = synthesise_noise(1, 0.1)
    assert np.array_equal(
        extract_levels(samples[7 * HOP : 30 * HOP])[1:], extract_levels(samples)[8:30]
    )
