"""Speed, memory and live latency of ``detect`` with the built-in detector, on ESC-10 in a loop."""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
import wave
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import harness
import numpy as np
from workloads import encode_pcm

from cryctl.audio.samples import read_audio, write_wav
from cryctl.plugin.contracts import RATE, Floats

HOUR = 3600
CLIP_COUNT = 2000
CLIP_SECONDS = 3
NOISE_DBFS = -55


def iter_clips(corpora: Path) -> Iterator[Floats]:
    """Yield five-second clips indefinitely. Every third is a cry."""
    paths = sorted((corpora / "esc10").glob("*/*"))
    cries = [path for path in paths if path.parent.name == "baby_cry"]
    others = [path for path in paths if path not in cries]
    random = np.random.default_rng(0)
    for pool in cycle([others, cries, others]):
        yield read_audio(pool[random.integers(len(pool))])


def generate_pink_noise(sample_count: int) -> Floats:
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(sample_count))
    frequencies = np.fft.rfftfreq(sample_count, 1 / RATE).clip(min=20)
    noise = np.fft.irfft(spectrum / np.sqrt(frequencies), sample_count)
    return (noise / noise.std() * 10 ** (NOISE_DBFS / 20)).astype(np.float32)


def write_loop(samples: Floats, seconds: float, path: Path) -> Path:
    pcm, byte_count = encode_pcm(samples), 2 * round(RATE * seconds)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for start in range(0, byte_count, len(pcm)):
            file.writeframes(pcm[: byte_count - start])
    return path


def iter_workloads(
    sound: Floats, hours: float, directory: Path
) -> Iterator[tuple[str, float, Path]]:
    """Yield each input's description, duration in seconds and path."""
    seconds = hours * HOUR
    yield "a minute", 60, write_loop(sound, 60, directory / "minute.wav")
    path = write_loop(sound, seconds, directory / "sound.wav")
    yield f"{hours:g} hours of continuous sound", seconds, path
    # A minute of sound in every four, over continuous noise.
    night = np.pad(sound.reshape(-1, 60 * RATE), ((0, 0), (0, 180 * RATE))).ravel()
    path = write_loop(night + generate_pink_noise(len(night)), seconds, directory / "night.wav")
    yield f"{hours:g} hours, three quarters room noise", seconds, path
    (directory / "clips").mkdir()
    for index, clip in enumerate(islice(cycle(sound.reshape(-1, CLIP_SECONDS * RATE)), CLIP_COUNT)):
        write_wav(directory / f"clips/{index:04}.wav", clip)
    yield f"{CLIP_COUNT} clips of {CLIP_SECONDS} s", CLIP_COUNT * CLIP_SECONDS, directory / "clips"


def iter_speed_rows(
    sound: Floats, arguments: argparse.Namespace, directory: Path
) -> Iterator[list[str]]:
    for name, seconds, path in iter_workloads(sound, arguments.hours, directory):
        command = "detect", path, "--jobs", 1
        result = harness.run_cryctl(*command, cwd=directory)
        speedup = ""
        if arguments.previous:
            previous = harness.run_process(
                "env", "-u", "PYTHONPATH", arguments.previous, *command, cwd=directory
            )
            speedup = f"{previous.cpu_s / result.cpu_s:.1f}"
        figures = f"{result.cpu_s:.2f}", f"{seconds / result.cpu_s:.0f}", f"{result.peak_mb:.0f}"
        yield [name, *figures, speedup]


def measure_parallel_speedup(path: Path) -> float:
    """Return the wall time on one core divided by that on two."""
    one, two = (harness.run_cryctl("detect", path, "--jobs", jobs).wall_s for jobs in (1, 2))
    return one / two


def measure_latencies(sound: Floats, seconds: int) -> list[float]:
    """Pipe audio in real time, and return the delay from each event's end to its output."""
    command = sys.executable, "-m", "cryctl", "detect", "-", "--rate", str(RATE)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        start = time.monotonic()

        def write_blocks() -> None:
            for index, block in enumerate(np.split(sound[: seconds * RATE], 50 * seconds), 1):
                time.sleep(max(0, start + index / 50 - time.monotonic()))
                process.stdin.write(encode_pcm(block))
            process.stdin.close()

        threading.Thread(target=write_blocks).start()
        arrivals = [(time.monotonic() - start, line) for line in process.stdout]
    return [arrival - float(line.split(b",")[2]) for arrival, line in arrivals[1:]]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--previous", type=Path, help="another release's cryctl, to compare with")
    parser.add_argument("--hours", type=float, default=8, help="the long recordings' duration")
    parser.add_argument("--live-seconds", type=int, default=90, help="0 skips the latency test")
    arguments = parser.parse_args()
    sound = np.concatenate(list(islice(iter_clips(arguments.corpora), 61)))[: 300 * RATE]
    with tempfile.TemporaryDirectory() as directory:
        header = "Input, 16 kHz WAV", "CPU seconds", "× real time", "Peak MB", "× previous"
        harness.print_table(header, iter_speed_rows(sound, arguments, Path(directory)))
        speedup = measure_parallel_speedup(Path(directory) / "sound.wav")
    print(f"\nOne recording on two cores: {speedup:.2f} times as fast in wall time.")
    if arguments.live_seconds:
        latencies = measure_latencies(sound, arguments.live_seconds)
        print(
            f"Live, {len(latencies)} events: printed a median of {np.median(latencies):.2f} s "
            f"and at most {max(latencies):.2f} s after their end."
        )


if __name__ == "__main__":
    main()
