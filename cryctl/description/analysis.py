"""Selects the tests that a grouping allows, runs them on every measure, and explains omissions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from cryctl.description.groups import Grouping
from cryctl.description.mixed_model import (
    FTest,
    GroupTest,
    adjust_p_values,
    compare_groups,
    fit_terms,
    is_within_speakers,
)
from cryctl.errors import CryctlError, require_extra
from cryctl.plugin.contracts import Measure

MAX_TESTED_GROUPS = 100


@dataclass
class Analysis:
    """Test results. A measure with insufficient data is absent."""

    group_tests: Mapping[str, GroupTest] = field(default_factory=dict)
    """By measure."""
    term_tests: Mapping[str, Mapping[str, FTest]] = field(default_factory=dict)
    """By grouping column and measure."""
    notes: list[str] = field(default_factory=list)


def analyse_measures(
    clips: pl.DataFrame, measures: Sequence[Measure], grouping: Grouping
) -> Analysis:
    """Test each measure column of ``clips`` against ``grouping``."""
    group_count = grouping.groups.drop_nulls().n_unique()
    if group_count < 2:
        return Analysis(notes=["There are no groups to compare. --by takes them from any column."])
    if not (predictors := _select_predictors(grouping)):
        return Analysis(notes=["There are no tests by speaker, which is their random effect."])
    if not clips["speaker"].count():
        note = "Tests and slopes need speakers, since one speaker's clips are not independent."
        return Analysis(notes=[f"{note} Add a 'speaker' column, or pass --speaker REGEX."])
    try:
        with require_extra("report", "The mixed-effects test"):
            import statsmodels  # noqa: F401
    except CryctlError as error:
        return Analysis(notes=[str(error)])

    analysis = Analysis()
    if count := (clips["speaker"].is_null() | grouping.groups.is_null()).sum():
        columns = " or no ".join(["speaker", *predictors])
        analysis.notes.append(f"Clips with no {columns}, omitted from the tests: {count}.")
    if group_count > MAX_TESTED_GROUPS:
        analysis.notes.append(
            f"--by gives {group_count} groups; the tests compare at most {MAX_TESTED_GROUPS}."
        )
    elif _can_compare_groups(grouping, clips["speaker"]):
        tests = {
            m.column: compare_groups(clips[m.column], clips["speaker"], grouping.groups)
            for m in measures
        }
        analysis.group_tests = _adjust_across_measures(tests)
        analysis.notes += _explain_untested(measures, analysis.group_tests, "the groups")
    level_count = sum(p.n_unique() for p in predictors.values() if not p.dtype.is_float())
    if (grouping.covariates or len(grouping.factors) > 1) and level_count <= MAX_TESTED_GROUPS:
        results = {
            measure.column: fit_terms(
                clips[measure.column], clips["speaker"], [*predictors.values()]
            )
            for measure in measures
        }
        analysis.term_tests = {
            name: _adjust_across_measures({key: row[index] for key, row in results.items()})
            for index, name in enumerate(predictors)
        }
        for name, term_tests in analysis.term_tests.items():
            subject = f"the {'slope' if name in grouping.covariates else 'effect'} of {name}"
            analysis.notes += _explain_untested(measures, term_tests, subject)
    return analysis


def _select_predictors(grouping: Grouping) -> dict[str, pl.Series]:
    """Return the fixed effects: floats for a numeric column, and an Enum for any other."""
    predictors = {**grouping.factors, **grouping.covariates}
    return {name: values for name, values in predictors.items() if name != "speaker"}


def _can_compare_groups(grouping: Grouping, speakers: pl.Series) -> bool:
    """Return whether the columns all vary within speakers, or all between them.

    Combinations of both kinds have no single error term, so only their terms are tested.
    """
    kinds = {is_within_speakers(factor, speakers) for factor in grouping.factors.values()}
    return len(kinds) == 1 and "speaker" not in grouping.factors


def _adjust_across_measures[T: FTest](tests: Mapping[str, T | None]) -> dict[str, T]:
    completed = {column: test for column, test in tests.items() if test}
    p_values = adjust_p_values(np.array([test.p for test in completed.values()])).tolist()
    return {
        column: replace(test, p_holm=p)
        for (column, test), p in zip(completed.items(), p_values, strict=True)
    }


def _explain_untested(
    measures: Sequence[Measure], tests: Mapping[str, FTest], subject: str
) -> list[str]:
    if not (titles := [m.title.lower() for m in measures if m.column not in tests]):
        return []
    return [
        f"There are too few speakers, or too little independent variation, to test {subject} on "
        f"{', '.join(titles) if tests else 'any measure'}."
    ]
