"""``cryctl eval``."""

from pathlib import Path
from typing import Annotated

import typer

import cryctl
from cryctl.cli import event_scores, experiment_options, options
from cryctl.cli.printing import get_command_line, print_json
from cryctl.cli.scores import print_evaluation


def evaluate(
    context: typer.Context,
    data: experiment_options.DataList = None,
    plugin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASSIFIER",
            help="Repeat it to compare several. [default: the recipe of model.cry, or else svm]",
        ),
    ] = None,
    features: options.Features = None,
    target: experiment_options.Target = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="EVALUATOR", help="May be repeated. [default: uar and accuracy]"),
    ] = None,
    cv: Annotated[
        str,
        typer.Option(
            metavar="auto|loso|fold|files|partition|K",
            help="Leave one speaker out; the 'fold' column; whole files; train, devel and test "
            "from the 'partition' column; or K stratified folds of whole speakers.",
        ),
    ] = "auto",
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Score this model file or installed model on new speakers.",
        ),
    ] = None,
    events: event_scores.Events = None,
    classes: event_scores.Classes = None,
    allow_seen_speakers: Annotated[
        bool,
        typer.Option("--allow-seen-speakers", help="Accept test speakers who were trained on."),
    ] = False,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write each clip's held-out prediction."),
    ] = None,
    report: options.Report = None,
    normalise: options.Normalise = None,
    select: options.Select = None,
    calibrate: options.Calibrate = False,
    augment: experiment_options.Augment = None,
    average: experiment_options.Average = False,
    tune: experiment_options.Tune = None,
    compare: experiment_options.Compare = None,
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
    """Score classifiers on speakers that they were not trained on.

    DATA may also be a table of predictions, from cryctl or another tool.

    \b
    Examples:
      cryctl eval --metric uarmax
      cryctl eval --plugin svm --plugin stbf --report report.html
      cryctl eval lab/labels.csv --cv partition --calibrate --predictions out.csv
      cryctl eval --plugin svm --tune svm.cost=1e-5,1e-3,1e-1 --augment 2
      cryctl eval new-infants/ --model model.cry
      cryctl eval predictions.csv --metric auc
      cryctl eval night.TextGrid --events events.csv
    """
    if events is not None:
        options.reject_other_options(
            context,
            "--events",
            ["data", "events", "classes", "columns", "coverage", "as_json", "jobs"],
        )
        if data and len(data) > 1:
            raise typer.BadParameter(
                f"got {len(data)} with --events; expected one.", param_hint="DATA"
            )
        truth = data[0] if data else None
        event_scores.print_event_scores(
            truth, events, classes, as_json, columns=columns, coverage=coverage
        )
        return
    if classes:
        raise typer.BadParameter("can only be used with --events.", param_hint="--class")
    evaluation = cryctl.evaluate(
        data or None,
        plugin=plugin or (),
        metric=metric or (),
        cv=cv,
        model=model,
        allow_seen_speakers=allow_seen_speakers,
        predictions=predictions,
        report=report,
        command=get_command_line(),
        **experiment_options.get_experiment_options(context),
    )
    if as_json:
        print_json(evaluation.json())
    else:
        print_evaluation(evaluation)
