import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cryctl import _native
from cryctl._native import PITCH_HOP
from cryctl.audio.samples import read_audio
from cryctl.plugin.contracts import RATE
from tests.synthetic_cries import synthesise_noise, synthesise_tone

INTERIOR_FRAMES = slice(1, -1)


def track_pitch(samples, floor_hz=150, ceiling_hz=2000):
    return _native.track_pitch(samples, floor_hz, ceiling_hz)


@pytest.mark.parametrize(("slope", "first"), [(0, 1), (1, 1), (8, 1), (1, 2)])
def test_harmonic_tones_are_tracked_within_one_percent(slope, first):
    for hz in [*np.geomspace(150, 2000, 60), 700]:
        pitch, _, _ = track_pitch(synthesise_tone(hz, 0.2, slope=slope, first=first))
        assert pitch[INTERIOR_FRAMES] == pytest.approx(hz, rel=0.01)


@pytest.mark.parametrize("hz", [200, 450, 700, 1200, 1900])
def test_pitch_is_robust_to_noise_and_dc_offset(hz):
    pitch, _, _ = track_pitch(synthesise_tone(hz) + synthesise_noise(1, 0.02) + np.float32(0.3))
    assert pitch[INTERIOR_FRAMES] == pytest.approx(hz, rel=0.01)


@given(st.integers(50, 400), st.integers(450, 4000))
def test_both_limits_of_any_range_are_tracked(floor, ceiling):
    for hz in floor, ceiling:
        pitch, _, _ = track_pitch(synthesise_tone(hz, 0.2), floor, ceiling)
        assert pitch[3:-3] == pytest.approx(hz, rel=0.01)


@pytest.mark.parametrize("limits", [(0, 2000), (150, 8000), (500, 500)])
def test_an_invalid_range_is_rejected(limits):
    with pytest.raises(ValueError, match="pitch range"):
        track_pitch(synthesise_tone(400), *limits)


def test_a_glide_is_tracked():
    pitch, _, _ = track_pitch(synthesise_tone([300, 1500]))
    assert pitch[INTERIOR_FRAMES] == pytest.approx(
        300 + 12 * (np.arange(100)[INTERIOR_FRAMES] + 0.5), rel=0.01
    )


def test_noise_and_silence_are_unvoiced():
    pitch, periodicity, _ = track_pitch(
        np.concatenate([synthesise_noise(1, 0.1), synthesise_noise(1)])
    )
    assert not pitch.any()
    assert not periodicity.any()


def test_periodicity_and_power_match_direct_sums():
    samples = synthesise_tone(400) + synthesise_noise(1, 0.05)
    pitch, periodicity, power = track_pitch(samples)
    window, lag = np.sin(np.pi * (np.arange(320) + 0.5) / 320) ** 2, RATE // 400
    for frame in range(1, 99):
        segment = samples[frame * PITCH_HOP - 80 :][:320]
        segment = (segment - segment.mean()) * window
        ratios = [x[lag:] @ x[:-lag] / (x @ x) for x in (segment, window)]
        assert pitch[frame] == pytest.approx(400, rel=0.02)
        assert periodicity[frame] == pytest.approx(ratios[0] / ratios[1], abs=0.02)
        assert power[frame] == pytest.approx(segment @ segment / (window @ window), rel=1e-4)


@given(arrays(np.float32, st.integers(0, 700), elements=st.floats(width=32)))
def test_any_samples_give_one_frame_per_hop(samples):
    pitch, _, _ = track_pitch(samples)
    assert len(pitch) == max(1, -(-len(samples) // PITCH_HOP))


def test_real_cries_agree_with_praat(corpora):
    parselmouth = pytest.importorskip("parselmouth")
    pairs = []
    for path in sorted(corpora.glob("corvin/*/*.flac"))[::5]:
        samples = read_audio(path)
        praat = parselmouth.Sound(samples, RATE).to_pitch_ac(0.01, 150, pitch_ceiling=2000)
        actual = track_pitch(samples)[0][(praat.xs() * RATE / PITCH_HOP).astype(int)]
        pairs.append([actual, praat.selected_array["frequency"]])
    actual, expected = np.hstack(pairs)
    both_voiced = (actual > 0) & (expected > 0)
    assert np.mean(np.abs(12 * np.log2(actual[both_voiced] / expected[both_voiced])) <= 1) >= 0.95
    assert np.mean((actual > 0) == (expected > 0)) >= 0.95
