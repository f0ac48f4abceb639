"""Scores ``adapt`` on the homebank recordings, with a simulated listener.

A review is drawn from the first half of each recording. The simulated listener copies LENA's
automatic labels, so every score is agreement with LENA. The second halves are then scanned.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import polars as pl

import cryctl
from cryctl.audio.samples import read_audio, write_wav
from cryctl.plugin.contracts import RATE
from cryctl.spans import compute_overlaps

LABELS = {"cry": "cry", "babble": "babble", "uncertain": "unsure"}
MIN_OVERLAP_SECONDS = {"sensitive": 0.2, "majority": 1.0}
"""For each listener, the time that a label needs within a window. Other windows are ``other``."""


def split_recordings(segments: pl.DataFrame, source: Path, directory: Path) -> dict[str, float]:
    """Write each recording's halves and a manifest for each half, and return the split times."""
    split_times = {}
    for path, speaker in segments.select("path", "speaker").unique(maintain_order=True).rows():
        samples = read_audio(source / path)
        split_times[speaker] = len(samples) // (4 * RATE) * 2.0
        for half, part in enumerate(np.split(samples, [int(split_times[speaker]) * RATE])):
            write_wav(directory / f"{speaker}-{half}.wav", part)
    for half in 0, 1:
        paths = [f"{speaker}-{half}.wav" for speaker in split_times]
        manifest = pl.DataFrame({"path": paths, "speaker": list(split_times)})
        manifest.write_csv(directory / f"half{half}.csv")
    return split_times


def get_spans(table: pl.DataFrame, speaker: str, label: str) -> np.ndarray:
    return table.filter(speaker=speaker, label=label).select("start", "end").to_numpy()


def label_review(review: pl.DataFrame, segments: pl.DataFrame, listener: str) -> pl.DataFrame:
    labels = []
    for speaker, start, end in review.select("speaker", "start", "end").rows():
        window = np.array([[start, end]])
        overlaps = {
            answer: compute_overlaps(get_spans(segments, speaker, label), window)[0]
            for label, answer in LABELS.items()
        }
        answer = max(overlaps, key=overlaps.__getitem__)
        labels.append(answer if overlaps[answer] >= MIN_OVERLAP_SECONDS[listener] else "other")
    return review.with_columns(label=pl.Series(labels))


def measure_marked_time(model: object, directory: Path, truth: pl.DataFrame) -> list[float]:
    """Return the percentage of cry time and of babble time in events, on the second halves."""
    events = cryctl.detect(directory / "half1.csv", model=model, jobs=1).events
    percentages = []
    for label in "cry", "babble":
        marked = total = 0.0
        for speaker in truth["speaker"].unique():
            spans = get_spans(truth, speaker, label)
            marked += compute_overlaps(get_spans(events, speaker, "cry"), spans).sum()
            total += np.diff(spans).sum()
        percentages.append(100 * marked / total)
    return percentages


def iter_rows(arguments: argparse.Namespace, directory: Path) -> Iterator[list[object]]:
    source = arguments.corpora / "homebank"
    segments = pl.read_csv(source / "segments.csv")
    split_times = split_recordings(segments, source, directory)
    truth = segments.with_columns(
        pl.col("start", "end") - pl.col("speaker").replace_strict(split_times)
    )
    truth = truth.filter(pl.col("start") >= 0)
    for model in arguments.model:
        name = Path(model).name
        yield (
            name,
            "not adapted",
            "",
            *(f"{x:.1f}" for x in measure_marked_time(model, directory, truth)),
            "",
        )
        reviews = [
            cryctl.create_review(
                directory / "half0.csv",
                output=directory / f"review-{name}-{seed}.csv",
                model=model,
                count=arguments.count,
                seed=seed,
                jobs=1,
            )
            for seed in range(arguments.seeds)
        ]
        for listener in MIN_OVERLAP_SECONDS:
            results = []
            for review in reviews:
                labelled, start = label_review(review, segments, listener), time.process_time()
                adaptation = cryctl.adapt_detector(
                    labelled, model=model, plugin=arguments.plugin, jobs=1
                )
                seconds = time.process_time() - start
                marked = measure_marked_time(adaptation.model, directory, truth)
                results.append([adaptation.windows, *marked, seconds])
            windows, cry, babble, seconds = np.transpose(results)
            ranges = (f"{x.mean():.1f} ({x.min():.1f}–{x.max():.1f})" for x in (cry, babble))
            yield name, listener, f"{windows.mean():.0f}", *ranges, f"{seconds.mean():.1f}"


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--model", nargs="+", default=["cry"], help="the base detectors")
    parser.add_argument("--plugin", default="stbf", help="the second stage's classifier")
    parser.add_argument("--count", type=int, default=200, help="the windows in each review")
    parser.add_argument("--seeds", type=int, default=3, help="the number of reviews")
    header = "Base", "Listener", "Windows trained", "Cry time found, %", "Babble time marked, %"
    with tempfile.TemporaryDirectory() as directory:
        rows = iter_rows(parser.parse_args(), Path(directory))
        harness.print_table([*header, "adapt, CPU s"], rows)


if __name__ == "__main__":
    main()
