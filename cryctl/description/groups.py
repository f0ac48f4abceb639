"""Assigns clips to the groups that the ``--by`` columns define."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from cryctl.corpus.grouping import (
    IDENTIFIER_COLUMNS,
    encode_groups,
    encode_ordered,
    split_numeric_cells,
)

MAX_NUMERIC_GROUPS = 30
_CATEGORICAL_COLUMNS = (*IDENTIFIER_COLUMNS, "hour")  # The hour is cyclic, so it has no slope.


@dataclass(frozen=True)
class Grouping:
    """Series with one value per clip. Enums are in display order, and null where unknown."""

    groups: pl.Series
    """An Enum of the combinations of ``factors``."""
    factors: Mapping[str, pl.Series]
    """An Enum for each grouping column. A column of many numbers is cut at its quartiles."""
    covariates: Mapping[str, pl.Series]
    """The exact values of the grouping columns that are numeric."""
    notes: Sequence[str] = ()


def build_grouping(clips: pl.DataFrame, columns: Sequence[str], source: object) -> Grouping:
    """Group ``clips`` by ``columns``. Without columns, they form the single group ``all``."""
    factors, covariates, notes = {}, {}, []
    for column in columns:
        factors[column] = encode_groups(clips, column, source)
        if column in _CATEGORICAL_COLUMNS:
            continue
        numbers, other_texts = split_numeric_cells(clips[column])
        if numbers.count() > len(other_texts) > 0:
            notes.append(f"{column} has no slope, because '{other_texts[0]}' is not a number.")
        elif numbers.count() and other_texts.is_empty():
            covariates[column] = numbers
            if numbers.drop_nulls().n_unique() > MAX_NUMERIC_GROUPS:
                factors[column] = _cut_at_quartiles(factors[column], numbers)
    if not factors:
        return Grouping(pl.Series("group", ["all"] * clips.height, pl.Enum(["all"])), {}, {})
    combinations = pl.select(
        group=pl.concat_str(
            [factor.cast(pl.String) for factor in factors.values()], separator=", "
        ),
        key=pl.struct([factor.to_physical() for factor in factors.values()]),
    )
    return Grouping(encode_ordered(*combinations), factors, covariates, notes)


def _cut_at_quartiles(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    table = pl.DataFrame({"text": texts.cast(pl.String), "number": numbers})
    text, number = pl.col("text").sort_by("number"), pl.col("number")
    quartile = pl.sum_horizontal(number > number.quantile(q, "lower") for q in (0.25, 0.5, 0.75))
    name = pl.format("{} to {}", text.first(ignore_nulls=True), text.last())
    ranges = table.with_columns(quartile=quartile).select(
        pl.when(number.is_not_null()).then(name.over("quartile")).alias(texts.name)
    )
    return encode_ordered(ranges.to_series(), numbers)
