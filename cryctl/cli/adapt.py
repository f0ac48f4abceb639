"""``cryctl adapt``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cryctl.cli import options
from cryctl.cli.printing import format_percent, print_json, print_line, print_table

if TYPE_CHECKING:
    from cryctl.adaptation.result import Adaptation, DetectionScores

_FOLD_UNITS = {"speaker": "speakers", "recording": "recordings", "time": "blocks of time"}


def adapt(
    reviews: Annotated[
        list[Path],
        typer.Argument(
            metavar="REVIEW...", help="Labelled reviews, or tables with path, start, end and label."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The model to write.")
    ] = Path("model.cry"),
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|NAME", help="The base detector. [default: the one that drew the review]"
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            "--class", metavar="LABEL", help="The class to adapt. [default: the review's]"
        ),
    ] = None,
    plugin: Annotated[
        str, typer.Option(metavar="NAME", help="The second stage's classifier.")
    ] = "stbf",
    features: options.Features = None,
    settings: options.Settings = None,
    channel: options.Channel = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
) -> None:
    """Adapt a detector to your recordings, from reviewed windows.

    The base detector proposes candidates, and a classifier trained on the labels decides. The
    result is cross-validated; where it does not help, the model keeps the base's decisions.

    \b
    Examples:
      cryctl adapt review.csv -o study.cry
      cryctl detect recordings/ --model study.cry
      cryctl detect recordings/ --model study.cry --class fuss
    """
    from cryctl.operations.adapt import adapt_detector

    adaptation = adapt_detector(
        reviews,
        model=model,
        output=output,
        target=target,
        plugin=plugin,
        features=features or (),
        settings=options.parse_settings(settings),
        channel=channel,
        seed=seed,
        jobs=jobs,
    )
    if as_json:
        print_json(adaptation.json())
    else:
        _print_tables(adaptation)
        _print_outcome(adaptation, output)


def _format_scores(name: str, scores: DetectionScores) -> list[str]:
    return [name, *map(format_percent, (scores.precision, scores.recall, scores.f1))]


def _print_tables(adaptation: Adaptation) -> None:
    target, unit = adaptation.target, _FOLD_UNITS[adaptation.fold_unit]
    print_line(
        f"Base detector: {adaptation.base}. {adaptation.windows} labelled windows, "
        f"cross-validated in {adaptation.folds} folds of {unit}.\n"
    )
    print_table(
        ["label", "windows", f"% marked {target}, before", "after"],
        (
            [each.label, each.windows, format_percent(each.before), format_percent(each.after)]
            for each in adaptation.labels
        ),
    )
    rows = [
        _format_scores(f"{target}, before", adaptation.before),
        _format_scores(f"{target}, after, on held-out {unit}", adaptation.after),
    ]
    if adaptation.fold_unit != "time":
        name = f"{target}, after, on held-out minutes"
        rows.append(_format_scores(name, adaptation.after_same_recordings))
    rows += (_format_scores(*item) for item in adaptation.other_classes.items())
    print_line()
    print_table(["class", "precision %", "recall %", "F1 %"], rows)
    print_line()


def _print_outcome(adaptation: Adaptation, output: Path) -> None:
    if not adaptation.adapted:
        print_line(
            f"Adapting does not help, so {output} keeps the base detector's decisions on "
            f"{adaptation.target}."
        )
    elif not adaptation.after.is_better_than(adaptation.before):
        print_line(
            f"Wrote {output}. It helps on the reviewed recordings, but not on held-out "
            f"{_FOLD_UNITS[adaptation.fold_unit]}: use it only on the reviewed ones."
        )
    else:
        print_line(f"Wrote {output}. Pass it as --model to detect, review or monitor.")
    if adaptation.other_classes:
        print_line(f"With --class, it also reports: {', '.join(adaptation.other_classes)}.")
