"""``cryctl describe``."""

import logging
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cryctl
from cryctl.cli import options
from cryctl.cli.printing import print_json, print_line, print_table
from cryctl.description import formatting

if TYPE_CHECKING:
    from cryctl.description.result import Description
    from cryctl.plugin.contracts import Measure

_MAX_ROWS = 40
_MAX_MEASURES_PER_TABLE = 6
_UNNAMED = "(none)"


def describe(
    context: typer.Context,
    data: options.Data = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Group the clips by this column; a numeric one also gets a slope. May be "
            "repeated. [default: label]",
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIRECTORY/|FILE",
            help="Write all the tables to a directory, or the groups' statistics to one file.",
        ),
    ] = None,
    cries: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each single cry's times and measures."),
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Save the figures as SVG files.")
    ] = None,
    report: options.Report = None,
    features: options.Features = None,
    settings: options.Settings = None,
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
    """Show a corpus's composition, and its cry measures by class or by any columns.

    Differences and slopes are tested in a linear mixed-effects model, with the speaker as a random
    intercept.

    \b
    Examples:
      cryctl describe --report corpus.html
      cryctl describe manifest.csv --by label --by age_weeks -o tables/ --figures figures/
      cryctl describe events.csv --by speaker --cries cries.csv
    """
    description = cryctl.describe(
        data,
        by=by,
        features=features or (),
        output=output,
        cries=cries or False,
        figures=figures,
        report=report,
        settings=options.parse_settings(settings),
        **options.get_data_options(context),
    )
    if as_json:
        print_json(description.json())
    else:
        _print_composition(description)
        _print_medians(description)
        _print_term_tests(description)
    for note in description.notes:
        typer.echo(note, err=True)
    if paths := [str(path) for path in (output, cries, figures, report) if path is not None]:
        logging.getLogger(__name__).info("Wrote %s.", ", ".join(paths))


def _print_composition(description: Description) -> None:
    rows = [
        (name or _UNNAMED, clip_count, f"{minutes:.1f}", speaker_count or "–")
        for name, clip_count, minutes, speaker_count in [
            *description.classes.rows(),
            ("all", *description.totals.values()),
        ]
    ]
    _print_rows(["class", "clips", "minutes", "speakers"], rows[:-1], rows[-1:])
    if description.totals["speakers"]:
        speakers = [
            (name or _UNNAMED, clip_count, f"{minutes:.1f}")
            for name, clip_count, minutes in description.speakers.rows()
        ]
        print_line()
        _print_rows(["speaker", "clips", "minutes"], speakers)


def _print_medians(description: Description) -> None:
    print_line("\nMedians over the clips:")
    for measures in _split_measures(description.measures):
        medians = [
            [
                group["group"] or _UNNAMED,
                *(formatting.format_value(group[m.column]["median"]) for m in measures),
            ]
            for group in description.groups.iter_rows(named=True)
        ]
        tests = [description.tests.get(measure.column) for measure in measures]
        p_values = [
            ["p", *(formatting.format_p_value(test.p if test else None) for test in tests)],
            ["p, Holm", *(formatting.format_p_value(t.p_holm if t else None) for t in tests)],
        ]
        titles = ["\n".join([*m.title.lower().split(), m.unit]) for m in measures]
        print_line()
        _print_rows([description.by or "", *titles], medians, p_values if description.tests else ())
    if description.tests:
        print_line(f"\n{formatting.GROUP_TEST_METHOD}")


def _print_term_tests(description: Description) -> None:
    for name, tests in description.term_tests.items():
        slopes, rows = description.slopes.get(name), []
        for measure in description.measures:
            if test := tests.get(measure.column):
                if slopes:
                    slope = slopes[measure.column]
                    limits = " to ".join(map(formatting.format_slope, (slope.low, slope.high)))
                    estimates = [formatting.format_slope(slope.slope), limits]
                else:
                    estimates = [formatting.format_value(test.f), "{}, {}".format(*test.df)]
                p_values = map(formatting.format_p_value, (test.p, test.p_holm))
                rows.append([measure.title.lower(), measure.unit, *estimates, *p_values])
        if rows:
            print_line(f"\n{'Slopes per unit' if slopes else 'Effect'} of {name}:\n")
            titles = ["slope", "95 % interval"] if slopes else ["F", "df"]
            print_table(["measure", "unit", *titles, "p", "p, Holm"], rows, left=2)
    if any(description.term_tests.values()):
        print_line(f"\n{formatting.TERM_TEST_METHOD}")


def _split_measures(measures: Sequence[Measure]) -> Iterator[Sequence[Measure]]:
    """Yield the columns of each table, with the primary measures first."""
    ordered = sorted(measures, key=lambda measure: not measure.primary)
    return batched(ordered, _MAX_MEASURES_PER_TABLE, strict=False)


def _print_rows(
    header: Sequence[str],
    rows: Sequence[Sequence[object]],
    footer: Sequence[Sequence[object]] = (),
) -> None:
    print_table(header, [*rows[:_MAX_ROWS], *footer])
    if len(rows) > _MAX_ROWS:
        print_line(f"{len(rows) - _MAX_ROWS} more rows are in --json and -o.")
