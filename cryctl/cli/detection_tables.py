"""Prints the events and summaries of ``cryctl detect``."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from cryctl.cli.printing import print_json, print_line, print_table
from cryctl.detection.result import Detection
from cryctl.tables.table_io import format_csv, make_paths_relative

_TITLES = {"path": "file", "label": "class", "recorded_minutes": "minutes recorded"}


def print_detection(
    detection: Detection, *, as_json: bool, with_events: bool, csv_on_stdout: bool
) -> None:
    """Print the result. With ``csv_on_stdout``, the summaries go to standard error."""
    if as_json:
        print_json(_build_json(detection))
        return
    if with_events:
        events = make_paths_relative(detection.events, Path())
        _print_events(events, with_paths=len(detection.recordings) > 1)
    with redirect_stdout(sys.stderr if csv_on_stdout else sys.stdout):
        for index, table in enumerate(_select_summaries(detection)):
            if index:
                print_line()
            _print_summary(table, only_cry=detection.classes == ("cry",))


def format_offset(seconds: float) -> str:
    """Format an offset in a recording as ``h:mm:ss.ff``."""
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def _print_events(events: pl.DataFrame, *, with_paths: bool) -> None:
    if not sys.stdout.isatty():
        print(format_csv(events), end="", flush=True)
    elif events.height:
        names = ["path"] if with_paths else []
        if "time" in events.columns:  # to the second, so that a row fits in 80 columns
            names.append("time")
            events = events.with_columns(pl.col("time").str.replace_all(r"T|\..*", " "))
        table = events.select(*names, "label", "start", "end", "score")
        rows = (
            (*texts, format_offset(start), format_offset(end), f"{score:.2f}")
            for *texts, start, end, score in table.iter_rows()
        )
        print_table([_TITLES.get(name, name) for name in table.columns], rows, left=len(names) + 1)
        print_line()


def _select_summaries(detection: Detection) -> list[pl.DataFrame]:
    if detection.by:
        return [detection.summary]
    by_file, by_hour = detection.by_file, detection.by_hour.drop("start")
    if len(detection.recordings) == 1:
        return [by_file, by_hour.drop("path")]
    is_redundant = by_hour.height == by_file.height and not detection.metadata.start_times
    return [by_file] if is_redundant else [by_file, by_hour]


def _print_summary(table: pl.DataFrame, *, only_cry: bool) -> None:
    titles = _TITLES | {"minutes": "minutes crying" if only_cry else "minutes found"}
    table = make_paths_relative(table.drop("label") if only_cry else table, Path())
    rows = (
        (*("–" if key is None else key for key in keys), f"{recorded:.2f}", f"{minutes:.2f}", bouts)
        for *keys, recorded, minutes, bouts in table.rows()
    )
    print_table([titles.get(name, name) for name in table.columns], rows, left=table.width - 3)


def _build_json(detection: Detection) -> dict[str, Any]:
    # Through polars' writer, since a manifest's columns may hold dates and NaN.
    tables = {
        name: json.loads(make_paths_relative(getattr(detection, name), Path()).write_json())
        for name in ("events", "by_file", "by_hour", "summary")
    }
    settings = {name: getattr(detection, name) for name in ("model", "window", "hop", "bout_gap")}
    return tables | {"settings": settings | asdict(detection.hysteresis)}
