"""``cryctl predict``."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

import cryctl
from cryctl.cli import experiment_options, options
from cryctl.cli.printing import format_percent, print_json, print_table


def predict(
    context: typer.Context,
    data: experiment_options.DataList = None,
    model: Annotated[
        str,
        typer.Option(
            "--model", metavar="MODEL", help="A model file, or the name of an installed model."
        ),
    ] = "model.cry",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .csv, .tsv or .parquet file to write."
        ),
    ] = None,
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
    """Classify clips with a trained model.

    A model trained with --window cuts longer clips into windows of that length. Without -o, the
    output is a table on a terminal and CSV in a pipe.

    \b
    Examples:
      cryctl predict clip.wav
      cryctl predict events.csv --model model.cry -o labelled.csv
    """
    import polars as pl

    from cryctl.tables.table_io import format_csv, make_paths_relative

    table = cryctl.predict(
        data or None, model=model, output=output, **options.get_data_options(context)
    )
    table = make_paths_relative(table, Path())
    if output is not None:
        logging.getLogger(__name__).info("Wrote %d predictions to %s.", table.height, output)
    if as_json:
        print_json({"predictions": json.loads(table.write_json())})
    elif output is None and not sys.stdout.isatty():
        sys.stdout.write(format_csv(table))
    elif output is None:
        names = [c for c in ("path", "start", "end", "label", "predicted") if c in table]
        rows = (
            [*(row[name] for name in names), format_percent(row[f"p_{row['predicted']}"])]
            for row in table.with_columns(pl.col("^(start|end)$").round(2)).iter_rows(named=True)
        )
        print_table([*names, "probability, %"], rows, left=len(names))
