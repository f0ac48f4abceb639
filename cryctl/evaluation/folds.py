"""The outer folds that ``--cv`` names: groups of whole speakers, or a challenge's partitions."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cryctl.errors import DataError, UsageError, format_list
from cryctl.evaluation.leakage import check_disjoint_groups
from cryctl.plugin.contracts import Indices
from cryctl.training.identity import encode_categories, encode_speakers
from cryctl.training.partitions import PARTITIONS
from cryctl.training.splits import assign_stratified_folds

MAX_AUTO_LOSO_SPEAKERS = 30
DEFAULT_FOLD_COUNT = 10
_SCHEMES = ("auto", "loso", "fold", "files", "partition")

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Fold:
    """One model's training and test clips, as row indices into an identity table."""

    name: str
    train: Indices
    """Labelled clips only."""
    test: Indices
    """Includes unlabelled clips, which are predicted but not scored."""
    near_duplicates: int | None = None
    """The number of test clips whose near-duplicates were removed from ``train``."""


@dataclass(frozen=True)
class FoldPlan:
    """The folds of an evaluation, and the protocol in words."""

    folds: Sequence[Fold]
    protocol: str
    is_partitioned: bool = False
    """Whether each fold is a partition with its own score, rather than pooled with the others."""


def resolve_scheme(cv: str | int, identity: pl.DataFrame) -> str:
    """Validate ``--cv``, and return ``partition`` where the partition column decides the folds."""
    scheme = str(cv).strip().lower()
    if scheme not in _SCHEMES and not (scheme.isdecimal() and int(scheme) >= 2):
        raise UsageError(f"--cv is '{cv}'; expected {format_list(_SCHEMES)} or a number from 2.")
    has_partitions = identity["partition"].n_unique() > 1
    follows_columns = scheme == "auto" or (scheme == "fold" and not identity["fold"].count())
    return "partition" if has_partitions and follows_columns else scheme


def plan_folds(
    identity: pl.DataFrame, scheme: str, source: str, *, seed: int, allow_seen: bool
) -> FoldPlan:
    """Return the folds of ``scheme``, refusing any that would leak or cannot be trained."""
    if scheme == "partition":
        plan = _plan_partitions(identity, source, allow_seen)
    else:
        plan = _plan_cross_validation(identity, scheme, source, seed, allow_seen)
    check_training_classes(identity, plan.folds, source)
    return plan


def check_training_classes(
    identity: pl.DataFrame, folds: Sequence[Fold], source: str, cause: str = ""
) -> None:
    """Refuse a fold whose training set has fewer than two classes."""
    for fold in folds:
        if identity["label"].gather(fold.train).n_unique() < 2:
            raise DataError(
                f"{source}: without '{fold.name}'{cause}, fewer than two classes are left to "
                "train on. Each class needs clips from two or more speakers, folds or partitions."
            )


def warn_about_untrained_classes(identity: pl.DataFrame, plan: FoldPlan) -> None:
    """Name the classes that a fold tests but does not train on."""
    labels, untrained = identity["label"], set[str]()
    for fold in plan.folds:
        untrained |= {*labels.gather(fold.test).drop_nulls()} - {
            *labels.gather(fold.train).unique()
        }
    if untrained:
        _log.warning(
            "Only one speaker or fold has %s. The model that is tested on it was not trained on "
            "the class, so its recall is 0.",
            format_list(f"'{label}'" for label in sorted(untrained)),
        )


def _plan_partitions(identity: pl.DataFrame, source: str, allow_seen: bool) -> FoldPlan:
    present = [name for name in PARTITIONS if name in identity["partition"]]
    if len(present) < 2:
        raise DataError(
            f"{source} has {f'only the partition {present[0]}' if present else 'no partitions'}; "
            f"--cv partition expects two or more of {format_list(PARTITIONS)}, in a 'partition' "
            "column or in the names of the DATA files."
        )
    if not allow_seen:
        check_disjoint_groups(identity, "partition", source)
    order = identity["partition"].replace_strict(present, range(len(present))).to_numpy()
    is_labelled = identity["label"].is_not_null().to_numpy()
    folds = [
        Fold(name, np.flatnonzero(is_labelled & (order < index)), np.flatnonzero(order == index))
        for index, name in enumerate(present)
        if index
    ]
    steps = (f"{' + '.join(present[:i])} → {name}" for i, name in enumerate(present) if i)
    return FoldPlan(folds, f"the partitions {', then '.join(steps)}", is_partitioned=True)


def _plan_cross_validation(
    identity: pl.DataFrame, scheme: str, source: str, seed: int, allow_seen: bool
) -> FoldPlan:
    labelled_rows = np.flatnonzero(identity["label"].is_not_null().to_numpy())
    labelled = identity[labelled_rows]
    names, protocol = _assign_folds(labelled, scheme, source, seed, allow_seen)
    if not allow_seen:
        check_disjoint_groups(labelled.with_columns(fold=names), "fold", source)
    # An unlabelled clip is predicted by the fold that holds out its speaker, or else by the first.
    labelled_folds, speakers = encode_categories(names), encode_speakers(identity)
    speaker_folds = np.zeros(speakers.max() + 1, np.intp)
    speaker_folds[speakers[labelled_rows]] = labelled_folds
    clip_folds = speaker_folds[speakers]
    clip_folds[labelled_rows] = labelled_folds
    folds = [
        Fold(name, labelled_rows[labelled_folds != index], np.flatnonzero(clip_folds == index))
        for index, name in enumerate(names.unique().sort())
    ]
    return FoldPlan(folds, protocol)


def _assign_folds(
    identity: pl.DataFrame, scheme: str, source: str, seed: int, allow_seen: bool
) -> tuple[pl.Series, str]:
    """Return the name of each clip's fold, and the protocol."""
    if scheme == "fold" or (scheme == "auto" and identity["fold"].count()):
        _require_column(identity, "fold", source, "Fill the 'fold' column, or choose another --cv.")
        return identity["fold"], "the folds of the 'fold' column"
    requested_count = int(scheme) if scheme.isdecimal() else None
    by_file = scheme == "files" or (
        requested_count and allow_seen and not identity["speaker"].count()
    )
    if not by_file:
        resolution = (
            "Add a 'speaker' column, extract the speaker from the file names with --speaker "
            "REGEX, or pass --cv files if every file comes from a different source."
        )
        _require_column(identity, "speaker", source, resolution)
    unit, groups = ("file", identity["recording"]) if by_file else ("speaker", identity["speaker"])
    group_count = groups.n_unique()
    if group_count < (min_count := requested_count or 2):
        raise DataError(
            f"{source}: these folds need {min_count} {unit}s, but it has {group_count}."
        )
    if scheme == "loso" or (scheme == "auto" and group_count <= MAX_AUTO_LOSO_SPEAKERS):
        return groups, "one speaker left out at a time"
    fold_count = requested_count or min(DEFAULT_FOLD_COUNT, group_count)
    folds = assign_stratified_folds(
        encode_categories(identity["label"]), encode_categories(groups), fold_count, seed
    )
    return pl.Series(folds + 1).cast(pl.String), f"{fold_count} stratified folds of whole {unit}s"


def _require_column(identity: pl.DataFrame, column: str, source: str, resolution: str) -> None:
    missing = identity.filter(pl.col(column).is_null())["name"]
    if len(missing):
        clips = f" for {format_list(dict.fromkeys(missing))}" * (len(missing) < identity.height)
        raise DataError(f"{source} names no {column}{clips}. {resolution}")
