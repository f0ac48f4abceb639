"""Resolves ``--class`` against the labels of a review."""

import re
from collections.abc import Collection, Sequence

from cryctl.errors import DataError, UsageError, format_list, make_unknown_name_error
from cryctl.evaluation.event_classes import is_label_variant
from cryctl.review import columns
from cryctl.review.estimation import TargetClass
from cryctl.review.labels import DEFAULT_LABELS, UNSURE_LABEL, normalise_label
from cryctl.review.table import IS_LABELLED, ReviewTable

_NEGATION = re.compile(r"^no[nt]?(\b|_|cry)")


def list_labels(review: ReviewTable) -> list[str]:
    """Return the labels that the estimator uses, from the most frequent to the least."""
    counts = review.rows.filter(IS_LABELLED).group_by("label").len()
    return counts.sort("len", "label", descending=[True, False])["label"].to_list()


def get_detector_label(review: ReviewTable) -> str:
    """Return the label that corresponds to the detector's class.

    It is ``cry`` if the listener used that for a class such as ``crying``.
    """
    name, labels = review.get_design_value(columns.DETECTOR_CLASS), list_labels(review)
    return "cry" if name not in labels and "cry" in labels and _is_variant(name, "cry") else name


def resolve_classes(review: ReviewTable, names: Sequence[str]) -> list[TargetClass]:
    """Return the classes ``names``, or by default the detector's. ``a+b`` pools two labels."""
    labels, detector_label = list_labels(review), get_detector_label(review)
    if not names:
        _check_default_class(review, detector_label, labels)
    targets = {}
    for given_name in names or [detector_label]:
        name = normalise_label(given_name) or ""
        parts = [name] if name in labels else [part.strip() for part in name.split("+")]
        if UNSURE_LABEL in parts:
            raise UsageError(f"--class is '{given_name}', but '{UNSURE_LABEL}' means missing.")
        for part in parts:
            if part not in (known := {*labels, *DEFAULT_LABELS, detector_label}):
                raise make_unknown_name_error("--class", part, known)
        has_detector_label = any(part == detector_label for part in parts)
        targets[name] = TargetClass(name, tuple(parts), has_detector_label)
    return list(targets.values())


def _check_default_class(review: ReviewTable, name: str, labels: Collection[str]) -> None:
    """Reject labels that may mean the default class, rather than count them as negatives."""
    suspects = [label for label in labels if label != name and _is_variant(label, name)]
    if name not in labels:
        suspects += [
            label
            for label in labels
            if label not in (*DEFAULT_LABELS, *suspects) and not _NEGATION.search(label)
        ]
    if suspects:
        pooled = "+".join([name, suspects[0]] if name in labels else suspects[:1])
        raise DataError(
            f"{review.name}: the labels {format_list(map(repr, suspects))} may mean '{name}'. "
            f"Correct them, or name the labels to count, as in --class '{pooled}' or "
            f"--class {name}."
        )


def _is_variant(label: str, name: str) -> bool:
    return is_label_variant(label, name) and not _NEGATION.search(label)
