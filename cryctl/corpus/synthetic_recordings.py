"""Long synthetic home recordings: bouts of crying, fussing and babble among household noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

import numpy as np

from cryctl.corpus.synthetic import (
    InfantParameters,
    scale_to_level,
    synthesise_calls,
    synthesise_noise,
)
from cryctl.corpus.synthetic_cry import synthesise_cry
from cryctl.plugin.contracts import RATE, Doubles, Floats

_CLIP_CLASSES = {"fuss": "fussing", "babble": "neutral"}
_FIRST_START = datetime(2026, 3, 2, 18, 55)
_VISIT_INTERVAL = timedelta(weeks=13)
_AGES_MONTHS = (2, 5)
_CLIPS_PER_CLASS = 16
"""A recording reuses this many clips of a class at several gains, since synthesis is slow."""
_NOISE_LOOP_SAMPLES = 1 << 18


@dataclass(frozen=True)
class SyntheticRecording:
    """One synthetic recording with its ground truth."""

    speaker: str
    age_months: int
    recorded_at: datetime
    samples: Floats
    bouts: list[tuple[float, float, str]]
    """The start and end in seconds, and the label: ``cry``, ``fuss`` or ``babble``."""


def generate_synthetic_recordings(
    *, infants: int = 2, minutes: float = 10, seed: int = 0
) -> Iterator[SyntheticRecording]:
    """Yield a recording of each infant at each of two ages. Older infants cry less."""
    for number in range(1, infants + 1):
        random = np.random.default_rng([seed, number])
        infant = InfantParameters.draw(random)
        for visit, age_months in enumerate(_AGES_MONTHS):
            cry_fraction = 0.3 / (1 + visit) / number**0.5
            samples, bouts = _synthesise_recording(infant, minutes, cry_fraction, random)
            recorded_at = _FIRST_START + visit * _VISIT_INTERVAL + timedelta(days=number - 1)
            yield SyntheticRecording(f"infant{number:02}", age_months, recorded_at, samples, bouts)


def _synthesise_recording(
    infant: InfantParameters, minutes: float, cry_fraction: float, random: np.random.Generator
) -> tuple[Floats, list[tuple[float, float, str]]]:
    @cache
    def get_clip(label: str, index: int) -> Doubles:
        if label == "cry":
            return synthesise_cry(infant, random)
        return synthesise_calls(_CLIP_CLASSES[label], infant, random)

    noise = synthesise_noise(_NOISE_LOOP_SAMPLES, infant.noise_slope, random)
    noise = scale_to_level(noise, infant.noise_db - 6)
    samples = np.resize(noise.astype(np.float32), round(60 * minutes * RATE))
    bouts: list[tuple[float, float, str]] = []
    position = cry_samples = 0
    while True:
        position += int(random.uniform(2, 10) * RATE)
        if cry_samples < cry_fraction * position and random.random() < 0.7:
            label, clip_count = "cry", random.integers(3, 11)
        else:
            label, clip_count = str(random.choice(["fuss", "babble", ""])), random.integers(2, 7)
        if label:
            indices = random.integers(_CLIPS_PER_CLASS, size=clip_count)
            sound = np.concatenate([get_clip(label, int(index)) for index in indices])
        else:
            sound = _synthesise_household_sound(random)
        end = position + len(sound)
        if end > len(samples):
            return samples.clip(-1, 1), bouts
        # The infant's distance from the microphone varies from bout to bout.
        samples[position:end] += sound * 10 ** (random.uniform(-12, 0) / 20)
        if label:
            bouts.append((round(position / RATE, 3), round(end / RATE, 3), label))
        cry_samples += len(sound) * (label == "cry")
        position = end


def _synthesise_household_sound(random: np.random.Generator) -> Doubles:
    """Return two to four seconds of knocking, beeping or running water."""
    times = np.arange(4096 * random.integers(8, 16)) / RATE
    cycle = times % random.uniform(0.3, 0.7)
    fade = np.sin(np.pi * times / times[-1]).clip(0) ** 0.5
    match random.integers(3):
        case 0:
            sound = np.exp(-40 * cycle) * synthesise_noise(len(times), 1.2, random)
        case 1:
            envelope = np.sin(np.pi * np.minimum(cycle / 0.2, 1))
            sound = envelope * np.sin(2 * np.pi * random.uniform(700, 2000) * times)
        case _:
            sound = synthesise_noise(len(times), 0.2, random)
    return scale_to_level(sound * fade, -32)
