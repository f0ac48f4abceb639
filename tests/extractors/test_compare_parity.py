"""Parity with openSMILE, run as a black box.

An error is a difference in units of the column's standard deviation in openSMILE's output: over the
frames of a clip for contours, over the clips for functionals. Set ``CRYCTL_ALL_CLIPS=1`` to compare
whole corpora, and pass ``-s`` to see the figures.
"""

import csv
import os
import re

import numpy as np
import pytest

from cryctl.audio.samples import read_audio
from cryctl.extractors.compare import Compare
from cryctl.plugin.contracts import RATE
from tests.synthetic_voice import synthesise_babble

opensmile = pytest.importorskip("opensmile")

CONTOUR_GROUPS = {
    "pitch": "F0",
    "voicing": "voicing",
    "voice quality": "jitter|shimmer|HNR",
    "energy": "audspec_|RMS|zcr",
    "RASTA": "Rasta|Rfilt",
    "roll-offs": "RollOff",
    "harmonicity": "Harmonicity",
    "other shape": "fftMag_(?!spectralRollOff|spectralHarmonicity)",
    "MFCC": "mfcc",
}
FAMILIES = {
    "means": "_(amean|flatness|posamean|rqmean|nnz)$",
    "extremes": "_(range|maxPos|minPos)$",
    "percentiles": "_(quartile|iqr|percentile|pctl)",
    "moments": "_(stddev|skewness|kurtosis)$",
    "segments": "[sS]egLen",
    "times": "_(uplevel|rise|leftc)time",
    "regression": "_(linreg|qreg|centroid)",
    "peaks": "_(meanPeak|peak|minRangeRel|[a-z]+(Rising|Falling)Slope)",
}
LPC_PATTERN = "_lp(gain|c[0-4])$"
# In one frame, the two highest points of this clip's pitch peak differ by 4e-8. In openSMILE they
# round to a tie, which is no strict peak. The clip is exempt from the per-clip thresholds only.
ROUNDING_TIE_CLIP = "13b02Lc"


@pytest.fixture(scope="module")
def opensmile_levels():
    names = ("Functionals", "LowLevelDescriptors", "LowLevelDescriptors_Deltas")
    features = opensmile.FeatureSet.ComParE_2016
    return [opensmile.Smile(features, opensmile.FeatureLevel[name]) for name in names]


def extract_with_both(opensmile_levels, samples):
    """Return cryctl's functionals and contours, then openSMILE's."""
    actual = Compare().extract(samples)
    functionals, descriptors, deltas = (level(samples, RATE)[0].T for level in opensmile_levels)
    assert len(actual["compare_frames"]) == len(descriptors) == len(deltas) - 2
    contours = np.hstack([descriptors, deltas[:-2]])
    return actual["compare"], actual["compare_frames"], functionals[0], contours


def compute_errors(actual, expected):
    deviation = expected.std(axis=0, dtype=np.float64)
    # A constant column may differ by 1e-5 of its value at the threshold of 1e-3.
    deviation = np.where(deviation > 0, deviation, np.maximum(0.01 * np.abs(expected[0]), 1e-30))
    return np.abs(actual - expected) / deviation


def match_columns(pattern, stream):
    return np.array(
        [bool(re.search(pattern, name)) for name in Compare().streams()[stream].columns]
    )


def assert_at_least(title, fractions, threshold):
    print(f"{title}: {100 * np.min(fractions):.3f} % (threshold {100 * threshold:g} %)")
    assert np.min(fractions) >= threshold, title


def has_constant_segment(samples):
    """In 30 ms of equal samples, many functionals measure only rounding error."""
    changes = np.flatnonzero(np.diff(samples, prepend=np.nan, append=np.nan))
    return np.diff(changes).max() >= 0.03 * RATE


@pytest.fixture(scope="module", params=["emodb/all.csv", "corvin/pain.csv"])
def corpus(request, corpora, opensmile_levels):
    manifest = corpora / request.param
    with manifest.open(newline="") as file:
        paths = [manifest.parent / row["path"] for row in csv.DictReader(file)]
    if not os.environ.get("CRYCTL_ALL_CLIPS"):
        paths = paths[:: len(paths) // 24]
    clips = [np.clip(read_audio(path), -1, 32767 / 32768) for path in paths]
    is_ordinary = np.array([not has_constant_segment(clip) for clip in clips])
    print(f"\n{request.param}: {len(clips)} clips, {is_ordinary.sum()} without a constant segment")
    is_tied = np.array([path.stem == ROUNDING_TIE_CLIP for path in paths])
    return (
        is_ordinary,
        is_tied,
        *zip(*(extract_with_both(opensmile_levels, clip) for clip in clips), strict=True),
    )


def test_names_match(opensmile_levels):
    functionals, contours = Compare().streams()
    assert list(functionals.columns) == opensmile_levels[0].feature_names
    assert (
        list(contours.columns)
        == opensmile_levels[1].feature_names + opensmile_levels[2].feature_names
    )


def test_contours_match_on_real_audio(corpus):
    _, is_tied, _, actual, _, expected = corpus
    clips = [compute_errors(*pair) <= 1e-3 for pair in zip(actual, expected, strict=True)]
    is_close = np.vstack(clips)
    groups = [match_columns(pattern, 1) for pattern in CONTOUR_GROUPS.values()]
    assert (np.sum(groups, axis=0) == 1).all()
    assert_at_least("contours", is_close.mean(), 0.9995)
    assert_at_least("worst group", [is_close[:, group].mean() for group in groups], 0.999)
    assert_at_least("worst clip", np.array([clip.mean() for clip in clips])[~is_tied], 0.998)
    same_voicing = (np.vstack(actual)[:, 0] == 0) == (np.vstack(expected)[:, 0] == 0)
    assert_at_least("voiced or unvoiced", same_voicing.mean(), 0.9999)


def test_functionals_match_on_real_audio(corpus):
    is_ordinary, is_tied, actual, _, expected, _ = corpus
    error = compute_errors(np.array(actual)[is_ordinary], np.array(expected)[is_ordinary])
    is_lpc = match_columns(LPC_PATTERN, 0)
    families = [match_columns(pattern, 0) for pattern in FAMILIES.values()]
    assert (np.sum(families, axis=0) + is_lpc == 1).all()
    is_close = error <= 1e-3
    assert_at_least("functionals", is_close[:, ~is_lpc].mean(), 0.999)
    assert_at_least("worst family", [is_close[:, family].mean() for family in families], 0.997)
    assert_at_least("worst clip", is_close[:, ~is_lpc].mean(axis=1)[~is_tied[is_ordinary]], 0.99)
    assert_at_least("linear prediction", (error[:, is_lpc] <= 1e-2).mean(), 0.92)
    print(f"its median error: {np.median(error[:, is_lpc]):.1e}")
    assert np.median(error[:, is_lpc]) <= 5e-4


@pytest.mark.parametrize("start", [3000, 9000, 21000])
@pytest.mark.parametrize("frames", [1, 2, 3, 4, 5, 7, 13, 16, 17])
def test_tiny_clips_match(opensmile_levels, start, frames):
    actual, actual_contours, expected, contours = extract_with_both(
        opensmile_levels, synthesise_babble()[start:][: 830 + 160 * frames]
    )
    scale = np.tile(np.abs(contours[:, :65]).max(axis=0), 2)
    assert (np.abs(actual_contours - contours) <= 1e-3 * scale).all()
    # Ratios of nearly equal values are noise in so few frames.
    is_close = np.isclose(actual, expected, rtol=0.01, atol=1e-6)[~match_columns(LPC_PATTERN, 0)]
    assert is_close.mean() >= 0.99


def test_trailing_digital_silence_matches(opensmile_levels):
    """The RASTA bands decay to rounding error, so their functionals depend on the last bit."""
    samples = np.pad(synthesise_babble(1.0), (0, 4 * RATE))
    actual, actual_contours, expected, contours = extract_with_both(opensmile_levels, samples)
    is_rasta = match_columns("Rasta|Rfilt", 1)
    np.testing.assert_array_equal(actual_contours[-100:, is_rasta], contours[-100:, is_rasta])
    is_checked = match_columns("(Rasta|Rfilt).*_(risetime|posamean)$", 0)
    assert np.isclose(actual, expected, rtol=0.01)[is_checked].mean() > 0.95


def test_silence_matches(opensmile_levels):
    _, actual, _, expected = extract_with_both(opensmile_levels, np.zeros(RATE // 2, np.float32))
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-12)
