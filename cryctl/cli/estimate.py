"""``cryctl estimate``."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cryctl.cli import options
from cryctl.cli.printing import print_json, print_line, print_table

if TYPE_CHECKING:
    from cryctl.review.result import ClassEstimate, DurationEstimate


def estimate(
    reviews: Annotated[
        list[Path],
        typer.Argument(
            metavar="REVIEW [SECOND]",
            help="A labelled review, or two listeners' reviews of one sample.",
        ),
    ],
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Group by a column of the review, date or hour. May be repeated."
        ),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class",
            metavar="LABEL",
            help="A label to estimate, or several pooled, as in cry+fuss. May be repeated. "
            "[default: cry]",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the results as .csv, .tsv or .parquet."
        ),
    ] = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Estimate minutes of crying, with a 95 % confidence interval, from a review.

    It also prints the detector's own count, its precision and recall on these recordings, and the
    threshold that suits them. With two reviews, it adds Cohen's kappa.

    \b
    Examples:
      cryctl estimate review.csv
      cryctl estimate review.csv --by speaker -o minutes.csv --report minutes.html
      cryctl estimate review.csv second.csv
    """
    from cryctl.operations.estimate import estimate_duration

    result = estimate_duration(
        reviews, by=by or (), classes=classes or (), output=output, report=report
    )
    if as_json:
        print_json(result.json())
        return
    _print_estimates(result.overall, ())
    if result.by:
        print_line()
        _print_estimates(result.results, result.by)
    _print_findings(result)


def _print_estimates(estimates: Sequence[ClassEstimate], by: Sequence[str]) -> None:
    from cryctl.report.paths import make_path_shortener
    from cryctl.review.formatting import format_minutes, format_range

    shorten_path = make_path_shortener(row.group.get("path") for row in estimates)
    header = [*by, "class", "reviewed", "recorded", "minutes", "95 % CI", "detector"]
    rows = [
        (
            *(shorten_path(row.group[name]) if name == "path" else row.group[name] for name in by),
            row.label,
            row.reviewed,
            format_minutes(row.recorded_minutes),
            format_minutes(row.minutes.value),
            format_range(row.minutes),
            format_minutes(row.detector_minutes),
        )
        for row in estimates
    ]
    print_table(header, rows, left=len(by) + 1)


def _print_findings(result: DurationEstimate) -> None:
    from cryctl.review.formatting import list_findings

    print_line()
    for finding in list_findings(result):
        print_line(finding)
