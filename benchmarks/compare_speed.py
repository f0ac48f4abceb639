"""The ComParE extractor against openSMILE: CPU time per call and per process, and peak memory."""

import csv
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import harness
import numpy as np

from cryctl.audio.samples import read_audio, write_wav
from cryctl.extractors.compare import Compare
from cryctl.plugin.contracts import RATE, Floats

OPENSMILE_SCRIPT = """
import sys, opensmile
opensmile.Smile(opensmile.FeatureSet.ComParE_2016).process_file(sys.argv[1])
"""


def read_clips(manifest: Path) -> list[Floats]:
    with manifest.open(encoding="utf-8") as file:
        paths = [manifest.parent / row["path"] for row in csv.DictReader(file)]
    return [np.clip(read_audio(path), -1, 32767 / 32768) for path in paths]


def measure_cpu_time(extract: Callable[[Floats], object], clips: Sequence[Floats]) -> float:
    extract(clips[0][:RATE])
    start = time.process_time()
    for samples in clips:
        extract(samples)
    return time.process_time() - start


def format_row(name: str, cryctl_s: float, opensmile_s: float) -> list[str]:
    return [name, f"{cryctl_s:.3f} s", f"{opensmile_s:.2f} s", f"{opensmile_s / cryctl_s:.1f}"]


def run_extract(data: Path, directory: Path) -> harness.ProcessResult:
    table = directory / f"{data.stem}.parquet"
    return harness.run_cryctl(
        "extract", data, "--plugin", "compare", "--jobs", 1, "--output", table
    )


def measure_processes(corpora: Path, directory: Path) -> Iterator[list[str]]:
    manifest = corpora / "emodb/paper.csv"
    opensmile_s = harness.run_baseline(manifest, "--extract-only")["extract_cpu_s"]
    cryctl_s = run_extract(manifest, directory).cpu_s
    yield format_row("EmoDB: `cryctl extract`, against extraction alone", cryctl_s, opensmile_s)
    clip = directory / "long.wav"
    write_wav(clip, np.resize(read_audio(min(manifest.parent.rglob("*.flac"))), 600 * RATE))
    cryctl_result = run_extract(clip, directory)
    opensmile_result = harness.run_process(sys.executable, "-c", OPENSMILE_SCRIPT, clip)
    yield format_row(
        "A 10-minute clip: whole processes", cryctl_result.cpu_s, opensmile_result.cpu_s
    )
    ratio = opensmile_result.peak_mb / cryctl_result.peak_mb
    yield [
        "Peak memory of those processes",
        f"{cryctl_result.peak_mb:.0f} MB",
        f"{opensmile_result.peak_mb:.0f} MB",
        f"{ratio:.1f}",
    ]


def measure_calls(corpora: Path) -> Iterator[list[str]]:
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016)
    speech = read_clips(corpora / "emodb/paper.csv")
    minute = np.concatenate(speech)[: 60 * RATE]
    for name, clips in {
        "EmoDB's clips": speech,
        "Corvin's cries": read_clips(corpora / "corvin/pain.csv"),
        "One 60 s clip": [minute],
        "120 half-second clips": np.split(minute, 120),
    }.items():
        opensmile_s = measure_cpu_time(lambda samples: smile(samples, RATE), clips)
        yield format_row(
            f"{name}, from Python", measure_cpu_time(Compare().extract, clips), opensmile_s
        )


def measure_all(corpora: Path) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as directory:
        yield from measure_processes(corpora, Path(directory))
    yield from measure_calls(corpora)


if __name__ == "__main__":
    options = harness.create_parser(__doc__).parse_args()
    harness.print_table(["Work", "cryctl", "openSMILE", "Ratio"], measure_all(options.corpora))
