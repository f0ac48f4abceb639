"""Synthetic infant vocalisations for demos and tests. They are no evidence about real infants.

A clip is a few calls from a source-filter model (a pulse train through three formants) in room
noise. One parameter, distress, sets the calls' pitch, duration, level and roughness. The classes
draw it from overlapping distributions, and each infant has its own voice and room, so no
classifier can be perfect.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cryctl.plugin.contracts import RATE, Doubles, Floats

_MEAN_DISTRESS = {"neutral": 0.0, "fussing": 0.5, "crying": 1.0}
_DISTRESS_DEVIATION = 0.19
LABELS = tuple(_MEAN_DISTRESS)


@dataclass(frozen=True)
class SyntheticClip:
    """One labelled synthetic clip."""

    speaker: str
    label: str
    samples: Floats


@dataclass(frozen=True)
class InfantParameters:
    """The voice of a synthetic infant, and the noise of its room."""

    pitch_hz: float
    formant_scale: float
    gain_db: float
    noise_db: float
    noise_slope: float

    @classmethod
    def draw(cls, random: np.random.Generator) -> InfantParameters:
        """Return random parameters."""
        return cls(
            pitch_hz=random.uniform(330, 400),
            formant_scale=random.uniform(0.92, 1.08),
            gain_db=random.uniform(-3, 3),
            noise_db=random.uniform(-56, -48),
            noise_slope=random.uniform(0.4, 0.9),
        )


def generate_synthetic_clips(
    *, infants: int = 8, per_class: int = 6, seed: int = 0
) -> Iterator[SyntheticClip]:
    """Yield ``per_class`` clips of each class for each of ``infants`` speakers."""
    for number in range(1, infants + 1):
        random = np.random.default_rng([seed, number])
        infant = InfantParameters.draw(random)
        for label in LABELS:
            for _ in range(per_class):
                samples = synthesise_clip(label, infant, random)
                yield SyntheticClip(f"infant{number:02}", label, samples)


def synthesise_clip(label: str, infant: InfantParameters, random: np.random.Generator) -> Floats:
    """Return one to two seconds of an infant's calls in room noise."""
    calls = synthesise_calls(label, infant, random)
    noise = synthesise_noise(len(calls), infant.noise_slope, random)
    mixture = calls + scale_to_level(noise, infant.noise_db + random.normal(0, 2))
    return (mixture / max(1.0, 1.02 * np.abs(mixture).max())).astype(np.float32)


def synthesise_calls(label: str, infant: InfantParameters, random: np.random.Generator) -> Doubles:
    """Return one to two seconds of an infant's calls, without noise."""
    distress = random.normal(_MEAN_DISTRESS[label], _DISTRESS_DEVIATION)
    # Fussing has short calls; cooing and crying have long ones.
    call_seconds = np.interp(distress, [0, 0.5, 1], [0.4, 0.2, 0.75])
    source = np.zeros(512 * int(random.integers(36, 60)))
    position = int(random.uniform(0.03, 0.2) * RATE)
    while (remaining := len(source) - position) > 0.15 * RATE:
        length = min(remaining, int(call_seconds * random.lognormal(0, 0.25) * RATE))
        source[position : position + length] = _synthesise_source(length, distress, infant, random)
        position += length + int(random.uniform(0.08, 0.3) * RATE)
    calls = _apply_formants(source, distress, infant, random)
    return scale_to_level(calls, -30 + 10 * distress + infant.gain_db + random.normal(0, 2))


def synthesise_noise(length: int, slope: float, random: np.random.Generator) -> Doubles:
    """Return periodic noise whose amplitude falls with frequency to the power ``slope``."""
    frequencies = np.fft.rfftfreq(length, 1 / RATE)
    spectrum = np.fft.rfft(random.normal(size=length)) / (frequencies + 100) ** slope
    return np.fft.irfft(spectrum, length)


def scale_to_level(samples: Doubles, level_db: float) -> Doubles:
    """Scale ``samples`` to an RMS level of ``level_db`` relative to full scale."""
    return np.asarray(samples * 10 ** (level_db / 20) / samples.std())


def _synthesise_source(
    length: int, distress: float, infant: InfantParameters, random: np.random.Generator
) -> Doubles:
    """Return the glottal source of one call: a rising and falling pulse train with aspiration."""
    position = np.linspace(0, 1, length)
    contour = np.sin(np.pi * position ** random.uniform(0.6, 1.2)).clip(0)
    roughness = np.clip(distress, 0, 1.3) ** 2
    knot_count = length // 160 + 2
    jitter = np.interp(position, np.linspace(0, 1, knot_count), random.normal(size=knot_count))
    octaves = 0.4 * distress + random.normal(0, 0.07) + (0.1 + 0.2 * distress) * (contour - 0.6)
    pitch = infant.pitch_hz * 2 ** (octaves + (0.004 + 0.025 * roughness) * jitter)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    # The geometric series of the harmonics below the Nyquist frequency, in closed form.
    decay = 0.6 + 0.2 * np.clip(distress, -0.3, 1.3)
    harmonic_count = int(0.48 * RATE / pitch.max())
    ratio = decay * np.exp(1j * phase)
    pulses = (ratio * (1 - ratio**harmonic_count) / (1 - ratio)).real
    subharmonic = 1 + 0.3 * roughness * random.random() * np.sin(phase / 2)
    aspiration = (0.02 + 0.12 * roughness) * random.normal(size=length)
    return np.asarray(np.sqrt(contour) * (pulses * subharmonic + aspiration))


def _apply_formants(
    source: Doubles, distress: float, infant: InfantParameters, random: np.random.Generator
) -> Doubles:
    frequencies = np.fft.rfftfreq(len(source), 1 / RATE)
    # The mouth opens with distress, which raises the first formant.
    centres = np.array([850 + 300 * distress, 2700, 4800]) * random.lognormal(0, 0.08, 3)
    response = sum(
        weight / (1 + 1j * (frequencies - centre * infant.formant_scale) / (0.15 * centre))
        for weight, centre in zip((1.0, 0.8, 0.4), centres, strict=True)
    )
    return np.fft.irfft(np.fft.rfft(source) * response, len(source))
