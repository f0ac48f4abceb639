"""The simulated recording chain: room, microphone, codec and spectrogram.

Every category goes through the same chain, so that no effect predicts the class.
"""

import io
from functools import cache

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy import fft

from cryctl.extractors.spectrogram import HOP, WINDOW, create_filterbank, create_window, to_decibels
from cryctl.plugin.contracts import RATE, Floats
from recipes.cry_detector.dataset import SAMPLE_RATE
from recipes.cry_detector.signals import (
    count_samples,
    draw_log_uniform,
    generate_coloured_noise,
    generate_white_noise,
    normalise_rms,
    to_amplitude,
)

FRAME_HOP = HOP * SAMPLE_RATE // RATE
_FRAME_LENGTH = WINDOW * SAMPLE_RATE // RATE
_BIN_HZ = fft.rfftfreq(_FRAME_LENGTH, 1 / SAMPLE_RATE).astype(np.float32)
_ENVELOPE_WIDTH_HZ = 300


def apply_recording_chain(rng: Generator, samples: Floats) -> Floats:
    """Apply a random subset of reverberation, soft clipping and a speech codec."""
    samples = normalise_rms(np.pad(samples, (0, count_samples(0.1))))
    if rng.random() < 0.5:
        samples = _add_reverberation(rng, samples)
    if rng.random() < 0.15:
        samples = np.tanh(samples * draw_log_uniform(rng, 1.5, 8) / (np.abs(samples).max() + 1e-9))
    if rng.random() < 0.2:
        noise = generate_coloured_noise(rng, len(samples)) * to_amplitude(rng.uniform(-55, -20))
        samples = _apply_codec(rng, normalise_rms(samples) + noise)
    return samples


def compute_power_spectra(samples: Floats, hop: int = FRAME_HOP) -> Floats:
    """Return the ``(frames, bins)`` that the ``spectrogram`` extractor has below 4 kHz."""
    frames = sliding_window_view(np.pad(samples, _FRAME_LENGTH // 2), _FRAME_LENGTH)[:-1:hop]
    spectra = fft.rfft(frames * create_window(_FRAME_LENGTH))
    return np.asarray(spectra.real**2 + spectra.imag**2)


def shift_formants(spectra: Floats, ratio: float) -> Floats:
    """Scale the frequency axis of the spectral envelope by ``ratio``, and keep the harmonics."""
    original, shifted = (spectra @ _create_smoothing(scale) for scale in (1, round(ratio, 2)))
    return np.asarray(spectra * np.clip(shifted / (original + 1e-20), 0.03, 30))


def apply_low_pass(spectra: Floats, cutoff_hz: float, order: float) -> Floats:
    return np.asarray(spectra / (1 + (_BIN_HZ / cutoff_hz) ** (2 * order)))


def apply_filterbank(spectra: Floats) -> Floats:
    return np.asarray(spectra @ create_filterbank()[: len(_BIN_HZ)])


def compute_levels(samples: Floats) -> Floats:
    """Return the ``spectrogram`` stream of unaugmented ``samples``."""
    return to_decibels(apply_filterbank(compute_power_spectra(samples)))


@cache
def _create_smoothing(ratio: float) -> Floats:
    distances = (_BIN_HZ[:, None] - np.minimum(_BIN_HZ / ratio, 3700)) / _ENVELOPE_WIDTH_HZ
    weights = np.exp(-0.5 * np.minimum(distances**2, 40))  # larger exponents give slow subnormals
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def _add_reverberation(rng: Generator, samples: Floats) -> Floats:
    size = count_samples(draw_log_uniform(rng, 0.12, 0.9))
    decay = np.geomspace(1, 1e-3, size, dtype=np.float32)
    response = normalise_rms(generate_white_noise(rng, size) * decay)
    response *= to_amplitude(rng.uniform(-18, 5)) / np.float32(np.sqrt(size))
    response[0] = 1
    length = fft.next_fast_len(len(samples) + size, real=True)
    output = fft.irfft(fft.rfft(samples, length) * fft.rfft(response, length), length)
    return np.asarray(output[: len(samples)])


def _apply_codec(rng: Generator, samples: Floats) -> Floats:
    """Apply GSM or Opus at 6 to 14 kbit/s, which resemble the AMR of most phone cries."""
    file, samples = io.BytesIO(), samples * np.float32(0.7 / np.abs(samples).max())
    if rng.random() < 0.85:  # Opus takes ten times as long
        soundfile.write(file, samples, SAMPLE_RATE, "GSM610", format="WAV")
    else:
        level = rng.uniform(0.968, 1)
        soundfile.write(file, samples, SAMPLE_RATE, "OPUS", format="OGG", compression_level=level)
    file.seek(0)
    return np.asarray(soundfile.read(file, len(samples), dtype="float32")[0])
