"""One breath cycle of synthetic crying, for the demo's long recordings.

The short clips of ``synthetic`` are too regular for a detector that was trained on real cries.
This model adds what marks a real one: an unsteady pitch, an opening mouth, stretches of
dysphonation, sobs at the end of the expiration, an audible inspiration, and reverberation.
"""

import numpy as np

from cryctl.corpus.synthetic import InfantParameters, scale_to_level
from cryctl.plugin.contracts import RATE, Doubles

_MAX_HARMONIC_HZ = 7000
_FFT_SIZE = 1 << 16
_REVERBERATION_SAMPLES = 3000


def synthesise_cry(infant: InfantParameters, random: np.random.Generator) -> Doubles:
    """Return a wail, any sobs and the following inspiration: two to three seconds in all."""

    def create_pause(min_seconds: float, max_seconds: float) -> Doubles:
        return np.zeros(int(random.uniform(min_seconds, max_seconds) * RATE))

    pitch_hz = 1.13 * infant.pitch_hz * random.lognormal(0, 0.06)
    parts = [_synthesise_phonation(random.uniform(0.8, 1.9), pitch_hz, infant, random)]
    for _ in range(random.integers(4)):
        sob = _synthesise_phonation(random.uniform(0.08, 0.2), 0.95 * pitch_hz, infant, random)
        parts += [create_pause(0.04, 0.1), 0.8 * sob]
    inspiration = _synthesise_phonation(0.12, 1.8 * pitch_hz, infant, random, aspiration=0.5)
    parts += [create_pause(0.06, 0.12), 0.4 * inspiration, create_pause(0.1, 0.2)]
    return scale_to_level(_add_reverberation(np.concatenate(parts), random), -22 + infant.gain_db)


def _synthesise_phonation(
    seconds: float,
    pitch_hz: float,
    infant: InfantParameters,
    random: np.random.Generator,
    aspiration: float = 0.08,
) -> Doubles:
    """Add harmonics whose amplitudes follow three moving formants."""
    times = np.arange(int(seconds * RATE)) / RATE

    def draw_modulation(rate_hz: float) -> Doubles:
        knots = random.normal(size=int(seconds * rate_hz) + 3)
        return np.interp(times, np.linspace(0, seconds, len(knots)), knots)

    position = times / seconds
    contour = 0.5 * (np.sin(np.pi * position**0.7) ** 0.6 - 0.7)
    octaves = contour + 0.09 * draw_modulation(5) + 0.02 * draw_modulation(25)
    pitch = pitch_hz * 2**octaves
    phase = (np.cumsum(pitch / RATE) % 1 * 2 * np.pi).astype(np.float32)
    mouth_opening = 0.3 + 0.7 * np.minimum(position / 0.3, 1) + 0.15 * draw_modulation(4)
    formants = (  # Centre, bandwidth and gain.
        (1000 + 650 * mouth_opening, 420, 1.0),
        (3000 + 150 * draw_modulation(4), 630, 0.5),
        (5200, 700, 0.15),
    )
    samples = np.zeros(len(times))
    for harmonic in range(1, int(_MAX_HARMONIC_HZ / pitch.max()) + 1):
        amplitude = sum(
            gain / (1 + ((harmonic * pitch - centre * infant.formant_scale) / bandwidth) ** 2)
            for centre, bandwidth, gain in formants
        )
        samples += amplitude * np.exp(0.45 * draw_modulation(8)) * np.sin(harmonic * phase)
    samples *= 1 + 0.8 * draw_modulation(300) * (draw_modulation(3) + 0.3).clip(0, 1)
    samples += aspiration * random.normal(size=len(times))
    envelope = np.minimum(times / 0.1, (seconds - times) / 0.035).clip(0, 1)
    return np.asarray(samples * envelope * np.exp(0.12 * draw_modulation(12)))


def _add_reverberation(samples: Doubles, random: np.random.Generator) -> Doubles:
    decay = np.exp(-5 * np.linspace(0, 1, _REVERBERATION_SAMPLES))
    impulse_response = decay * random.normal(size=_REVERBERATION_SAMPLES)
    impulse_response *= 0.4 / np.linalg.norm(impulse_response)
    impulse_response[0] = 1
    spectrum = np.fft.rfft(samples, _FFT_SIZE) * np.fft.rfft(impulse_response, _FFT_SIZE)
    return np.fft.irfft(spectrum)[: len(samples)]
