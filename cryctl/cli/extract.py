"""``cryctl extract``."""

from pathlib import Path
from typing import Annotated

import typer

import cryctl
from cryctl.cli import options
from cryctl.cli.printing import print_json


def extract(
    context: typer.Context,
    data: Annotated[Path, typer.Argument(metavar="DATA", help=options.DATA_HELP)] = Path(),
    plugin: Annotated[
        list[str] | None,
        typer.Option(metavar="EXTRACTOR", help="May be repeated. [default: compare and auditory]"),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The feature table to write.")
    ] = Path("features.parquet"),
    settings: options.Settings = None,
    preset: options.Preset = None,
    speaker: options.Speaker = None,
    label: options.Label = None,
    columns: options.Column = None,
    coverage: options.Coverage = None,
    channel: options.Channel = None,
    window: options.Window = None,
    background: options.Background = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Extract a feature table from recordings.

    An interrupted run resumes when it is run again.

    \b
    Examples:
      cryctl extract
      cryctl extract recordings --speaker '^([^_]+)_' --plugin cry -o cries.parquet
    """
    cryctl.extract(
        data,
        plugin=plugin or (),
        output=output,
        settings=options.parse_settings(settings),
        preset=preset,
        **options.get_data_options(context),
    )
    if as_json:
        print_json(cryctl.inspect(output))
