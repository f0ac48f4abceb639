"""``cryctl detect``."""

import logging
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from cryctl.cli import options


def _make_option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


StartTime = Annotated[
    list[str] | None,
    _make_option(
        "TIME",
        "The recording's start, as 21:30 or '2026-03-14 21:30'. Repeat it to give one per file.",
    ),
]
TimeFormat = Annotated[
    str | None,
    _make_option(
        "FORMAT", "Find the start in each file name with a strptime pattern, as %Y%m%d_%H%M%S."
    ),
]
Timezone = Annotated[
    str | None,
    _make_option("ZONE", "The time zone of clock times, as Europe/London; for daylight saving."),
]


def detect(
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA...|-",
            help="Recordings, directories or manifests, or - for standard input.",
        ),
    ],
    output: Annotated[
        str | None,
        _make_option(
            "FILE|DIRECTORY/",
            "Write the events as .csv, .tsv, .parquet, .txt (Audacity), .TextGrid, .rttm, .eaf or "
            ".childproject.csv. A directory gets one file per recording.",
            "--output",
            "-o",
        ),
    ] = None,
    format: Annotated[
        str | None,
        _make_option(
            "NAME",
            "For a directory: csv, tsv, parquet, audacity, textgrid, rttm, eaf or childproject.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        _make_option(
            "COLUMN", "Summarise by a manifest's column, path, date or hour. May be repeated."
        ),
    ] = None,
    summary: Annotated[
        Path | None,
        _make_option("FILE", "Write each group's minutes and bouts as .csv, .tsv or .parquet."),
    ] = None,
    bout_gap: Annotated[
        float | None, _make_option("SECONDS", "Events closer than this are one bout. [default: 1]")
    ] = None,
    speaker: options.Speaker = None,
    columns: options.Column = None,
    start_time: StartTime = None,
    time_format: TimeFormat = None,
    timezone: Timezone = None,
    model: Annotated[
        str | None,
        _make_option("MODEL", "A model file, or the name of an installed model. [default: cry]"),
    ] = None,
    classes: Annotated[
        list[str] | None,
        _make_option("LABEL", "A class to report. [default: set by the model]", "--class"),
    ] = None,
    threshold: Annotated[
        float | None, _make_option("SCORE", "The score that an event must reach.")
    ] = None,
    release: Annotated[
        float | None,
        _make_option("SCORE", "An event extends down to this. [default: follows --threshold]"),
    ] = None,
    merge_gap: Annotated[
        float | None, _make_option("SECONDS", "Merge events closer than this.")
    ] = None,
    min_length: Annotated[
        float | None, _make_option("SECONDS", "Drop shorter events, after merging.")
    ] = None,
    hop: Annotated[
        float | None,
        _make_option("SECONDS", "The step between windows. [default: a quarter of a window]"),
    ] = None,
    scores: Annotated[
        Path | None, _make_option("FILE", "Also write the score at each hop, as .csv or .parquet.")
    ] = None,
    report: options.Report = None,
    rate: Annotated[
        int | None, _make_option("HZ", "Standard input is raw mono 16-bit samples at this rate.")
    ] = None,
    channel: options.Channel = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Find the crying in long recordings or a live stream.

    Without -o, it prints the events as a table on a terminal and as CSV into a pipe. Minutes and
    bouts follow, by file and by hour, or by the --by columns.

    \b
    Examples:
      cryctl detect night.wav
      cryctl detect night.wav --start-time 21:30 -o night.TextGrid --report night.html
      cryctl detect manifest.csv -o events.csv --by speaker --by date --summary days.csv
      cryctl detect recordings/ --model model.cry --class laugh -o events.csv
      arecord -q -f S16_LE -r 16000 -t raw | cryctl detect - --rate 16000
    """
    from cryctl.cli.detection_tables import print_detection
    from cryctl.cli.live import LiveSession
    from cryctl.detection.bouts import BOUT_GAP
    from cryctl.detection.recordings import STREAM, create_stream_recording
    from cryctl.operations.detect import detect as run_detection

    live = None
    if STREAM in data:
        if len(data) > 1:
            raise typer.BadParameter("expected either - or files, not both.", param_hint="DATA")
        if sys.stdin is None or sys.stdin.isatty():
            raise typer.BadParameter("- expects audio on standard input.", param_hint="DATA")
        live = LiveSession(create_stream_recording(start_time or (), timezone))
    with live.handle_signals() if live else nullcontext():
        detection = run_detection(
            live.open_input() if live else data,
            model=model,
            classes=classes or (),
            threshold=threshold,
            release=release,
            min_length=min_length,
            merge_gap=merge_gap,
            hop=hop,
            rate=rate,
            channel=channel,
            speaker=speaker,
            columns=options.parse_columns(columns),
            start_time=start_time or (),
            time_format=time_format,
            timezone=timezone,
            by=by or (),
            bout_gap=BOUT_GAP if bout_gap is None else bout_gap,
            output=output,
            format=format,
            summary=summary,
            scores=scores or False,
            report=report,
            on_event=live.print_event if live and not as_json else None,
            stop=live.stop if live else None,
            jobs=jobs,
            scheduler=scheduler,
            skip_bad=skip_bad,
        )
    print_detection(
        detection,
        as_json=as_json,
        with_events=output is None and not (live and live.event_count),
        csv_on_stdout=(output is None or live is not None) and not sys.stdout.isatty(),
    )
    log = logging.getLogger(__name__)
    if output is not None:
        log.info("Wrote %d events to %s.", detection.events.height, output)
    if summary is not None:
        log.info("Wrote %d summary rows to %s.", detection.summary.height, summary)
    if live and live.exit_status:
        raise typer.Exit(live.exit_status)
