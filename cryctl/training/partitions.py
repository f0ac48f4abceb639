"""The ``partition`` column of challenge corpora: train, devel and test."""

import logging
import re
from pathlib import Path

import polars as pl

from cryctl.errors import DataError, format_list

TRAIN, DEVEL, TEST = PARTITIONS = ("train", "devel", "test")
_PARTITION_BY_SPELLING = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("devel", "dev", "development", "val", "valid", "validation"), DEVEL),
    **dict.fromkeys(("test", "testing"), TEST),
}

_log = logging.getLogger(__name__)


def parse_partitions(values: pl.Series) -> pl.Series:
    """Return each value as one of ``PARTITIONS``, or null if it names none."""
    return values.str.to_lowercase().replace_strict(_PARTITION_BY_SPELLING, default=None)


def find_partition_in_name(path: str) -> str | None:
    """Return the partition that a file or directory name contains as a word, if exactly one."""
    words = re.findall("[a-z]+", Path(path).name.lower())
    partitions = {_PARTITION_BY_SPELLING.get(word) for word in words} - {None}
    return partitions.pop() if len(partitions) == 1 else None


def resolve_partitions(identity: pl.DataFrame, source: str) -> pl.DataFrame:
    """Return ``identity`` with a ``partition`` that is either all null or all in ``PARTITIONS``.

    A ``fold`` column that holds only partition names is the partition column, since
    cross-validating over it would train on the test partition.
    """
    if not identity["partition"].count():
        partitions = parse_partitions(identity["fold"])
        if partitions.has_nulls():
            return identity
        return identity.with_columns(partition=partitions, fold=pl.lit(None, pl.String))
    partitions = parse_partitions(identity["partition"])
    if partitions.has_nulls():
        name, value = identity.filter(partitions.is_null()).select("name", "partition").row(0)
        raise DataError(
            f"{source}: the partition of {name} is {'empty' if value is None else repr(value)}; "
            f"expected one of {format_list(PARTITIONS)}. Correct it, or pass --column partition= "
            "to ignore the column."
        )
    return identity.with_columns(partition=partitions)


def exclude_test_partition(identity: pl.DataFrame, source: str) -> pl.DataFrame:
    """Return the clips that may be trained on."""
    remaining = identity.filter(pl.col("partition").ne_missing(TEST))
    if remaining.is_empty():
        raise DataError(
            f"{source} has only the test partition, which is never trained on. Add the train "
            "partition, or pass --column partition= to ignore the column."
        )
    if excluded_count := identity.height - remaining.height:
        _log.info("Excluding the %d clips of the test partition.", excluded_count)
        test_speakers = set(identity.filter(partition=TEST)["speaker"].drop_nulls())
        if shared := sorted(test_speakers.intersection(remaining["speaker"])):
            _log.warning(
                "The test speakers %s are also in another partition, so a score on the test "
                "partition would not be speaker-independent.",
                format_list(shared),
            )
    return remaining
