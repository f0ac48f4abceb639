"""Signal primitives and random draws that the effects, remixes and synthesisers share."""

from collections.abc import Callable, Sequence

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import fft
from scipy.ndimage import binary_closing, binary_opening, uniform_filter1d

from cryctl.plugin.contracts import Doubles, Floats
from recipes.cry_detector.dataset import SAMPLE_RATE

type Range = tuple[float, float]

_FILTER_HOP = 96
"""The samples between updates of a time-varying filter."""


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def draw_item[T](rng: Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def draw_smooth_curve(rng: Generator, size: int, knots_per_second: float) -> Floats:
    """Return low-pass noise with a standard deviation of about 1."""
    knots = rng.normal(size=3 + int(size / SAMPLE_RATE * knots_per_second))
    return interpolate_points(np.convolve(np.repeat(knots, 4), [1, 2, 3, 2, 1], "valid") / 9, size)


def draw_excerpt(rng: Generator, samples: Floats, seconds: float) -> Floats:
    start = rng.integers(max(len(samples) - count_samples(seconds), 0) + 1)
    return samples[start : start + count_samples(seconds)]


def generate_white_noise(rng: Generator, size: int) -> Floats:
    return rng.standard_normal(size, np.float32)


def generate_coloured_noise(rng: Generator, size: int) -> Floats:
    """Return noise of unit RMS with a random spectral slope and resonances."""
    length = fft.next_fast_len(size, real=True)
    spectrum = fft.rfft(generate_white_noise(rng, length))
    slope = np.linspace(0.02, 1, len(spectrum), dtype=np.float32) ** -rng.uniform(0, 1.2)
    resonances = np.exp(interpolate_points(rng.normal(0, 0.4, 12), len(spectrum)))
    return normalise_rms(fft.irfft(spectrum * slope * resonances, length)[:size])


def count_samples(seconds: float) -> int:
    return max(round(seconds * SAMPLE_RATE), 1)


def to_amplitude(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))


def interpolate_points(points: ArrayLike, size: int) -> Floats:
    """Interpolate evenly spaced ``points`` linearly to ``size`` values."""
    values = np.asarray(points, np.float64)
    positions = np.linspace(0, len(values) - 1, size)
    return np.interp(positions, np.arange(len(values)), values).astype(np.float32)


def normalise_rms(samples: Floats) -> Floats:
    return samples / np.float32(np.sqrt(np.mean(samples**2)) + 1e-12)


def apply_fades(samples: Floats, attack_s: float, release_s: float) -> Floats:
    time = np.arange(len(samples), dtype=np.float32) / SAMPLE_RATE
    attack, release = np.minimum(time / attack_s, 1), np.minimum(time[::-1] / release_s, 1)
    return np.asarray(samples * attack * release)


def add_samples(output: Floats, samples: Floats, offset: int) -> None:
    """Mix ``samples`` into ``output`` from ``offset``, truncated at the end of ``output``."""
    target = output[offset : offset + len(samples)]
    target += samples[: len(target)]


def change_speed(samples: Floats, speed: float) -> Floats:
    """Resample, which scales the pitch and the formants by ``speed``."""
    return np.asarray(soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE, "MQ"))


def vary_speed(samples: Floats, speeds: ArrayLike) -> Floats:
    """Resample at a speed that is interpolated through ``speeds``."""
    size = int(len(samples) / np.asarray(speeds).mean())
    positions = np.cumsum(interpolate_points(speeds, size), dtype=np.float64)
    oversampled = change_speed(samples, 0.25)  # keeps the linear interpolation error inaudible
    indices = np.arange(len(oversampled))
    return np.interp(4 * positions, indices, oversampled, right=0).astype(np.float32)


def apply_resonances(samples: Floats, formants_hz: ArrayLike, width_hz: float) -> Floats:
    """Filter by resonances that are interpolated through the rows of ``formants_hz``."""
    hop = _FILTER_HOP
    blocks = np.pad(samples, (hop, 2 * hop - len(samples) % hop)).reshape(-1, hop)
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    spectra = fft.rfft(np.hstack([blocks[:-1], blocks[1:]]) * window)
    bin_hz = np.linspace(0, SAMPLE_RATE / 2, hop + 1, dtype=np.float32)
    response = np.zeros(spectra.shape, np.float32)
    for index, track in enumerate(np.transpose(formants_hz)):
        offsets_hz = bin_hz - interpolate_points(track, len(spectra))[:, None]
        response += 0.7**index / (1 + (2 * offsets_hz / (width_hz * (1 + 0.3 * index))) ** 2) ** 0.7
    frames = fft.irfft(spectra * response) * window
    return np.asarray((frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(samples)])


def repeat_call(rng: Generator, create_call: Callable[[], Floats], pause_s: Range) -> Floats:
    """Return 3 to 6 s of calls with pauses between them."""
    output, offset = np.zeros(count_samples(rng.uniform(3, 6)), np.float32), 0
    while offset < len(output) - count_samples(0.3):
        call = create_call() * to_amplitude(rng.normal(0, 3))
        add_samples(output, call, offset)
        offset += len(call) + count_samples(draw_log_uniform(rng, *pause_s))
    return output


def extract_loudest(samples: Floats, seconds: float) -> Floats:
    """Return the excerpt of ``seconds`` with the most energy."""
    size = min(count_samples(seconds), len(samples))
    start = max(int(uniform_filter1d(samples**2, size).argmax()) - size // 2, 0)
    return samples[start : start + size]


def find_loud_spans(samples: Floats) -> Doubles:
    """Return the spans, in seconds, that stay within 20 dB of the peak for at least 0.1 s."""
    hop = count_samples(0.01)
    power = uniform_filter1d(np.diff(samples) ** 2, 4 * hop)[::hop]
    is_loud = np.pad(power > np.quantile(power, 0.95) / 100, 10)
    is_loud = binary_opening(binary_closing(is_loud, np.ones(8)), np.ones(10))
    return np.asarray((np.flatnonzero(np.diff(is_loud)).reshape(-1, 2) - 9) / 100, np.float64)
