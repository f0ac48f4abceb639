"""``cryctl review``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from cryctl.cli import options
from cryctl.cli.detect import StartTime, TimeFormat, Timezone


def review(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...", help="Recordings, directories or manifests; or a review to resume."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.csv",
            help="The review to write. If DATA is a review: a copy without labels, for a second "
            "listener. [default: review.csv]",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model", metavar="MODEL", help="The detector: a file or a name. [default: cry]"
        ),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="The number of windows. A larger one extends an existing review. [default: 200]",
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Give equal shares to the groups of a manifest column, path, date or hour.",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Random seed. [default: 0]")
    ] = None,
    detector_class: Annotated[
        str | None,
        typer.Option(
            "--class", metavar="LABEL", help="The model's class to stratify by. [default: cry]"
        ),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL,...",
            help="The page's labels, beside unsure. [default: cry,fuss,babble,laugh,other]",
        ),
    ] = None,
    no_serve: Annotated[
        bool, typer.Option("--no-serve", help="Only write the review, to label it elsewhere.")
    ] = False,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print the page's URL without opening it.")
    ] = False,
    port: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            show_default=False,
            help="The page's port on 127.0.0.1. [default: any free port]",
        ),
    ] = 0,
    speaker: options.Speaker = None,
    columns: options.Column = None,
    start_time: StartTime = None,
    time_format: TimeFormat = None,
    timezone: Timezone = None,
    channel: options.Channel = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Label a random sample of two-second windows, for estimate and adapt.

    The sample is stratified by the detector's score and includes undetected time. Its order is
    random, so a review that stops early is still valid. A rerun never replaces labels.

    \b
    Examples:
      cryctl review recordings/ --by speaker
      cryctl review review.csv                  resume
      cryctl review review.csv --count 400      extend
      cryctl review review.csv -o second.csv    copy for a second listener
    """
    from cryctl.operations.review import create_review

    rows = create_review(
        data,
        output=output,
        model=model,
        count=count,
        by=by,
        seed=seed,
        detector_class=detector_class,
        speaker=speaker,
        columns=options.parse_columns(columns),
        start_time=start_time or (),
        time_format=time_format,
        timezone=timezone,
        channel=channel,
        skip_bad=skip_bad,
        jobs=jobs,
        scheduler=scheduler,
        serve=not no_serve,
        labels=() if labels is None else labels.split(","),
        port=port,
        open_browser=not no_browser,
    )
    logging.getLogger(__name__).info(
        "%d of %d windows are labelled.", rows["label"].count(), rows.height
    )
