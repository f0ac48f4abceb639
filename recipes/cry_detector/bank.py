"""Renders the training sounds into a bank of labelled spectrograms.

Waveform augmentation is done here, once per clip. ``scenes`` mixes the clips anew at each step.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cryctl.extractors.spectrogram import to_decibels
from cryctl.plugin.contracts import Indices
from recipes.cry_detector import effects
from recipes.cry_detector.dataset import SAMPLE_RATE, PreparedDataset, Recording
from recipes.cry_detector.remixes import Sound
from recipes.cry_detector.signals import count_samples, generate_white_noise

NO_RECORDING = -1
_NOISE_SECONDS = 160


class FrameLabel(IntEnum):
    CRY = 0
    BABBLE = 1
    OTHER = 2
    PAUSE = 3
    """Between the labelled segments of a recording of an infant."""
    UNCERTAIN = 4
    """Excluded from the loss."""


@dataclass(frozen=True)
class Category:
    """One kind of training sound."""

    name: str
    share: float
    """The sampling weight, which also scales the number of clips in the bank."""
    sources: tuple[str, ...]
    """The categories of the recordings that ``transform`` receives. Empty for a synthesiser."""
    transform: Callable[[Generator, Sound], Sound]
    label: FrameLabel = FrameLabel.OTHER
    """Unless this is ``OTHER``, the frames get the labels of the sound's spans."""
    background_share: float = 0
    """The sampling weight as the background of another clip."""
    is_ambiguous: bool = False
    """Whether some of its clips may rightly be taken for crying, so that mining must skip it."""

    @property
    def is_mined(self) -> bool:
        return self.label == FrameLabel.OTHER and not self.is_ambiguous


class Bank(NamedTuple):
    """Clips of any length, concatenated."""

    levels: NDArray[np.float16]
    """``(frames, bands)`` in decibels. A clip's loud frames have a total power of about 0 dB."""
    labels: NDArray[np.int8]
    offsets: Indices
    """Each clip's first frame. This and the next three arrays have a value per clip."""
    lengths: Indices
    categories: Indices
    recordings: Indices
    """The index of the source recording in the dataset, or ``NO_RECORDING``."""
    noise_levels: NDArray[np.float32]
    """The spectrogram of white noise with a mean total power of 0 dB."""


def load_bank(
    dataset: PreparedDataset, categories: Sequence[Category], clips_per_share: int
) -> Bank:
    """Return the bank. Each category is rendered once, and cached in the dataset's directory."""
    parts = [dict(np.load(cache_category(dataset, one, clips_per_share))) for one in categories]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    noise = generate_white_noise(np.random.default_rng(0), count_samples(_NOISE_SECONDS))
    noise_power = effects.apply_filterbank(effects.compute_power_spectra(noise))
    return Bank(
        offsets=np.cumsum(arrays["lengths"]) - arrays["lengths"],
        categories=np.repeat(range(len(parts)), [len(part["lengths"]) for part in parts]),
        noise_levels=to_decibels(noise_power / noise_power.sum(axis=1).mean()),
        **arrays,
    )


def cache_category(dataset: PreparedDataset, category: Category, clips_per_share: int) -> Path:
    """Render ``category`` unless its file exists, and return the file's path."""
    clip_count = max(round(category.share * clips_per_share), 1)
    path = dataset.directory / "bank" / f"{category.name}-{clip_count}.npz"
    if path.exists():
        return path
    rng, recordings = (
        np.random.default_rng(zlib.crc32(path.name.encode())),
        dataset.list_recordings(),
    )
    indices = _draw_recordings(rng, recordings, category, clip_count)
    clips = []
    for index in indices:
        sound = Sound(np.empty(0, np.float32))
        if index != NO_RECORDING:
            recording = recordings[index]
            spans = {label: recording.get_spans(label) for label in recording.spans}
            sound = Sound(dataset.read_samples(recording), spans)
        clips.append(render_clip(rng, category, sound))
    levels, labels = map(np.concatenate, zip(*clips, strict=True))
    lengths = [len(clip_labels) for _, clip_labels in clips]
    path.parent.mkdir(exist_ok=True)
    np.savez(path, levels=levels, labels=labels, lengths=lengths, recordings=indices)
    return path


def render_clip(
    rng: Generator, category: Category, source: Sound
) -> tuple[NDArray[np.float16], NDArray[np.int8]]:
    """Return the levels and the frame labels of one random transform of ``source``."""
    sound = category.transform(rng, source)
    # A shorter hop stretches the duration without the artefacts of a vocoder.
    hop = round(effects.FRAME_HOP / sound.stretch)
    spectra = effects.compute_power_spectra(effects.apply_recording_chain(rng, sound.samples), hop)
    if sound.formant_ratio != 1:
        spectra = effects.shift_formants(spectra, sound.formant_ratio)
    if sound.cutoff_hz:
        spectra = effects.apply_low_pass(spectra, sound.cutoff_hz, rng.uniform(1, 2.5))
    power = effects.apply_filterbank(spectra)
    totals = power.sum(axis=1)
    power /= max(np.quantile(totals, 0.98), totals.max() / 30, 1e-12)

    labels = np.full(len(power), FrameLabel.OTHER, np.int8)
    if category.label != FrameLabel.OTHER:
        labels[:] = FrameLabel.PAUSE
        for name, spans in sound.spans.items():
            for start, end in np.round(spans * SAMPLE_RATE / hop).astype(int).tolist():
                labels[start:end] = FrameLabel[name.upper()]
    return to_decibels(power).astype(np.float16), labels


def _draw_recordings(
    rng: Generator, recordings: Sequence[Recording], category: Category, count: int
) -> Indices:
    """Draw each group in proportion to the square root of its recordings or labelled segments."""
    if not category.sources:
        return np.full(count, NO_RECORDING)
    weights = np.array(
        [one.category in category.sources and one.is_trainable for one in recordings], float
    )
    if category.sources == ("homebank",):
        weights *= np.sqrt([len(one.get_spans(category.label.name.lower())) for one in recordings])
    else:
        sizes = Counter(
            one.group for one, weight in zip(recordings, weights, strict=True) if weight
        )
        weights /= np.sqrt([sizes.get(one.group, 1) for one in recordings])
    return rng.choice(len(recordings), count, p=weights / weights.sum())
