import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl.extractors.compare import Compare
from cryctl.plugin.contracts import RATE
from tests.synthetic_cries import synthesise_tone
from tests.synthetic_voice import synthesise_babble

BABBLE = synthesise_babble()
FUNCTIONALS, CONTOURS = (stream.columns for stream in Compare().streams())


def assert_same_features(first, second):
    first, second = Compare().extract(first), Compare().extract(second)
    for name, values in first.items():
        np.testing.assert_array_equal(values, second[name])


def test_synthetic_signal_matches_pinned_opensmile_values():
    pinned = json.loads(Path(__file__).with_name("compare_pinned.json").read_text())
    actual = Compare().extract(BABBLE)
    functionals = dict(zip(FUNCTIONALS, actual["compare"], strict=True))
    for name, value in pinned["functionals"].items():
        # The coefficients of linear prediction are ill-conditioned.
        tolerance = 0.005 if "_lpc" in name else 0
        assert functionals[name] == pytest.approx(value, rel=1e-3, abs=tolerance), name
    assert actual["compare_frames"].shape == (296, 130)
    frame = dict(zip(CONTOURS, actual["compare_frames"][pinned["frame"]], strict=True))
    assert frame == pytest.approx(pinned["contours"], rel=2e-3, abs=1e-6)


@given(st.integers(2000, len(BABBLE)))
def test_functionals_match_numpy_statistics_of_their_contour(length):
    actual = Compare().extract(BABBLE[-length:])
    functionals = dict(zip(FUNCTIONALS, actual["compare"], strict=True))
    for name in ("pcm_RMSenergy_sma", "pcm_zcr_sma", "audspec_lengthL1norm_sma_de"):
        x = actual["compare_frames"][:-3, CONTOURS.index(name)].astype(np.float64)
        expected = {
            "range": np.ptp(x),
            "maxPos": x.argmax() / len(x),
            "minPos": x.argmin() / len(x),
            "stddev": x.std(),
            "kurtosis": np.mean((x - x.mean()) ** 4) / x.var() ** 2,
            "risetime": np.mean(np.diff(x) > 0),
            "percentile1.0": np.percentile(x, 1),
            "percentile99.0": np.percentile(x, 99),
        } | {f"quartile{k}": np.percentile(x, 25 * k) for k in (1, 2, 3)}
        values = {functional: functionals[f"{name}_{functional}"] for functional in expected}
        assert values == pytest.approx(expected, rel=1e-5, abs=1e-8)


def synthesise_square_wave(period, length=RATE):
    return np.where(np.arange(length) % period < period / 2, 1.0, -1.0)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(0),
        np.ones(1),
        np.zeros(RATE),
        np.ones(RATE),
        np.full(RATE, 1 / 32768),
        np.eye(1, RATE, 4000)[0] / 32768,
        np.concatenate([BABBLE[:4000], np.zeros(30 * RATE)]),
        np.array([np.nan, np.inf, -np.inf, 1e38] * 1000),
        *(synthesise_square_wave(period) for period in (2, 26, 160, 307)),
        synthesise_tone([45, 700, 45], 4.0),
    ],
)
def test_extreme_signals_give_finite_values(samples):
    actual = Compare().extract(samples.astype(np.float32))
    assert actual["compare"].shape == (6373,)
    assert all(np.isfinite(values).all() and len(values) for values in actual.values())


def test_a_short_clip_is_padded_with_silence():
    assert_same_features(BABBLE[:500], np.pad(BABBLE[:500], (0, 460)))


def test_samples_beyond_full_scale_are_clipped():
    assert_same_features(20 * BABBLE, np.clip(20 * BABBLE, -1, 32767 / 32768))


def test_strided_samples_are_accepted():
    assert_same_features(BABBLE[::2], BABBLE[::2].copy())


@pytest.mark.parametrize(
    ("ceiling_hz", "hz"),
    [(620, 60), (620, 220), (620, 600), (1000, 220), (1000, 950), (2000, 700), (2000, 1900)],
)
def test_pitch_is_tracked_up_to_the_ceiling(ceiling_hz, hz):
    frames = Compare(pitch_ceiling_hz=ceiling_hz).extract(synthesise_tone(hz))["compare_frames"]
    assert np.median(frames[:, 0]) == pytest.approx(hz, rel=0.02)
    assert np.median(frames[:, CONTOURS.index("jitterLocal_sma")]) < 0.02


@pytest.mark.parametrize("ceiling_hz", [620, 1000, 2000])
def test_pitch_never_exceeds_the_ceiling(ceiling_hz):
    frames = Compare(ceiling_hz).extract(synthesise_tone([500, 3000]))["compare_frames"]
    assert np.isfinite(frames).all()
    assert 0.9 * ceiling_hz < frames[:, 0].max() <= ceiling_hz


def test_the_ceiling_affects_only_the_voice_descriptors():
    standard, raised = (Compare(hz).extract(BABBLE)["compare_frames"] for hz in (620, 2000))
    np.testing.assert_array_equal(standard[:, 6:65], raised[:, 6:65])


def test_a_ceiling_out_of_range_is_rejected():
    with pytest.raises(ValueError, match="pitch_ceiling_hz is 4000; expected 620 to 2000"):
        Compare(pitch_ceiling_hz=4000).extract(BABBLE)


def test_extraction_is_thread_safe():
    clips = [BABBLE[start:] for start in range(0, 16000, 1000)]
    with ThreadPoolExecutor(4) as pool:
        concurrent = list(pool.map(Compare().extract, clips))
    for clip, actual in zip(clips, concurrent, strict=True):
        np.testing.assert_array_equal(actual["compare"], Compare().extract(clip)["compare"])
