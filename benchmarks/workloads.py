"""Inputs for the timings, generated from the corpora in a scratch directory. Each is a manifest."""

import csv
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from cryctl import RATE, Floats
from cryctl.audio.samples import read_audio, write_wav

type LabelledClip = tuple[Floats, str, str]
"""Samples, label and speaker."""

DESCRIPTIONS = {
    "clip": "one EmoDB clip",
    "corpus": "EmoDB: 493 clips, 7 classes",
    "tenfold": "EmoDB ten times, each with different added noise",
    "stereo": "Corvin as 44.1 kHz stereo WAV: 2 classes",
    "mp3": "Corvin as 44.1 kHz stereo MP3",
    "phone": "Donate-a-cry's 309 CAF and 3GP uploads",
    "short": "2000 half-second clips of EmoDB, in 30 arbitrary classes",
    "long": "four clips of ten minutes",
    "cried": "5587 one-second clips of EmoDB, as 20 speakers and 3 classes",
}


class Workloads:
    """Generates each input on first use."""

    def __init__(self, corpora: Path, scratch: Path):
        self._corpora, self._scratch = corpora, scratch

    def __getitem__(self, name: str) -> Path:
        unchanged = {"corpus": "emodb/paper.csv", "phone": "donateacry/reasons.csv"}
        if name in unchanged:
            return self._corpora / unchanged[name]
        manifest = self._scratch / name / "manifest.csv"
        if not manifest.exists():
            suffix = "mp3" if name == "mp3" else "wav"
            write = _write_stereo if name in ("stereo", "mp3") else write_wav
            _write_corpus(manifest, self._generate_clips(name), write, suffix)
        return manifest

    def _generate_clips(self, name: str) -> Iterator[LabelledClip]:
        if name in ("stereo", "mp3"):
            yield from _read_corpus(self._corpora / "corvin/pain.csv")
            return
        speech = list(_read_corpus(self["corpus"]))
        random = np.random.default_rng(0)

        def perturb_clip(index: int, length: int | None = None) -> Floats:
            samples = speech[index % len(speech)][0]
            if length:
                start = random.integers(len(samples) - length)
                samples = samples[start : start + length]
            return 0.5 * samples + 1e-3 * random.standard_normal(len(samples), np.float32)

        emotions = sorted({label for _, label, _ in speech})
        counts = {"clip": 1, "tenfold": 10 * len(speech), "short": 2000, "long": 4, "cried": 5587}
        for index in range(counts[name]):
            _, label, speaker = speech[index % len(speech)]
            if name == "short":
                yield perturb_clip(index, RATE // 2), f"class{(index % len(speech)) % 30}", speaker
            elif name == "cried":
                half = f"{speaker}-{index % len(speech) % 2}"
                yield perturb_clip(index, RATE), f"class{emotions.index(label) % 3}", half
            elif name == "long":
                joined = np.concatenate(
                    [perturb_clip(row) for row in random.permutation(len(speech))]
                )
                yield joined[: 600 * RATE], label, speaker
            else:
                yield perturb_clip(index), label, speaker


def encode_pcm(samples: Floats) -> bytes:
    """Return raw 16-bit samples, as ``detect -`` and ``monitor -`` read them."""
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def _read_corpus(manifest: Path) -> Iterator[LabelledClip]:
    with manifest.open(newline="") as file:
        for row in csv.DictReader(file):
            yield read_audio(manifest.parent / row["path"]), row["label"], row["speaker"]


def _write_corpus(
    manifest: Path,
    clips: Iterable[LabelledClip],
    write: Callable[[Path, Floats], None],
    suffix: str,
) -> None:
    manifest.parent.mkdir(parents=True, exist_ok=True)
    rows = ["path,label,speaker\n"]
    for index, (samples, label, speaker) in enumerate(clips):
        write(manifest.with_name(f"{index}.{suffix}"), samples)
        rows.append(f"{index}.{suffix},{label},{speaker}\n")
    manifest.write_text("".join(rows))


def _write_stereo(path: Path, samples: Floats) -> None:
    channel = soxr.resample(samples, RATE, 44_100)
    soundfile.write(path, np.c_[channel, 0.8 * channel], 44_100)
