"""``cryctl eval TRUTH --events FOUND``."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cryctl.cli.options import parse_columns
from cryctl.cli.printing import format_percent, print_json, print_line, print_table
from cryctl.errors import format_list

if TYPE_CHECKING:
    from cryctl.evaluation.event_metrics import EventCounts
    from cryctl.evaluation.event_scores import EventScores

Events = Annotated[
    Path | None,
    typer.Option(metavar="FOUND", help="Score these detected events against DATA's annotations."),
]
Classes = Annotated[
    list[str] | None,
    typer.Option(
        "--class",
        metavar="LABEL[=CLASS]",
        help="With --events: a label of DATA that counts, or '*' for all. May be repeated. "
        "[default: the classes that were searched for]",
    ),
]

_HEADER = (
    "class", "precision %", "recall %", "F1 %", "event F1 %", "false alarms/h", "true min",
    "found min", "time error %",
)  # fmt: skip
_MAX_UNSCORED_ROWS = 20


def print_event_scores(
    truth: Path | None,
    found: Path,
    classes: Sequence[str] | None,
    as_json: bool,
    *,
    columns: Sequence[str] | None = None,
    coverage: Path | None = None,
) -> None:
    from cryctl.operations.score_events import score_events

    scores = score_events(
        truth or Path(),
        found,
        classes=classes or (),
        columns=parse_columns(columns),
        coverage=coverage,
    )
    if as_json:
        print_json(scores.json())
        return
    _print_summary(scores)
    rows = [_format_row(_format_class(row.label, row.true_labels), row) for row in scores.classes]
    print_table(_HEADER, rows + [_format_row("pooled", scores)] * (len(rows) > 1))
    print_line("\nPrecision, recall and F1 are over one-second cells.")
    if scores.not_scored:
        print_line()
        shown = scores.not_scored[:_MAX_UNSCORED_ROWS]
        print_table(
            ["not scored", "events", "true min"],
            [(row.label or "(no label)", row.events, f"{row.minutes:.2f}") for row in shown],
        )
        if hidden_count := len(scores.not_scored) - len(shown):
            print_line(f"and {hidden_count} more labels; --json lists all.")


def _print_summary(scores: EventScores) -> None:
    line = (
        f"{_format_count(scores.found_events, 'found event', scores.found_labels)} against "
        f"{_format_count(scores.true_events, 'true event', scores.true_labels)}, in "
        f"{scores.seconds / 60:.1f} minutes of {_format_count(scores.recordings, 'recording')}."
    )
    if scores.unannotated_seconds >= 1:
        line += f" Another {scores.unannotated_seconds / 60:.1f} minutes were not annotated."
    print_line(line + "\n")


def _format_class(name: str, true_labels: Sequence[str]) -> str:
    return name if set(true_labels) <= {name} else f"{name} ({format_list(true_labels)})"


def _format_row(name: str, counts: EventCounts) -> list[str]:
    false_alarms, time_error = counts.false_alarms_per_hour, counts.time_error
    return [
        name,
        *map(format_percent, (counts.precision, counts.recall, counts.f1, counts.event_f1)),
        "–" if false_alarms is None else f"{false_alarms:.1f}",
        f"{counts.true_seconds / 60:.2f}",
        f"{counts.found_seconds / 60:.2f}",
        "–" if time_error is None else f"{100 * time_error:+z.1f}",
    ]


def _format_count(count: int, noun: str, labels: Sequence[str] = ()) -> str:
    suffix = f" ({format_list(labels)})" if labels else ""
    return f"{count} {noun}{'' if count == 1 else 's'}{suffix}"
