"""The arguments and options of ``train``, ``eval`` and ``predict`` that no other command has."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cryctl.cli import options

_GRID_METAVAR = "PARAMETER=V1,V2,..."

DataList = Annotated[
    list[Path] | None,
    typer.Argument(metavar="DATA...", help=options.DEFAULT_DATA_HELP, show_default=False),
]
Target = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The class column. [default: label]")
]
Augment = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, help="Add N perturbed copies of each training clip."),
]
Average = Annotated[
    bool,
    typer.Option(
        "--average", help="With --augment N: also average each prediction over N perturbed copies."
    ),
]
Tune = Annotated[
    list[str] | None,
    typer.Option(
        metavar=_GRID_METAVAR,
        help="Choose among these values by cross-validation on the training speakers. PARAMETER "
        "is CLASSIFIER.SETTING, select, normalise or augment. Repeat it for a grid search.",
    ),
]
Compare = Annotated[
    list[str] | None,
    typer.Option(
        metavar=_GRID_METAVAR,
        help="Score each of these values separately, on the same folds. PARAMETER is as in --tune.",
    ),
]


def get_experiment_options(context: typer.Context) -> dict[str, Any]:
    """Return the training and data options of ``train`` or ``eval`` as keyword arguments."""
    grids: dict[str, Any] = {
        name: options.parse_assignments(context.params[name], f"--{name}", _GRID_METAVAR)
        for name in ("tune", "compare")
        if name in context.params
    }
    return {
        **options.get_training_options(context),
        **options.get_data_options(context),
        **{name: context.params[name] for name in ("target", "augment", "average")},
        **grids,
    }
