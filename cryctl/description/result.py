"""The result of ``describe``."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import polars as pl
from polars.dataframe.group_by import GroupBy

from cryctl.description.groups import Grouping
from cryctl.description.mixed_model import FTest, GroupTest, SlopeTest
from cryctl.plugin.contracts import Measure

_TOTALS = (pl.len().alias("clips"), (pl.col("duration").sum() / 60).alias("minutes"))
_SPEAKER_COUNT = pl.col("speaker").drop_nulls().n_unique().alias("speakers")


@dataclass(frozen=True, repr=False)
class Description:
    """A corpus's composition, and its measures by group."""

    source: str
    clips: pl.DataFrame
    """``path``, ``start``, ``end``, ``label``, ``speaker``, ``group``, ``duration``, the measures
    and the manifest's other columns. An unknown value is null."""
    measures: Sequence[Measure]
    grouping: Grouping
    tests: Mapping[str, GroupTest]
    """The comparison of the groups, by measure. A measure with insufficient data is absent."""
    term_tests: Mapping[str, Mapping[str, FTest]]
    """``slopes`` and ``effects`` together."""
    notes: Sequence[str]
    settings: Mapping[str, Any]
    """The extractor's settings."""
    cries: pl.DataFrame | None = None
    """One row per single cry, if ``describe`` was given ``cries``."""

    def __repr__(self) -> str:
        return f"<Description: {len(self.clips)} clips in {len(self.groups)} groups>"

    @property
    def by(self) -> str | None:
        """The grouping columns, joined by commas, or ``None`` if all clips are one group."""
        return ", ".join(self.grouping.factors) or None

    @property
    def slopes(self) -> dict[str, dict[str, SlopeTest]]:
        """By numeric grouping column and measure, adjusted for the other grouping columns."""
        return {
            name: {column: test for column, test in tests.items() if isinstance(test, SlopeTest)}
            for name, tests in self.term_tests.items()
            if name in self.grouping.covariates
        }

    @property
    def effects(self) -> dict[str, Mapping[str, FTest]]:
        """With several grouping columns: the test of each categorical one, by measure."""
        covariates = self.grouping.covariates
        return {name: tests for name, tests in self.term_tests.items() if name not in covariates}

    @cached_property
    def classes(self) -> pl.DataFrame:
        """Clips, minutes and speakers by label."""
        return self._group_clips("label").agg(*_TOTALS, _SPEAKER_COUNT)

    @cached_property
    def speakers(self) -> pl.DataFrame:
        """Clips and minutes by speaker."""
        return self._group_clips("speaker").agg(_TOTALS)

    @cached_property
    def speaker_classes(self) -> pl.DataFrame:
        """Clips and minutes by speaker and label."""
        return self._group_clips("speaker", "label").agg(_TOTALS)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """Clips, minutes and speakers by group, and a struct of statistics for each measure."""
        statistics = (_compute_statistics(measure.column) for measure in self.measures)
        return self._group_clips("group").agg(*_TOTALS, _SPEAKER_COUNT, *statistics)

    @cached_property
    def group_values(self) -> pl.DataFrame:
        """The value of each grouping column, in the row order of ``groups``."""
        if not self.grouping.factors:
            return self.groups.select(pl.col("group").cast(pl.String))
        values = pl.when(pl.col("group").is_not_null()).then(pl.col("values"))
        factors = pl.DataFrame(self.grouping.factors).cast(pl.String).to_struct("values")
        rows = pl.DataFrame([self.clips["group"], factors]).unique("group")
        return rows.sort("group", nulls_last=True).select(values).unnest("values")

    @cached_property
    def totals(self) -> dict[str, Any]:
        """The total ``clips``, ``minutes`` and ``speakers``."""
        return self.clips.select(*_TOTALS, _SPEAKER_COUNT).row(0, named=True)

    def json(self) -> dict[str, Any]:
        """Return what ``cryctl describe --json`` prints."""
        columns = [measure.column for measure in self.measures]
        groups = self.groups.select(
            "group",
            self.group_values.to_struct("values"),
            "clips",
            "minutes",
            "speakers",
            measures=pl.struct(columns),
        )
        return {
            **self.totals,
            "by_class": self.classes.to_dicts(),
            "by_speaker": self.speakers.to_dicts(),
            "by_speaker_and_class": self.speaker_classes.to_dicts(),
            "by": self.by,
            "groups": groups.to_dicts(),
            "tests": _serialise_tests(self.tests),
            "slopes": {name: _serialise_tests(tests) for name, tests in self.slopes.items()},
            "effects": {name: _serialise_tests(tests) for name, tests in self.effects.items()},
            "notes": list(self.notes),
        }

    def _group_clips(self, *columns: str) -> GroupBy:
        clips = self.clips.sort(columns, nulls_last=True, maintain_order=True)
        return clips.group_by(columns, maintain_order=True)


def _serialise_tests(tests: Mapping[str, FTest]) -> dict[str, Any]:
    return {column: asdict(test) for column, test in tests.items()}


def _compute_statistics(column: str) -> pl.Expr:
    values = pl.col(column)
    return pl.struct(
        clips=values.count(),
        mean=values.mean(),
        sd=values.std(),
        q1=values.quantile(0.25, "linear"),
        median=values.median(),
        q3=values.quantile(0.75, "linear"),
    ).alias(column)
