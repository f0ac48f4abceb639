"""Times writing, reading and scoring synthetic events in each format, at two sizes.

The times are CPU seconds in this process, without imports. A ratio near 10 is linear growth.
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_table

import cryctl
from cryctl.annotations.writing import SUFFIXES

LABELS = ("cry", "babble", "laugh", "other")


def generate_events(count: int, directory: Path, seed: int) -> pl.DataFrame:
    """Return about two events a second, in one recording that does not exist."""
    random = np.random.default_rng(seed)
    starts = (np.arange(count) * 0.5 + random.uniform(0, 0.1, count)).round(3)
    ends = (starts + random.uniform(0.1, 0.35, count)).round(3)
    columns = {"start": starts, "end": ends, "label": random.choice(LABELS, count)}
    return pl.DataFrame({"path": str(directory / "day.wav"), **columns})


def write_its(events: pl.DataFrame, path: Path) -> None:
    segments = "".join(
        f'<Segment spkr="CHN" startTime="PT{start}S" endTime="PT{end}S" '
        f'startCry1="PT{start}S" endCry1="PT{end}S" />\n'
        for start, end in events.select("start", "end").iter_rows()
    )
    path.write_text(f"<ITS><Recording><Pause>{segments}</Pause></Recording></ITS>")


def write_events(events: pl.DataFrame, path: Path) -> None:
    if path.suffix == ".its":
        write_its(events, path)
    elif path.suffix == ".xlsx":
        events.write_excel(path)
    elif path.suffix == ".arff":
        cryctl.export(events, path)
    else:
        cryctl.export_annotations(events, path)


def measure_cpu[**P](function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    start = time.process_time()
    function(*args, **kwargs)
    return time.process_time() - start


def measure_format(suffix: str, count: int) -> tuple[float, float, float]:
    """Return the time to write, to read, and to read and score ``count`` events."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        path = directory / f"day{suffix}"
        truth, found = (generate_events(count, directory, seed) for seed in (0, 1))
        return (
            measure_cpu(write_events, truth, path),
            measure_cpu(cryctl.read_annotations, path, need_audio=False),
            measure_cpu(cryctl.score_events, path, found),
        )


def iter_rows(count: int) -> Iterator[list[str]]:
    for name, suffix in (SUFFIXES | {"its": ".its", "xlsx": ".xlsx", "arff": ".arff"}).items():
        measure_format(suffix, 10)  # Imports.
        small, large = measure_format(suffix, count // 10), measure_format(suffix, count)
        cells = [f"{b:.2f} (× {b / a:.0f})" for a, b in zip(small, large, strict=True)]
        yield [name, cells[0] if name in SUFFIXES else "", *cells[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    logging.getLogger("cryctl").setLevel(logging.ERROR)
    print_table(
        ["Format", "Write", "Read", "Read and score"], iter_rows(parser.parse_args().events)
    )


if __name__ == "__main__":
    main()
