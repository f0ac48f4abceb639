"""Synthetic versions of the sounds that are most often mistaken for crying.

Each ``synthesise_`` function returns a few seconds of one random source. The parameter ranges are
wide on purpose: they must surround the real sounds, of which the corpora have few.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from cryctl.plugin.contracts import Doubles, Floats
from recipes.cry_detector.dataset import SAMPLE_RATE
from recipes.cry_detector.signals import (
    apply_fades,
    apply_resonances,
    count_samples,
    draw_item,
    draw_log_uniform,
    draw_smooth_curve,
    generate_white_noise,
    interpolate_points,
    normalise_rms,
    repeat_call,
)

_HARMONIC_NUMBERS = np.arange(1, 41)


@dataclass(frozen=True)
class _Voice:
    """A source-filter model, with the parameters that stay constant between calls."""

    tilt: float
    width_hz: float
    jitter: float
    breathiness: float
    roughness: float

    @classmethod
    def draw(cls, rng: Generator, max_breathiness: float, max_jitter: float = 0.018) -> Self:
        return cls(
            tilt=rng.uniform(-0.3, 1.4),
            width_hz=draw_log_uniform(rng, 110, 500),
            jitter=draw_log_uniform(rng, 0.001, max_jitter),
            breathiness=draw_log_uniform(rng, max_breathiness / 12, max_breathiness),
            roughness=rng.uniform(0.15, 0.9) * (rng.random() < 0.4),
        )

    def render_call(self, rng: Generator, pitch_hz: Floats, formants_hz: ArrayLike) -> Floats:
        def draw_curve(knots_per_second: float) -> Floats:
            return draw_smooth_curve(rng, len(pitch_hz), knots_per_second)

        pitch_hz = pitch_hz * np.exp(self.jitter * (draw_curve(150) + draw_curve(18)))
        amplitudes = _HARMONIC_NUMBERS**-self.tilt * np.exp(rng.normal(0, 0.3, 40))
        source = _sum_harmonics(pitch_hz, amplitudes)
        if self.roughness:
            subharmonic = _sum_harmonics(pitch_hz / draw_item(rng, (2, 2, 3, 5)), [1])
            modulator = draw_item(rng, (subharmonic, draw_curve(400)))
            source *= 1 + self.roughness * modulator * np.clip(draw_curve(5) + 0.5, 0, 1)
        noise_levels = self.breathiness * np.exp(0.5 * draw_curve(6))
        if rng.random() < 0.3:  # real voices become aperiodic in places
            noise_levels += np.clip(draw_curve(4), 0, 1)
        source += noise_levels * generate_white_noise(rng, len(source))
        source *= np.exp(0.22 * draw_curve(8) + 0.07 * draw_curve(60))
        return normalise_rms(apply_resonances(source, formants_hz, self.width_hz))


def synthesise_meows(rng: Generator) -> Floats:
    """Return arches of pitch during which the mouth opens and closes."""
    voice, pitch_hz = _Voice.draw(rng, 0.2), draw_log_uniform(rng, 330, 1000)
    mean_seconds, second_hz = draw_log_uniform(rng, 0.45, 1.6), rng.uniform(2000, 3600)
    closed_hz, open_hz = draw_log_uniform(rng, 500, 1100), draw_log_uniform(rng, 1100, 2100)

    def create_meow() -> Floats:
        seconds = mean_seconds * draw_log_uniform(rng, 0.7, 1.4)
        arch = np.array([-0.22, 0.02, 0.05, 0, -0.08, -0.25]) * rng.uniform(0.2, 1.5)
        contour = pitch_hz * np.exp(rng.normal(arch, 0.045) + rng.normal(0, 0.07))
        opening = np.clip(rng.normal([0, 0.7, 1, 0.8, 0.4, 0], 0.15), 0, 1)
        second = second_hz * interpolate_points([1.15, 1.05, 0.9, rng.uniform(0.5, 0.8)], 6)
        formants = np.c_[closed_hz + (open_hz - closed_hz) * opening, second, second + 1300]
        call = voice.render_call(rng, _interpolate_contour(contour, seconds), formants)
        call *= _interpolate_contour(0.2 + opening, seconds)
        return apply_fades(call, draw_log_uniform(rng, 0.02, 0.15), seconds * rng.uniform(0.1, 0.5))

    return repeat_call(rng, create_meow, (0.25, 2))


def synthesise_bleats(rng: Generator) -> Floats:
    """Return calls with a deep tremolo, as of sheep, goats and horses."""
    voice, pitch_hz = _Voice.draw(rng, 0.5), draw_log_uniform(rng, 140, 600)
    tremolo_hz, depth, tract_scale = (
        rng.uniform(7, 16),
        rng.uniform(0.2, 0.9),
        rng.uniform(0.9, 1.5),
    )
    formants = tract_scale * np.array([[480, 1950, 2600], [680, 1750, 2550], [700, 1400, 2600]])

    def create_bleat() -> Floats:
        arch = np.exp(rng.normal([-0.1, 0.03, 0, -0.03, -0.12], 0.04))
        contour = _interpolate_contour(pitch_hz * arch, draw_log_uniform(rng, 0.5, 1.4))
        tremolo = depth * _sum_harmonics(np.full(len(contour), tremolo_hz, np.float32), [1]) * 0.7
        call = voice.render_call(rng, contour * (1 + rng.uniform(0.02, 0.1) * tremolo), formants)
        return apply_fades(call * (1 + tremolo), 0.04, 0.15)

    return repeat_call(rng, create_bleat, (0.3, 2))


def synthesise_calls(rng: Generator) -> Floats:
    """Return one stereotyped call, repeated, as of crows, pigs, gulls and puppies."""
    voice, pitch_hz = _Voice.draw(rng, 1.0, max_jitter=0.06), draw_log_uniform(rng, 180, 1500)
    seconds, pause_s = draw_log_uniform(rng, 0.12, 1.4), draw_log_uniform(rng, 0.06, 0.9)
    shape = rng.normal(0, draw_log_uniform(rng, 0.04, 0.3), rng.integers(3, 7))
    formants = np.sort(rng.uniform(400, 3600, 3)) * np.exp(rng.normal(0, 0.08, (3, 3)))
    fades_s = seconds * draw_log_uniform(rng, 0.02, 0.4), seconds * draw_log_uniform(rng, 0.05, 0.7)

    def create_call() -> Floats:
        points = np.minimum(pitch_hz * np.exp(rng.normal(shape, 0.025)), 3000)
        contour = _interpolate_contour(points, seconds * draw_log_uniform(rng, 0.85, 1.2))
        return apply_fades(voice.render_call(rng, contour, formants), *fades_s)

    return repeat_call(rng, create_call, (pause_s, 1.8 * pause_s))


def synthesise_creaks(rng: Generator) -> Floats:
    """Return stick-slip tones, as of hinges, whose pitch wanders and jumps."""
    pitch_hz, amplitudes = draw_log_uniform(rng, 150, 1300), _draw_timbre(rng)

    def create_creak() -> Floats:
        points = pitch_hz * np.exp(
            rng.normal(0, draw_log_uniform(rng, 0.08, 0.35), rng.integers(3, 8))
        )
        contour = _interpolate_contour(points, draw_log_uniform(rng, 0.2, 2))
        size = len(contour)
        contour *= np.exp(draw_log_uniform(rng, 0.005, 0.06) * draw_smooth_curve(rng, size, 40))
        contour *= 1.2 ** np.round(rng.uniform(0, 0.7) * draw_smooth_curve(rng, size, 6))
        noise = draw_log_uniform(rng, 0.02, 0.4) * generate_white_noise(rng, size)
        envelope = np.exp(0.6 * draw_smooth_curve(rng, size, 14))
        return apply_fades((_sum_harmonics(contour, amplitudes) + noise) * envelope, 0.03, 0.05)

    return _add_body_resonances(rng, repeat_call(rng, create_creak, (0.1, 1.5)))


def synthesise_siren(rng: Generator) -> Floats:
    """Return a wail, a yelp or a two-tone horn."""
    size = count_samples(rng.uniform(3, 6))
    cycle = (np.arange(size) / count_samples(draw_log_uniform(rng, 0.15, 7)) + rng.random()) % 1
    sine, arch = 0.5 - 0.5 * np.cos(2 * np.pi * cycle), np.sin(np.pi * cycle**0.6) ** 0.7
    shape = draw_item(rng, (sine, arch, arch, cycle, 1 - cycle, np.round(cycle) / 2))
    contour = draw_log_uniform(rng, 300, 900) * draw_log_uniform(rng, 1.3, 2.6) ** shape
    contour *= 1 + 0.002 * draw_smooth_curve(rng, size, 30)
    envelope = np.exp(0.4 * draw_smooth_curve(rng, size, draw_log_uniform(rng, 1, 15)))
    return _add_body_resonances(rng, _sum_harmonics(contour, _draw_timbre(rng)) * envelope)


def _interpolate_contour(points: ArrayLike, seconds: float) -> Floats:
    """Return a smooth curve through evenly spaced ``points``, with a value per sample."""
    values = np.asarray(points)
    spline = PchipInterpolator(np.linspace(0, 1, len(values)), values)
    return interpolate_points(spline(np.linspace(0, 1, 48)), count_samples(seconds))


def _sum_harmonics(pitch_hz: Floats | Doubles, amplitudes: ArrayLike) -> Floats:
    """Return a tone of unit RMS, without the harmonics that would alias."""
    cycles = np.cumsum(pitch_hz / SAMPLE_RATE, dtype=np.float64)
    phases, tone = (cycles % 1 * 2 * np.pi).astype(np.float32), np.zeros(len(cycles), np.float32)
    audible = np.asarray(amplitudes, np.float32)[: int(SAMPLE_RATE / 2 / pitch_hz.min())]
    for number, amplitude in enumerate(audible, 1):
        tone += amplitude * np.sin(number * phases) * (number * pitch_hz < SAMPLE_RATE / 2)
    return normalise_rms(tone)


def _draw_timbre(rng: Generator) -> Floats:
    amplitudes = _HARMONIC_NUMBERS ** -rng.uniform(0, 1.6) * np.exp(rng.normal(0, 0.6, 40))
    amplitudes[1::2] *= draw_item(rng, (1, 1, 0.15))
    return np.asarray(amplitudes, np.float32)


def _add_body_resonances(rng: Generator, samples: Floats) -> Floats:
    body = apply_resonances(
        samples, rng.uniform(300, 3500, (1, 4)), draw_log_uniform(rng, 100, 900)
    )
    return normalise_rms(body) + normalise_rms(samples) * np.float32(draw_log_uniform(rng, 0.03, 1))
