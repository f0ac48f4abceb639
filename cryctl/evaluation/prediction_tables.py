"""The predictions table: the manifest's columns, ``predicted``, and ``p_<class>``."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from cryctl.errors import DataError, format_list
from cryctl.evaluation.results import Result
from cryctl.plugin.contracts import Doubles, Predictions
from cryctl.tables.cells import parse_numbers
from cryctl.tables.columns import cast_to_text, normalise_spelling
from cryctl.tables.headers import ROW_NUMBER
from cryctl.training.identity import encode_speakers

_PREFIX = "p_"
_SUM_TOLERANCE = 0.03
"""How far from 1 a clip's probabilities may sum, after another tool has rounded them."""


def build_predictions_table(
    clips: pl.DataFrame, classes: Sequence[str], probabilities: Doubles
) -> pl.DataFrame:
    """Add the predictions to ``clips``, replacing any earlier ones."""
    stale = (
        ["predicted", "plugin", *_find_probability_columns(clips)] if "predicted" in clips else []
    )
    return clips.drop(ROW_NUMBER, *stale, strict=False).with_columns(
        pl.Series("predicted", classes).gather(probabilities.argmax(axis=1)),
        *(pl.Series(_PREFIX + name, p) for name, p in zip(classes, probabilities.T, strict=True)),
    )


def has_predictions(clips: pl.DataFrame) -> bool:
    """Return whether ``clips`` is a predictions table rather than a manifest."""
    if "predicted" in clips:
        return True
    names = {normalise_spelling(c.removeprefix(_PREFIX)) for c in clips.columns if c[:2] == _PREFIX}
    if not (names and "label" in clips):
        return False
    return not names.isdisjoint(map(normalise_spelling, clips["label"].drop_nulls().unique()))


def parse_predictions(
    plugin: str,
    table: pl.DataFrame,
    identity: pl.DataFrame,
    source: str,
    model_classes: Sequence[str] | None = None,
) -> Result:
    """Return the unscored result of a predictions ``table``, whose rows ``identity`` describes.

    Without ``model_classes``, the classes are inferred from the table.
    """
    is_labelled = identity["label"].is_not_null()
    rows, identity = table.filter(is_labelled), identity.filter(is_labelled)
    if rows.is_empty():
        raise DataError(f"{source} has no labels to score against. Add a 'label' column.")
    true_classes = identity["label"].unique().sort().to_list()
    scored_classes, scores, predicted = _read_predictions(rows, true_classes, model_classes, source)
    if predicted.has_nulls():
        names = format_list(identity["name"].filter(predicted.is_null()))
        raise DataError(f"{source} has no prediction for {names}. Fill it in, or remove the row.")

    # "Cry" in the labels and "cry" in the predictions are one class.
    spellings = [*true_classes, *predicted.unique().sort(), *scored_classes]
    class_by_key = {normalise_spelling(name): name for name in spellings}
    classes = sorted(class_by_key.values())
    index_by_key = {normalise_spelling(name): index for index, name in enumerate(classes)}
    indices = {name: index_by_key[normalise_spelling(name)] for name in spellings}
    labels, predicted_indices = (
        names.replace_strict(indices).to_numpy().astype(np.intp)
        for names in (identity["label"], predicted)
    )
    scored_indices = [indices[name] for name in scored_classes]
    if not np.isin(labels, [*predicted_indices, *scored_indices]).any():
        raise DataError(
            f"{source}: none of its labels ({format_list(true_classes)}) is among the predicted "
            f"classes ({format_list(scored_classes or predicted.unique().sort())}). Rename them."
        )
    has_probabilities = len(scored_indices) > 1 and np.isin(predicted_indices, scored_indices).all()
    probabilities = np.zeros((rows.height, len(classes)))
    if has_probabilities:
        probabilities[:, scored_indices] = scores
    else:
        probabilities[np.arange(rows.height), predicted_indices] = 1
    return Result(
        plugin,
        classes,
        table.drop(ROW_NUMBER, strict=False),
        Predictions(labels, predicted_indices, probabilities),
        encode_speakers(identity, "name"),
        folds=identity["fold"].drop_nulls().n_unique() or None,
        has_probabilities=bool(has_probabilities),
    )


def _read_predictions(
    rows: pl.DataFrame, true_classes: list[str], model_classes: Sequence[str] | None, source: str
) -> tuple[list[str], Doubles, pl.Series]:
    """Return the classes that have probabilities, the probabilities, and the predicted classes."""
    if model_classes is None:
        columns = _find_probability_columns(rows)
    else:
        columns = [_PREFIX + name for name in model_classes]
    classes = [column.removeprefix(_PREFIX) for column in columns]
    scores = parse_numbers(rows, columns, source) if columns else np.empty((rows.height, 0))
    if not ((scores >= 0) & (scores <= 1 + 1e-6)).all():
        raise DataError(
            f"{source}: {format_list(columns)} has values from {scores.min():g} to "
            f"{scores.max():g}; expected probabilities from 0 to 1."
        )
    keys = set(map(normalise_spelling, classes))
    missing = [name for name in true_classes if normalise_spelling(name) not in keys]
    # With two classes, tools often write the probability of only one.
    if len(classes) == len(missing) == 1:
        classes, scores = [*classes, *missing], np.hstack([scores, 1 - scores])
    if "predicted" in rows:
        return classes, scores, cast_to_text(rows["predicted"], source)
    if not classes or (missing and (scores.sum(axis=1) < 1 - _SUM_TOLERANCE).any()):
        raise DataError(
            f"{source} lacks {format_list(_PREFIX + name for name in missing)}. Add the "
            "probabilities, or a 'predicted' column."
        )
    return classes, scores, pl.Series(classes).gather(scores.argmax(axis=1))


def _find_probability_columns(table: pl.DataFrame) -> list[str]:
    """Return the ``p_`` columns of classes, but not unrelated ones such as ``p_value``."""
    class_columns = (name for name in ("label", "predicted") if name in table)
    keys = {
        normalise_spelling(name)
        for column in class_columns
        for name in cast_to_text(table[column], "").drop_nulls().unique()
    }
    candidates = [column for column in table.columns if column.startswith(_PREFIX)]
    selected = {c for c in candidates if normalise_spelling(c.removeprefix(_PREFIX)) in keys}
    if len(selected) == len(candidates):
        return candidates
    totals = np.zeros(table.height)
    # A class that is never true and never predicted is recognised by completing the sum to 1.
    for column in sorted(candidates, key=lambda column: column not in selected):
        with suppress(DataError):
            values = parse_numbers(table, [column], "")[:, 0]
            if (
                column in selected
                or ((values >= 0) & (totals + values <= 1 + _SUM_TOLERANCE)).all()
            ):
                selected.add(column)
                totals += values
    return [column for column in candidates if column in selected]
