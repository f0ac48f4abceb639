"""Transforms that turn a real recording into a training sound.

A network can tell a synthetic voice from a real one, and may then take every real, high voice for
a cry. These sounds keep a real voice source, so only pitch, formants and timing separate them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from cryctl.plugin.contracts import Doubles, Floats
from recipes.cry_detector.dataset import SAMPLE_RATE
from recipes.cry_detector.signals import (
    Range,
    add_samples,
    apply_fades,
    apply_resonances,
    change_speed,
    count_samples,
    draw_excerpt,
    draw_item,
    draw_log_uniform,
    draw_smooth_curve,
    extract_loudest,
    find_loud_spans,
    generate_white_noise,
    interpolate_points,
    normalise_rms,
    repeat_call,
    to_amplitude,
    vary_speed,
)


@dataclass(frozen=True)
class Sound:
    """A waveform, and the changes that are still to be made to its spectrogram."""

    samples: Floats
    spans: Mapping[str, Doubles] = field(default_factory=dict)
    """The labelled segments in seconds, by label."""
    stretch: float = 1
    """The factor on the duration, at constant pitch."""
    formant_ratio: float = 1
    cutoff_hz: float | None = None


def perturb_excerpt(
    rng: Generator,
    sound: Sound,
    speed: Range = (0.8, 1.25),
    stretch: Range = (0.7, 1.45),
    formants: Range = (0.88, 1.14),
    seconds: float = 7,
    anchor: str | None = None,
) -> Sound:
    """Return an excerpt at a random speed, around a segment labelled ``anchor``, if any."""
    mean_speed, factor = draw_log_uniform(rng, *speed), draw_log_uniform(rng, *stretch)
    size = count_samples(seconds * mean_speed / factor)
    if anchor:
        centre = count_samples(rng.choice(sound.spans[anchor]).mean())
        start = max(centre - int(size * rng.uniform(0.3, 0.9)), 0)
    else:
        start = int(rng.integers(max(len(sound.samples) - size, 0) + 1))
    samples = sound.samples[start : start + size]
    if not sound.spans and np.abs(samples).max() < 0.1 * np.abs(sound.samples[::7]).max():
        samples = extract_loudest(draw_excerpt(rng, sound.samples, 30), size / SAMPLE_RATE)
    # A varying speed gives each call a pitch contour that no recording has.
    depth = draw_item(rng, (0, 0.04, 0.08))
    curve = draw_smooth_curve(rng, len(samples), draw_log_uniform(rng, 1, 4))[::80]
    speeds = mean_speed * np.exp(depth * curve)
    output = vary_speed(samples, speeds) if depth else change_speed(samples, mean_speed)
    times = (start + np.cumsum(interpolate_points(speeds, len(output)), dtype=float)) / SAMPLE_RATE
    spans = {name: np.searchsorted(times, old) / SAMPLE_RATE for name, old in sound.spans.items()}
    return Sound(output, spans, factor, draw_log_uniform(rng, *formants))


def resequence_calls(
    rng: Generator,
    sound: Sound,
    speed: Range,
    stretch: Range,
    formants: Range,
    pause_s: Range,
    max_call_s: Range = (5, 5),
    cutoff_hz: Range | None = None,
    bend: float = 0.06,
) -> Sound:
    """Play the loud segments of a recording in a random order and rhythm."""
    calls = sound.spans.get("cry", np.empty((0, 2)))
    if not len(calls):
        calls = find_loud_spans(sound.samples)
    if not len(calls):
        calls = np.array([[0, len(sound.samples) / SAMPLE_RATE]])
    mean_speed, factor = draw_log_uniform(rng, *speed), draw_log_uniform(rng, *stretch)
    mean_pause = draw_log_uniform(rng, *pause_s) / factor
    output, spans = np.zeros(count_samples(7 / factor), np.float32), []
    offset = 0
    while offset < len(output) - count_samples(0.3):
        start, end = rng.choice(calls)
        call = sound.samples[count_samples(max(start - 0.04, 0)) : count_samples(end + 0.06)]
        seconds = draw_log_uniform(rng, *max_call_s) * mean_speed / factor
        call = extract_loudest(draw_excerpt(rng, call, 2 * seconds), seconds)
        call = vary_speed(call, mean_speed * np.exp(rng.normal(0, bend, 4) + rng.normal(0, 0.04)))
        call = apply_fades(call, 0.03, 0.05) * to_amplitude(rng.normal(0, 2))
        add_samples(output, call, offset)
        spans.append((offset + count_samples(0.03), offset + len(call) - count_samples(0.04)))
        offset += len(call) + count_samples(mean_pause * draw_log_uniform(rng, 0.5, 2))
    return Sound(
        output,
        {"cry": np.array(spans) / SAMPLE_RATE},
        factor,
        draw_log_uniform(rng, *formants),
        cutoff_hz and draw_log_uniform(rng, *cutoff_hz),
    )


def remix_laughter(rng: Generator, sound: Sound, speed: Range) -> Sound:
    """Cut a loud syllable into the bursts of a laugh: a train that falls in pitch and level."""
    voice = change_speed(draw_excerpt(rng, sound.samples, 5), draw_log_uniform(rng, *speed))
    syllable = extract_loudest(draw_excerpt(rng, voice, 2), 0.5)
    period, breath_level = 1 / rng.uniform(3.6, 7.5), draw_log_uniform(rng, 0.03, 0.6)
    formants = np.array([[900, 1900, 3300]]) * np.exp(rng.normal(0, 0.15, 3))

    def create_burst(seconds: float, ratio: float) -> Floats:
        piece = extract_loudest(draw_excerpt(rng, syllable, 0.35), seconds * ratio)
        voiced = normalise_rms(
            vary_speed(piece, ratio * np.exp(rng.normal([0, 0.05, -0.12], 0.06)))
        )
        breath = apply_resonances(generate_white_noise(rng, count_samples(period)), formants, 400)
        burst = apply_fades(normalise_rms(breath), 0.03, period / 2) * np.float32(breath_level)
        burst = np.pad(burst, (0, max(len(voiced) + count_samples(0.02) - len(burst), 0)))
        add_samples(burst, apply_fades(voiced, 0.012, seconds * 0.6), count_samples(0.02))
        return np.pad(burst, (0, count_samples(period * rng.uniform(0, 0.15))))

    def create_laugh() -> Floats:
        rise, fall, decay_db = rng.uniform(0, 0.35), rng.uniform(-0.01, 0.06), rng.uniform(0, 1.5)
        bursts = []
        for index in range(rng.integers(3, 11)):
            is_long = index == 0 and rng.random() < 0.3
            seconds = rng.uniform(0.2, 0.45) if is_long else period * rng.uniform(0.3, 0.7)
            burst = create_burst(seconds, np.exp(rise - fall * index + rng.normal(0, 0.08)))
            bursts.append(burst * to_amplitude(rng.normal(-decay_db * index, 2.5)))
        if rng.random() < 0.6:  # an inspiratory squeal
            bursts.append(create_burst(rng.uniform(0.12, 0.35), draw_log_uniform(rng, 1.4, 2.6)))
        return np.concatenate(bursts)

    return Sound(repeat_call(rng, create_laugh, (0.05, 0.9)))


def reverse_excerpt(rng: Generator, sound: Sound) -> Sound:
    """Return an excerpt played backwards, which has a cry's spectrum without its time course."""
    excerpt = perturb_excerpt(rng, sound)
    return replace(excerpt, samples=excerpt.samples[::-1].copy())
