"""The arguments and options that commands share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

_DATA_OPTIONS = (
    "speaker", "label", "coverage", "channel", "window", "background", "skip_bad", "jobs",
    "scheduler",
)  # fmt: skip


def _limit_threads(jobs: int | None) -> int | None:
    """Set the size of the polars and Rayon thread pools, before those libraries are imported."""
    if jobs is not None:
        os.environ["POLARS_MAX_THREADS"] = os.environ["RAYON_NUM_THREADS"] = str(jobs)
    return jobs


def parse_settings(pairs: Sequence[str] | None) -> dict[str, str]:
    """Parse the ``PLUGIN.SETTING=VALUE`` values of ``--set``."""
    return parse_assignments(pairs, "--set", "PLUGIN.SETTING=VALUE")


def parse_columns(pairs: Sequence[str] | None) -> dict[str, str]:
    """Parse the ``ROLE=NAME`` values of ``--column``."""
    return parse_assignments(pairs, "--column", "ROLE=NAME")


def parse_assignments(pairs: Sequence[str] | None, option: str, metavar: str) -> dict[str, str]:
    """Parse the ``KEY=VALUE`` values of ``option``, and reject a key with two values."""
    assignments: dict[str, str] = {}
    for pair in pairs or ():
        key, separator, value = pair.partition("=")
        if not separator:
            raise typer.BadParameter(f"got '{pair}'; expected {metavar}.", param_hint=option)
        if assignments.setdefault(key, value) != value:
            raise typer.BadParameter(
                f"{key} is given twice, as '{assignments[key]}' and '{value}'; expected one value.",
                param_hint=option,
            )
    return assignments


DATA_HELP = "An audio file, directory, manifest, annotation file or feature table."
DEFAULT_DATA_HELP = f"{DATA_HELP} [default: features.parquet, or else the working directory]"

Data = Annotated[
    Path | None, typer.Argument(metavar="DATA", help=DEFAULT_DATA_HELP, show_default=False)
]
Features = Annotated[
    list[str] | None,
    typer.Option(
        "--features",
        metavar="STREAM",
        help="A stream, or another tool's columns (* matches any text). May be repeated.",
    ),
]
Speaker = Annotated[
    str | None,
    typer.Option(
        metavar="REGEX",
        help="Its first group extracts the speaker from the file name, or from the relative path "
        "if the pattern contains a /.",
    ),
]
Label = Annotated[str | None, typer.Option(metavar="REGEX", help="Like --speaker, for the label.")]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Read path, start, end, duration, label, speaker, fold, partition or predicted from "
        "the column NAME. 'ROLE=' states that no column has the role. May be repeated.",
    ),
]
Coverage = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The annotated time ranges, as a UEM file, annotation file or table. Time outside "
        "them is neither truth nor background.",
    ),
]
Channel = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="1-based channel index. [default: the mean]"),
]
Window = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Cut the recordings into windows.")
]
Background = Annotated[
    str | None, typer.Option(metavar="LABEL", help="With --window: the label of unannotated time.")
]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Skip unreadable clips, and list them.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="PLUGIN.SETTING=VALUE",
        help="Change a setting; 'cryctl plugins NAME' lists them. May be repeated.",
    ),
]
Preset = Annotated[
    str | None, typer.Option(metavar="NAME", help="Named settings: 'paper' is as published.")
]
Normalise = Annotated[
    Literal["global", "personal", "none"] | None,
    typer.Option(help="Z-scores over the training clips, or within each speaker's own clips."),
]
Select = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Keep the N best features, by F-ratio.")
]
Calibrate = Annotated[
    bool,
    typer.Option(
        "--calibrate", help="Weight the classes for UAR, by cross-validation in training."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", min=0, help="Random seed.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        callback=_limit_threads,
        help="Maximum thread count. [default: all cores]",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a self-contained HTML report.")
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


def reject_other_options(context: typer.Context, purpose: str, names: Sequence[str]) -> None:
    """Reject every option on the command line that is not in ``names``."""
    for option in context.command.params:
        origin = context.get_parameter_source(option.name or "")
        if option.name not in names and origin and origin.name == "COMMANDLINE":
            raise typer.BadParameter(f"cannot be used with {purpose}.", param_hint=option.opts[0])


def get_data_options(context: typer.Context) -> dict[str, Any]:
    """Return the options for reading DATA and for parallelism, as keyword arguments."""
    arguments = {name: context.params[name] for name in _DATA_OPTIONS if name in context.params}
    if "columns" in context.params:
        arguments["columns"] = parse_columns(context.params["columns"])
    return arguments


def get_training_options(context: typer.Context) -> dict[str, Any]:
    """Return the options that ``train`` and ``eval`` share, as keyword arguments."""
    names = ("normalise", "select", "calibrate", "preset", "seed")
    return {name: context.params[name] for name in names} | {
        "features": context.params["features"] or (),
        "settings": parse_settings(context.params["settings"]),
    }
