"""The results of ``describe`` as flat tables, one observation per row, for statistics programs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

import polars as pl

from cryctl.description.mixed_model import FTest
from cryctl.description.result import Description

_INTERVAL = dict.fromkeys(("low", "high"), float)
_TEST = {"f": float, "df1": int, "df2": int, "p": float, "p_holm": float, "speaker_share": float}


def _build_group_table(description: Description) -> pl.DataFrame:
    groups, tables = description.groups, []
    for measure in description.measures:
        statistics = groups.select(
            pl.lit(measure.column).alias("measure"),
            pl.lit(measure.unit).alias("unit"),
            measure.column,
        ).unnest(measure.column)
        keys = description.group_values
        names = {name: f"manifest_{name}" for name in keys.columns if name in statistics.columns}
        tables.append(keys.rename(names).hstack(statistics))
    return pl.concat(tables)


def _build_test_table(description: Description) -> pl.DataFrame:
    rows = _flatten_tests({description.by or "": description.tests, **description.effects})
    return _build_table(rows, {"by": str, "measure": str, **_TEST})


def _build_slope_table(description: Description) -> pl.DataFrame:
    schema = {"by": str, "measure": str, "slope": float, **_INTERVAL, "intercept": float, **_TEST}
    return _build_table(_flatten_tests(description.slopes), schema)


def _build_pair_table(description: Description) -> pl.DataFrame:
    tests = description.tests.items()
    rows = ({"measure": column, **asdict(pair)} for column, test in tests for pair in test.pairs)
    names = dict.fromkeys(("measure", "first", "second"), str)
    return _build_table(rows, {**names, "difference": float, **_INTERVAL, "p_holm": float})


def _build_clip_table(description: Description) -> pl.DataFrame:
    # The measures were computed in single precision; further digits are noise.
    return description.clips.cast({measure.column: pl.Float32 for measure in description.measures})


def _flatten_tests(tests_by_term: Mapping[str, Mapping[str, FTest]]) -> Iterable[dict[str, Any]]:
    for name, tests in tests_by_term.items():
        for column, test in tests.items():
            yield {
                "by": name,
                "measure": column,
                "df1": test.df[0],
                "df2": test.df[1],
                **vars(test),
            }


def _build_table(rows: Iterable[Mapping[str, Any]], schema: Mapping[str, type]) -> pl.DataFrame:
    return pl.DataFrame([[row[name] for name in schema] for row in rows], schema, orient="row")


TABLE_BUILDERS: Mapping[str, Callable[[Description], pl.DataFrame]] = {
    "groups": _build_group_table,
    "tests": _build_test_table,
    "pairs": _build_pair_table,
    "slopes": _build_slope_table,
    "clips": _build_clip_table,
    "classes": lambda description: description.classes,
    "speakers": lambda description: description.speakers,
}
"""By the name of the table's file."""
