"""Prints an evaluation."""

from itertools import groupby
from typing import TYPE_CHECKING

from cryctl.cli.printing import format_percent, print_line, print_table

if TYPE_CHECKING:
    from cryctl.evaluation.results import Evaluation, Result, Score, TuningSummary

_MAX_NAMED_COLUMNS = 8
_MAX_COLUMNS = 30


def print_evaluation(evaluation: Evaluation) -> None:
    """Print each result's scores and confusion matrix, then the ranking of several classifiers."""
    for index, result in enumerate(evaluation.results):
        if index:
            print_line()
        print_line(f"{result.name}: {_format_size(result)} ({evaluation.protocol})\n")
        if result.near_duplicates:
            print_line(
                f"Near-duplicates: {result.near_duplicates} test clips have a copy in the training "
                "data. No clip was scored by a model that was trained on its copy.\n"
            )
        _print_metrics(result)
        print_line()
        _print_confusion(result)
        if result.tuning:
            _print_tuning(result.tuning)
    for _, partition in groupby(evaluation.results, lambda result: result.partition):
        if len(results := list(partition)) > 1:
            _print_ranking(results)
    metrics = evaluation.results[0].metrics if evaluation.results else {}
    for name in (name for name, score in metrics.items() if score.optimistic):
        print_line(
            f"\n{name} is optimistic: it is tuned on the clips that it scores. "
            "For an unbiased figure, add --calibrate and read uar."
        )


def _format_size(result: Result) -> str:
    unit = "speaker" if "speaker" in result.table else "file"
    folds = f", {result.folds} folds" if (result.folds or 0) > 1 else ""
    return f"{result.clips} clips, {result.speakers} {unit}{'s' * (result.speakers != 1)}{folds}"


def _format_score(score: Score) -> list[str]:
    """Return the cells of the value and its confidence interval."""
    interval = f"{format_percent(score.low)} to {format_percent(score.high)}"
    return [format_percent(score.value), "–" if score.low is None else interval]


def _print_metrics(result: Result) -> None:
    print_table(
        ["metric", "score, %", "95 % interval", "chance", "majority class"],
        (
            [
                name + " (optimistic)" * score.optimistic,
                *_format_score(score),
                format_percent(result.chance[name]),
                format_percent(result.majority[name]),
            ]
            for name, score in result.metrics.items()
        ),
    )


def _print_confusion(result: Result) -> None:
    """Number the columns where names would not fit, and omit a matrix too wide to read."""
    names, columns = list(result.classes), list(result.classes)
    if len(names) > _MAX_NAMED_COLUMNS:
        columns = [str(number) for number in range(1, len(names) + 1)]
        names = [f"{number:>2} {name}" for number, name in zip(columns, names, strict=True)]
    visible = slice(None if len(names) <= _MAX_COLUMNS else 0)
    rows = zip(names, result.confusion, result.recall.values(), strict=True)
    print_table(
        ["true \\ predicted", *columns[visible], "recall, %"],
        ([name, *counts[visible], format_percent(recall)] for name, counts, recall in rows),
    )


def _print_tuning(tuning: TuningSummary) -> None:
    print_line("\nValues chosen on each fold's training speakers:\n")
    print_table(
        ["held out", *tuning.parameters, "inner uar, %"],
        (
            [
                name,
                *map(tuning.candidates[search.best_index].get, tuning.parameters),
                format_percent(search.scores[search.best_index]),
            ]
            for name, search in tuning.folds.items()
        ),
    )


def _print_ranking(results: list[Result]) -> None:
    best = results[0]
    metric = next(iter(best.metrics))
    partition = f" on {best.partition}" if best.partition else ""
    print_line(
        f"\nRanked by {metric}{partition}, in %. A difference is not significant if its interval "
        "contains 0.\n"
    )
    print_table(
        ["classifier", *best.metrics, f"{metric} − best", "95 % interval"],
        (
            [result.plugin, *(format_percent(score.value) for score in result.metrics.values())]
            + (_format_score(result.difference) if result.difference and result is not best else [])
            for result in results
        ),
    )
