"""Checks that no speaker, recording or sound is in both the training and the test data."""

from collections.abc import Iterable

import polars as pl

from cryctl.errors import DataError, format_list
from cryctl.training.hashes import HashKind, TrainingDataHashes

_OVERRIDE_OPTION = "--allow-seen-speakers"
_MAX_LISTED_DUPLICATES = 50


def check_no_shared_audio(identity: pl.DataFrame, source: str) -> None:
    """Refuse identical samples under two speakers."""
    shared = _find_shared_values(identity, "sound", "speaker")["name"]
    if len(shared):
        lines = "".join(f"\n  {' = '.join(names)}" for names in shared[:_MAX_LISTED_DUPLICATES])
        raise DataError(
            f"{source} has the same audio under two speakers, which would leak into the scores. "
            f"Remove the copies, or correct their speakers:{lines}"
        )


def check_disjoint_groups(identity: pl.DataFrame, group_column: str, source: str) -> None:
    """Refuse a speaker, recording or sound that is in two folds or two partitions."""
    for kind in ("speaker", "recording", "sound"):
        if not (shared := _find_shared_values(identity, kind, group_column)).is_empty():
            names = shared["speaker"] if kind == "speaker" else map(" = ".join, shared["name"])
            raise DataError(
                f"{source}: these {group_column}s would split a {kind} between training and test: "
                f"{format_list(names)}. Keep each {kind} within one value of the '{group_column}' "
                f"column, or pass {_OVERRIDE_OPTION} for a score that is not speaker-independent."
            )


def check_unseen(
    seen: TrainingDataHashes, identity: pl.DataFrame, source: str, *, allow_seen: bool
) -> None:
    """Refuse a model's training clips and, unless ``allow_seen``, its speakers and recordings."""
    if clips := find_seen_values(seen, identity, "sound"):
        raise DataError(
            f"The model was trained on clips of {source}: {format_list(clips)}. Score it on other "
            "data, or omit --model to cross-validate."
        )
    kinds: Iterable[HashKind] = () if allow_seen else ("speaker", "recording")
    for kind in kinds:
        if names := find_seen_values(seen, identity, kind):
            raise DataError(
                f"The model was trained on these {kind}s of {source}: {format_list(names)}. The "
                f"score would not be speaker-independent. Remove them, or pass {_OVERRIDE_OPTION}."
            )


def find_seen_values(seen: TrainingDataHashes, identity: pl.DataFrame, kind: HashKind) -> list[str]:
    """Return the speakers, or else the names of the clips, whose ``kind`` is in ``seen``."""
    values = [v for v in identity[kind].drop_nulls().unique() if seen.contains_value(kind, v)]
    matches = identity.filter(pl.col(kind).is_in(pl.Series(values, dtype=pl.String).implode()))
    return matches["speaker" if kind == "speaker" else "name"].unique(maintain_order=True).to_list()


def _find_shared_values(identity: pl.DataFrame, column: str, group_column: str) -> pl.DataFrame:
    """Return the values of ``column`` that occur in several groups, with their clips' names."""
    return (
        identity.drop_nulls([column, group_column])
        .filter(pl.col(group_column).n_unique().over(column) > 1)
        .group_by(column, maintain_order=True)
        .agg(pl.col("name").unique(maintain_order=True))
    )
