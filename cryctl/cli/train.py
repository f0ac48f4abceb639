"""``cryctl train``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

import cryctl
from cryctl.cli import experiment_options, options
from cryctl.cli.printing import print_json


def train(
    context: typer.Context,
    data: experiment_options.DataList = None,
    plugins: Annotated[
        list[str] | None,
        typer.Option(
            "--plugin",
            metavar="CLASSIFIER",
            help="The classifier, optionally with streams, as in svm:compare+cry. [default: svm]",
        ),
    ] = None,
    features: options.Features = None,
    target: experiment_options.Target = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The model to write.")
    ] = Path("model.cry"),
    normalise: options.Normalise = None,
    select: options.Select = None,
    calibrate: options.Calibrate = False,
    augment: experiment_options.Augment = None,
    average: experiment_options.Average = False,
    tune: experiment_options.Tune = None,
    settings: options.Settings = None,
    preset: options.Preset = None,
    seed: options.Seed = 0,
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
    """Train a classifier on all labelled clips, except those of the test partition.

    \b
    Examples:
      cryctl train --plugin stbf
      cryctl train manifest.csv --plugin svm --select 500 --calibrate -o small.cry
      cryctl train train.csv devel.csv --tune svm.cost=1e-5,1e-3,1e-1 --augment 2
      cryctl train annotated/ --window 2 --background other -o detector.cry
    """
    plugin, *others = plugins or ["svm"]
    if others:
        raise typer.BadParameter(
            f"got {1 + len(others)} classifiers; expected one. eval compares several, and the "
            "classifier 'fusion' combines them.",
            param_hint="--plugin",
        )
    model = cryctl.train(
        data or None,
        plugin=plugin,
        output=output,
        **experiment_options.get_experiment_options(context),
    )
    clip_counts = model.provenance.clips
    summary = f"{plugin} on {sum(clip_counts.values())} clips of {len(clip_counts)} classes"
    logging.getLogger(__name__).info("Trained %s, and wrote %s.", summary, output)
    if as_json:
        print_json(cryctl.inspect(model))
