import numpy as np
import pytest

from cryctl.extractors.auditory import Auditory
from cryctl.extractors.timbral import Timbral
from cryctl.plugin.contracts import RATE


def extract_frames(samples):
    return Timbral().extract(samples.astype(np.float32))["timbral"]


@pytest.mark.parametrize("length", [1, 255, 257, 4096, 4097, 9000])
def test_frames_match_the_numpy_reference(length):
    samples = np.convolve(np.random.default_rng(length).normal(size=length), [0.1, 0.05])[:length]
    actual = extract_frames(samples)
    maps = Auditory().extract(samples.astype(np.float32))
    np.testing.assert_array_equal(actual[:, :25], np.hstack([maps["mfcc"], maps["lpcc"]]))
    hertz = np.fft.rfftfreq(512, 1 / RATE)
    for centre, (crossings, centroid, roll_off) in zip(
        range(0, length, 256), actual[:, 25:], strict=True
    ):
        signs = samples[max(centre - 256, 0) : centre + 256] < 0
        assert crossings == np.count_nonzero(np.diff(signs)) * RATE / 512
        frame = np.pad(samples, (256, 512))[centre : centre + 512]
        magnitude = np.abs(np.fft.rfft(frame * np.hanning(513)[:-1]))
        assert centroid == pytest.approx(np.average(hertz, weights=magnitude), rel=1e-4)
        assert roll_off == hertz[np.searchsorted(magnitude.cumsum(), 0.85 * magnitude.sum())]


def test_a_tone_gives_its_frequency():
    middle = extract_frames(np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE + 0.1))[30]
    by_column = dict(zip(Timbral().streams()[0].columns, middle, strict=True))
    assert by_column["zero_crossings_per_s"] == pytest.approx(2000, rel=0.02)
    assert by_column["centroid_hz"] == pytest.approx(1000, rel=0.01)
    assert by_column["roll_off_hz"] == pytest.approx(1000, rel=0.04)


def test_silence_has_no_centroid_or_roll_off():
    assert not extract_frames(np.zeros(1000))[:, 25:].any()
