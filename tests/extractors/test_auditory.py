"""The maps against reference implementations in numpy and scipy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl import _native
from cryctl.extractors.auditory import Auditory
from cryctl.plugin.contracts import RATE

HOP = 256
STREAMS = {stream.name: stream for stream in Auditory().streams()}


def extract_maps(samples):
    return Auditory().extract(np.asarray(samples, np.float32))


def synthesise_harmonics(pitch, seconds=0.6, count=6):
    phase = 2 * np.pi * pitch * np.arange(int(seconds * RATE)) / RATE
    return sum(np.sin(phase * number) / number for number in range(1, count + 1)) / 4


@pytest.fixture(scope="module")
def clip():
    """A synthetic voice in weak noise, fading by 60 dB."""
    voice = synthesise_harmonics(210) + np.random.default_rng(0).normal(0, 0.02, int(0.6 * RATE))
    return (voice * np.geomspace(1, 1e-3, len(voice))).astype(np.float32)


def apply_window(clip, length):
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(clip, length // 2), length)
    return frames[: len(clip) : HOP] * np.hanning(length + 1)[:-1] * np.sqrt(32 / 3) / length


def compute_power(clip, length):
    return abs(np.fft.rfft(apply_window(clip, length))) ** 2, np.fft.rfftfreq(length, 1 / RATE)


def compute_mel_power(clip, length, bands):
    powers, hertz = compute_power(clip, length)
    edges = 700 * (10 ** np.linspace(0, np.log10(1 + 8000 / 700), bands + 2) - 1)
    bank = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return powers @ np.transpose(bank) + 1e-10


@pytest.mark.parametrize("milliseconds", [32, 64, 128])
def test_sones_match_their_definition(clip, milliseconds):
    powers, hertz = compute_power(clip, 16 * milliseconds)
    kilohertz = hertz[1:] / 1000
    ear_db = (
        -3.64 * kilohertz**-0.8 + 6.5 * np.exp(-0.6 * (kilohertz - 3.3) ** 2) - kilohertz**4 / 1e3
    )
    weighted = powers[:, 1:] * 10 ** ((96 + ear_db) / 10)
    bands = weighted @ np.eye(21)[np.searchsorted(_native.BARK_EDGES_HZ, hertz[1:]) - 1]
    distances = np.arange(21) - np.arange(21)[:, None] + 0.474
    spread = bands @ 10 ** ((15.81 + 7.5 * distances - 17.5 * np.hypot(distances, 1)) / 10)
    level = 10 * np.log10(spread.clip(1))
    sones = np.where(level < 40, (level / 40) ** 2.642, 2 ** ((level - 40) / 10))
    assert level.min() < 40 < level.max()
    np.testing.assert_allclose(extract_maps(clip)[f"sones_{milliseconds}"], sones, 1e-3, 1e-4)


def test_mfcc_and_spectrum_match_their_definitions(clip):
    from scipy.fft import dct

    mfcc = dct(np.log(compute_mel_power(clip, 512, 40)), norm="ortho")[:, :13]
    np.testing.assert_allclose(extract_maps(clip)["mfcc"], mfcc, atol=1e-3)
    spectrum = 10 * np.log10(compute_mel_power(clip, 1024, 64))
    np.testing.assert_allclose(extract_maps(clip)["spectrum"], spectrum, atol=1e-2)


def test_lpcc_is_the_cepstrum_of_the_predictor(clip):
    expected = []
    for frame in apply_window(clip, 512):
        frame = np.convolve(frame, [1, -0.97])
        lags = 256 * np.correlate(frame, frame, "full")[len(frame) - 1 :][:13]
        lags[0] = lags[0] * (1 + 1e-4) + 1e-10
        predictor = np.linalg.solve(lags[abs(np.arange(12) - np.arange(12)[:, None])], lags[1:])
        envelope = -np.log(abs(np.fft.rfft(np.append(1, -predictor), 8192)))
        expected.append(2 * np.fft.irfft(envelope)[1:13])
    np.testing.assert_allclose(extract_maps(clip)["lpcc"], expected, atol=2e-3)


def test_level_centroid_and_flux_match_their_definitions(clip):
    powers, hertz = compute_power(clip, 1024)
    total = powers.sum(axis=1) + 1e-10
    shapes = compute_mel_power(clip, 1024, 64) ** 0.25
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    flux = np.linalg.norm(np.diff(shapes, axis=0, prepend=shapes[:1]), axis=1)
    expected = np.column_stack([10 * np.log10(total), powers @ hertz / total, flux])
    np.testing.assert_allclose(extract_maps(clip)["voice"][:, 2:], expected, 1e-3)


@pytest.mark.parametrize("pitch", [85, 123, 200, 333, 470, 800])
def test_pitch_is_found_within_half_a_semitone(pitch):
    noise = np.random.default_rng(0).normal(0, 0.003, int(0.6 * RATE))
    maps, semitones = extract_maps(synthesise_harmonics(pitch) + noise), 12 * np.log2(pitch / 55)
    assert maps["voice"][3:-3, 0] == pytest.approx(semitones, abs=0.5)
    peaks = np.array(STREAMS["pitch"].bands_hz)[maps["pitch"][3:-3].argmax(axis=1)]
    assert peaks == pytest.approx(pitch, rel=0.05)
    assert maps["voice"][3:-3, 1].min() > 2 * extract_maps(noise)["voice"][:, 1].max()


@pytest.mark.parametrize("name", ["sones_32", "sones_64", "sones_128", "spectrum"])
def test_a_tone_peaks_in_the_band_of_its_frequency(name):
    bands_hz = STREAMS[name].bands_hz
    for band in (6, 12, 18):
        assert (
            extract_maps(synthesise_harmonics(bands_hz[band], count=1))[name][10].argmax() == band
        )


@pytest.mark.parametrize("name", STREAMS)
def test_a_frame_depends_only_on_its_context(clip, name):
    margin = STREAMS[name].context // HOP
    for frame in (15, 16, 17):
        block = clip[(frame - margin) * HOP : (frame + margin) * HOP]
        assert (extract_maps(block)[name][margin] == extract_maps(clip)[name][frame]).all()


@given(st.integers(0, 5000), st.sampled_from([0, 1e-30, 1e-4, 1, 1e4, 1e37]), st.floats(0, np.pi))
def test_any_clip_gives_finite_frames(length, amplitude, step):
    for name, values in extract_maps(amplitude * np.cos(step * np.arange(length))).items():
        assert values.shape == (max(-(-length // HOP), 1), len(STREAMS[name].columns))
        assert np.isfinite(values).all()
