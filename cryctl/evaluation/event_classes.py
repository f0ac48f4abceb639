"""Assigns the labels of true and found events to the classes that are scored.

Labels are equal if they differ only in case, spaces and underscores. No other label is ever
assumed to mean a class: one that resembles it is rejected until ``--class`` decides.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from cryctl.annotations.provenance import DEFAULT_CLASSES
from cryctl.errors import DataError, UsageError, format_list, make_unknown_name_error

ANY_LABEL = "*"
"""The label of each event in a file without labels, and the ``--class`` for all labels."""
MAX_CLASS_COUNT = 1000


@dataclass(frozen=True)
class ClassAssignment:
    """The class of each true and found label that is scored."""

    classes: list[str]
    true_classes: dict[str, str] = field(default_factory=dict)
    found_classes: dict[str, str] = field(default_factory=dict)


def assign_classes(
    true_labels: Collection[str],
    found_labels: Collection[str],
    searched: Collection[str],
    requested: Sequence[str],
) -> ClassAssignment:
    """Choose the classes to score.

    ``searched`` has the classes that the detector is known to have searched for, if any.
    ``requested`` has the values of ``--class``: ``LABEL`` or ``LABEL=CLASS``.
    """
    true_names = _index_labels(true_labels)
    detected = _index_labels([*searched, *found_labels])
    if requested:
        targets = _assign_requested(requested, true_names, detected)
    else:
        has_found_events = bool(found_labels)
        targets = _assign_by_name(true_names, detected, bool(searched), has_found_events)
    names = _index_labels(DEFAULT_CLASSES) | true_names | detected
    classes = sorted({names.get(key, key) for key in targets.values()})
    if len(classes) > MAX_CLASS_COUNT:
        raise DataError(
            f"The events have {len(classes)} classes; the limit is {MAX_CLASS_COUNT}. "
            "Select some with --class."
        )
    true_classes = {
        label: names.get(target, target)
        for label in true_labels
        if (target := targets.get(_make_key(label)))
    }
    scored = set(targets.values())
    found_classes = {n: names[_make_key(n)] for n in found_labels if _make_key(n) in scored}
    for labels, assigned, side in (
        (true_labels, true_classes, "true"),
        (found_labels, found_classes, "found"),
    ):
        if ANY_LABEL in labels:
            assigned[ANY_LABEL] = _get_only_class(classes, side)
    return ClassAssignment(classes, true_classes, found_classes)


def _assign_by_name(
    true_names: dict[str, str], detected: dict[str, str], is_exact: bool, has_found_events: bool
) -> dict[str, str]:
    """Return the key of the class for each key that is scored."""
    if not detected:
        is_single = has_found_events and len(true_names) == 1
        detected = true_names if is_single else _index_labels(DEFAULT_CLASSES)
    for name in list(detected.values())[:MAX_CLASS_COUNT]:
        others = (label for key, label in true_names.items() if key not in detected)
        if variants := [label for label in others if is_label_variant(label, name)]:
            raise UsageError(
                f"The truth has labels that look like variants of '{name}': "
                f"{format_list(map(repr, variants), 20)}. Name each label that counts, as in "
                f"--class {name} --class '{variants[0]}={name}'. If none does, pass --class {name}."
            )
    if has_found_events and true_names and true_names.keys().isdisjoint(detected):
        name = next(iter(detected.values()))
        raise UsageError(
            f"The events are {format_list(detected.values())}, but the truth has only "
            f"{format_list(true_names.values(), 10)}. Name the labels that count with --class, "
            f"or pass --class {name} if none does."
        )
    # A table of several classes does not record those without an event, so any may be missed.
    keys = [*detected, *(true_names if len(detected) > 1 and not is_exact else ())]
    return dict(zip(keys, keys, strict=True))


def _assign_requested(
    requested: Sequence[str], true_names: dict[str, str], detected: dict[str, str]
) -> dict[str, str]:
    known = _index_labels(DEFAULT_CLASSES) | true_names | detected
    targets: dict[str, str] = {}
    for value in requested:
        label, _, target = value.rpartition("=")
        if _make_key(value) in known or not label:
            label, target = value, ""
        for name in (label, target):
            if name not in ("", ANY_LABEL) and _make_key(name) not in known and true_names:
                raise make_unknown_name_error("class", name, known.values())
        for key in true_names if label == ANY_LABEL else [_make_key(label)]:
            # With one class of found events, each requested label is another name for it.
            default = next(iter(detected)) if len(detected) == 1 else key
            targets[key] = _make_key(target) or default
    if not targets:
        return {key: key for key in detected or DEFAULT_CLASSES}
    if len(detected) > 1:
        for key in [key for key, target in targets.items() if target not in detected]:
            label = known.get(key, key)
            if similar := [name for name in detected.values() if is_label_variant(label, name)]:
                raise UsageError(
                    f"--class '{label}' is not a class of the events, but resembles {similar[0]}. "
                    f"To count it as that class, pass --class '{label}={similar[0]}'."
                )
    return targets


def _get_only_class(classes: list[str], side: str) -> str:
    if len(classes) > 1:
        raise UsageError(
            f"The {side} events have no labels, but there are {len(classes)} classes: "
            f"{format_list(classes)}. Select one with --class."
        )
    return classes[0]


def is_label_variant(label: str, name: str) -> bool:
    """Return whether ``label`` is ``name`` with an inflection, extra words or a typing error."""
    label_letters, name_letters = (
        re.sub(r"[\W\d_]", "", text.casefold()) for text in (label, name)
    )
    if len(name_letters) < 3:
        return label_letters == name_letters != ""
    stem = re.sub(r"(?<=\w{3})(ing|ter|ed|e|(?<!s)s)$", "", re.sub("ies$", "y", name_letters))
    if stem in label_letters or re.sub("y$", "ie", stem) in label_letters:
        return True
    words = re.findall(r"[^\W\d_]+", name.casefold())
    is_part = len(words) > 1 and len(words[-1]) > 2 and label_letters.startswith(words[-1])
    return is_part or sorted(label_letters) == sorted(name_letters)


def _index_labels(labels: Collection[str]) -> dict[str, str]:
    """Map the key of each label to one of its spellings."""
    return {_make_key(label): label for label in sorted(labels) if label != ANY_LABEL}


def _make_key(label: str) -> str:
    return "".join(label.casefold().replace("_", " ").split())
