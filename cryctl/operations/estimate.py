"""``estimate``: minutes of each class, with confidence intervals, from a labelled review."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cryctl.corpus.options import PathInput
from cryctl.errors import UsageError
from cryctl.operations.arguments import Names, deduplicate_names
from cryctl.outputs import check_outputs
from cryctl.report import check_report
from cryctl.review.classes import get_detector_label, list_labels, resolve_classes
from cryctl.review.diagnostics import measure_agreement, summarise_detector, summarise_strata
from cryctl.review.estimation import (
    TargetClass,
    count_further_labels,
    estimate_groups,
    estimate_overall,
)
from cryctl.review.frame import read_frame
from cryctl.review.labels import UNSURE_LABEL
from cryctl.review.missing_labels import check_missing_labels
from cryctl.review.population import build_population
from cryctl.review.result import Agreement, DurationEstimate
from cryctl.review.table import ReviewTable, read_review
from cryctl.tables.frames import DataFrameInput
from cryctl.tables.table_io import check_table_suffix, write_table

type ReviewInput = PathInput | DataFrameInput

_MAX_UNREQUESTED_CLASSES = 12
"""Free-text labels would otherwise cost a bootstrap each."""


def estimate_duration(
    review: ReviewInput | Sequence[ReviewInput] = "review.csv",
    *,
    by: Names = (),
    classes: Names = (),
    output: PathInput | None = None,
    report: PathInput | None = None,
) -> DurationEstimate:
    """Estimate the minutes of each class, with 95 % confidence intervals, from a review.

    Args:
        review: A review from ``create_review`` with some labels filled in, as a file or a data
            frame. With two listeners' reviews of one sample, the estimates are the first's, and
            the result also has Cohen's kappa.
        by: The columns to group by: any of the review's, or ``date`` and ``hour`` if the
            recordings have start times.
        classes: The labels to estimate; by default the detector's class. ``"cry+fuss"`` pools two.
        output: A ``.csv``, ``.tsv`` or ``.parquet`` file to write the results to.
        report: An HTML file to write.

    Returns:
        The estimates, with the detector's own count, precision and recall.
    """
    sources = list(review) if isinstance(review, list | tuple) else [review]
    if len(sources) not in (1, 2):
        raise UsageError(f"Got {len(sources)} reviews; expected one, or two of the same sample.")
    if output is not None:
        check_table_suffix(Path(output))
    if report is not None:
        check_report(Path(report))
    inputs = [Path(item) if isinstance(item, str | PathLike) else item for item in sources]
    first, *others = reviews = [read_review(item) for item in inputs]
    check_outputs(
        [Path(path) for path in (output, report) if path is not None],
        [item for item in (*inputs, *(r.frame_path for r in reviews)) if isinstance(item, Path)],
    )

    targets = resolve_classes(first, deduplicate_names(classes))
    estimate = _estimate_review(first, targets, deduplicate_names(by))
    if others:
        estimate = replace(estimate, agreement=_compare_listeners(first, others[0], targets))
    if output is not None:
        write_table(estimate.table, Path(output))
    if report is not None:
        from cryctl.report.estimate import write_estimate_report

        write_estimate_report(estimate, Path(report))
    return estimate


def _estimate_review(
    review: ReviewTable, targets: Sequence[TargetClass], by: tuple[str, ...]
) -> DurationEstimate:
    check_missing_labels(review)
    population = build_population(review, read_frame(review), by)
    detector_label = get_detector_label(review)
    detector_target = next(
        (target for target in targets if target.is_detector_class),
        TargetClass(detector_label, (detector_label,), is_detector_class=True),
    )
    results = [
        replace(
            estimate_overall(population, target),
            windows_to_halve_interval=count_further_labels(population, target),
        )
        for target in targets
    ]
    labels = dict.fromkeys([detector_target.name, *list_labels(review)[:_MAX_UNREQUESTED_CLASSES]])
    overall = results + [
        estimate_overall(population, TargetClass(label, (label,), label == detector_label))
        for label in labels
        if label not in {target.name for target in targets}
    ]
    if by:
        results = [result for target in targets for result in estimate_groups(population, target)]
    return DurationEstimate(
        results,
        overall,
        population.by,
        sampled=review.rows.height,
        unsure=int((review.rows["label"] == UNSURE_LABEL).sum()),
        detector=summarise_detector(review, population, detector_target),
        strata=summarise_strata(population),
    )


def _compare_listeners(
    first: ReviewTable, second: ReviewTable, targets: Sequence[TargetClass]
) -> Agreement:
    check_missing_labels(second)
    population = build_population(second, read_frame(second))
    estimates = [estimate_overall(population, target) for target in targets]
    return measure_agreement(first, second, targets, estimates)
