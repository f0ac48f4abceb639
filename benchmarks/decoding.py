"""Times decoding audio as mono at 16 kHz, on one thread, without imports.

The baselines are soundfile with soxr, which is what ``librosa.load`` runs, and a plain loop over
PyAV's frames. Formats that the corpora lack are synthesised from a minute of ESC-10.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
from harness import create_parser, print_table

from cryctl.audio.samples import read_audio, write_wav

CORPUS_PATTERNS = {
    "FLAC, 16 kHz (EmoDB)": "emodb/audio/*.flac",
    "Ogg Vorbis, 44.1 kHz (ESC-10)": "esc10/*/*.ogg",
    "3GP, AMR (Donate-a-cry)": "donateacry/audio/*.3gp",
    "CAF, ADPCM (Donate-a-cry)": "donateacry/audio/*.caf",
}


def read_with_soundfile(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample_to_16_khz(samples.mean(axis=1), rate)


def read_with_pyav(path: Path) -> np.ndarray:
    with av.open(path) as container:
        converter = av.AudioResampler("fltp")
        frames = [part for frame in container.decode(audio=0) for part in converter.resample(frame)]
    samples = np.hstack([frame.to_ndarray() for frame in frames]).mean(axis=0)
    return resample_to_16_khz(samples, frames[0].sample_rate)


def resample_to_16_khz(samples: np.ndarray, rate: int) -> np.ndarray:
    return samples if rate == 16_000 else soxr.resample(samples, rate, 16_000)


def measure_speed(read: Callable[[Path], np.ndarray], files: Sequence[Path]) -> float | None:
    """Return the best of three real-time factors in CPU time; ``None`` if ``read`` fails."""
    best = 0.0
    for _ in range(3):
        start = time.process_time()
        try:
            seconds = sum(len(read(path)) for path in files) / 16_000
        except soundfile.LibsndfileError:
            return None
        best = max(best, seconds / (time.process_time() - start))
    return best


def iter_inputs(corpora: Path, scratch: Path) -> Iterator[tuple[str, list[Path]]]:
    for name, pattern in CORPUS_PATTERNS.items():
        yield name, sorted(corpora.glob(pattern))[::10]
    minute = np.concatenate([read_audio(p) for p in sorted(corpora.glob("esc10/*/*.ogg"))[::34]])
    for index, clip in enumerate(np.array_split(minute, 120)):
        write_wav(scratch / f"{index}.wav", clip)
    yield "WAV, 16 kHz, half a second each", sorted(scratch.glob("*.wav"))
    upsampled = soxr.resample(minute, 16_000, 44_100).clip(-1, 1)
    for suffix in ("wav", "mp3"):
        path = scratch / f"stereo.{suffix}"
        soundfile.write(path, np.c_[upsampled, upsampled[::-1]], 44_100)
        yield f"{suffix.upper()}, 44.1 kHz stereo", [path]


def measure_row(name: str, files: Sequence[Path]) -> list[str]:
    speed = measure_speed(read_audio, files) or 0
    baselines = (measure_speed(read, files) for read in (read_with_soundfile, read_with_pyav))
    return [name, f"{speed:,.0f}", *(f"{speed / b:.1f}" if b else "unsupported" for b in baselines)]


def main() -> None:
    corpora = create_parser(__doc__).parse_args().corpora
    with tempfile.TemporaryDirectory() as directory:
        rows = (measure_row(name, files) for name, files in iter_inputs(corpora, Path(directory)))
        print_table(["Input", "× real time", "× soundfile", "× plain PyAV"], rows)


if __name__ == "__main__":
    main()
