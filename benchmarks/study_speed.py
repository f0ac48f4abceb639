"""Times the summaries, the reports and ``describe`` at one size and at ten times that size.

    python benchmarks/study_speed.py

The inputs are synthetic events and measures, so no audio is decoded. A ratio of 10 is linear.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import cryctl
from cryctl.detection.recordings import read_recordings
from cryctl.detection.result import Detection
from cryctl.detection.scanning import Event, ScanResult
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.report.timeline import write_timeline_report

HOP = 1.0
MEASURE_COUNT = 11


def build_manifest(recording_count: int) -> pl.DataFrame:
    indices = range(recording_count)
    first_start = datetime(2026, 3, 1, 18, tzinfo=UTC)
    return pl.DataFrame(
        {
            "path": [f"/study/{index}.wav" for index in indices],
            "speaker": [f"infant{index // 5 % 200}" for index in indices],
            "age_weeks": [4 * (index % 5) for index in indices],
            "recorded_at": [str(first_start + timedelta(hours=23 * index)) for index in indices],
        }
    )


def build_scan_results(paths: pl.Series, seconds: float, event_count: int) -> list[ScanResult]:
    starts = np.linspace(0, seconds, event_count, endpoint=False).tolist()
    scores = np.random.default_rng(0).random((round(seconds / HOP), 1), np.float32)
    duration = min(2, seconds / event_count / 2)
    return [
        ScanResult(path, seconds, [Event(path, s, s + duration, "cry", 1) for s in starts], scores)
        for path in paths
    ]


def summarise_study(manifest: pl.DataFrame, results: list[ScanResult], report: Path | None) -> None:
    recordings = read_recordings(manifest, timezone="Europe/London")
    by = ("speaker", "date", "hour")
    detection = Detection(results, recordings, ("cry",), "cry", 1, HOP, HysteresisConfig(), by)
    assert detection.events.height and detection.summary.height
    if report:
        write_timeline_report(detection, report)


def list_jobs(scale: int, directory: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    for name, recording_count, seconds, event_count in (
        ("200 recordings of 16 h, 100,000 events", 20 * scale, 16 * 3600, 500),
        ("one recording of 160 h, 100,000 events", 1, 16 * 3600 * scale, 10_000 * scale),
        ("10,000 clips of 3 s", 1000 * scale, 3, 1),
    ):
        manifest = build_manifest(recording_count)
        job = partial(
            summarise_study, manifest, build_scan_results(manifest["path"], seconds, event_count)
        )
        yield f"events and summary: {name}", partial(job, None)
        yield f"the same with the report: {name}", partial(job, directory / "report.html")
    clips = build_manifest(20 * scale)[np.arange(10_000 * scale) // 500]
    values = np.random.default_rng(0).normal(size=(clips.height, MEASURE_COUNT))
    clips = clips.hstack(pl.DataFrame(values, [f"x{index}" for index in range(MEASURE_COUNT)]))
    yield (
        "describe --by age_weeks -o: 100,000 clips",
        partial(cryctl.describe, clips, by="age_weeks", features="x*", output=directory, jobs=1),
    )


def measure_cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def main() -> None:
    print("| Job | CPU s at a tenth | CPU s | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        small_jobs, large_jobs = (list_jobs(scale, Path(directory)) for scale in (1, 10))
        for (name, small_job), (_, large_job) in zip(small_jobs, large_jobs, strict=True):
            small_job()  # imports the libraries
            small, large = measure_cpu_seconds(small_job), measure_cpu_seconds(large_job)
            print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
