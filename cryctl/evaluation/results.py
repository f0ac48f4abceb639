"""The return types of ``evaluate``. Scores are fractions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from cryctl.plugin.contracts import Indices, Predictions, Region, Stream
from cryctl.training.tuning import TuningResult


@dataclass(frozen=True)
class Score:
    """A value and its 95 % confidence interval. An undefined number is ``None``."""

    value: float | None
    low: float | None = None
    high: float | None = None
    optimistic: bool = False
    """Whether the metric is tuned on the clips that it scores."""

    def json(self) -> dict[str, Any]:
        interval: dict[str, Any] = {"value": self.value, "low": self.low, "high": self.high}
        return interval | ({"optimistic": True} if self.optimistic else {})


@dataclass(frozen=True)
class TuningSummary:
    """The nested search of every fold."""

    candidates: Sequence[Mapping[str, str]]
    """The parameter values of each candidate."""
    folds: Mapping[str, TuningResult]
    """The search within each fold's training set, by the name of the held-out fold."""

    @property
    def parameters(self) -> list[str]:
        """The names of the tuned parameters."""
        return list(dict.fromkeys(name for values in self.candidates for name in values))

    def json(self) -> dict[str, Any]:
        candidates = [
            {name: _parse_number(text) for name, text in values.items()}
            for values in self.candidates
        ]
        folds = [
            {"fold": name, "chosen": candidates[search.best_index], "uar": list(search.scores)}
            for name, search in self.folds.items()
        ]
        return {"candidates": candidates, "folds": folds}


@dataclass(frozen=True, repr=False)
class Result:
    """One classifier's held-out predictions and their scores."""

    plugin: str
    classes: Sequence[str]
    table: pl.DataFrame
    """The predictions table, including unlabelled clips."""
    predictions: Predictions
    """The labelled rows of ``table``."""
    speaker_codes: Indices
    """The bootstrap unit of each labelled row: its speaker, or else its file."""
    folds: int | None = None
    has_probabilities: bool = True
    partition: str | None = None
    """``devel`` or ``test``, if the corpus has partitions."""
    near_duplicates: int | None = None
    """The number of test clips with a near-duplicate in the training data; ``None`` if unknown."""
    tuning: TuningSummary | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    streams: Sequence[Stream] = ()
    regions: Sequence[Region] = ()
    description: Sequence[str] = ()
    """Like ``recipe`` and ``regions``, it describes the first fold's model."""
    metrics: Mapping[str, Score] = field(default_factory=dict)
    chance: Mapping[str, float | None] = field(default_factory=dict)
    """The expected score of uniform random predictions."""
    majority: Mapping[str, float | None] = field(default_factory=dict)
    """The score of always predicting the largest class."""
    difference: Score | None = None
    """The first metric minus that of the best classifier, on the same bootstrap resamples."""

    def __repr__(self) -> str:
        return f"<Result {self.name}: {dict(self.metrics)}>"

    @property
    def name(self) -> str:
        """The classifier, followed by the partition if there is one."""
        return f"{self.plugin} on {self.partition}" if self.partition else self.plugin

    @property
    def clips(self) -> int:
        """The number of scored clips."""
        return len(self.speaker_codes)

    @property
    def speakers(self) -> int:
        """The number of scored speakers, or of files where no speaker is named."""
        return len(np.unique(self.speaker_codes))

    @cached_property
    def confusion(self) -> list[list[int]]:
        """Clip counts by true class (rows) and predicted class (columns)."""
        counts: list[list[int]] = self.predictions.confusion().astype(int).tolist()
        return counts

    @property
    def recall(self) -> dict[str, float | None]:
        """The recall of each class; ``None`` for a class without clips."""
        rows = enumerate(zip(self.classes, self.confusion, strict=True))
        return {name: row[index] / sum(row) if any(row) else None for index, (name, row) in rows}

    def json(self) -> dict[str, Any]:
        """Return this result's entry in ``eval --json``."""
        optional = {
            "partition": self.partition,
            "difference": self.difference and self.difference.json(),
            "tuning": self.tuning and self.tuning.json(),
        }
        return {
            "plugin": self.plugin,
            "clips": self.clips,
            "speakers": self.speakers,
            "folds": self.folds,
            "classes": list(self.classes),
            "confusion": self.confusion,
            "metrics": {name: score.json() for name, score in self.metrics.items()},
            "recall": self.recall,
            "chance": dict(self.chance),
            "majority": dict(self.majority),
            "near_duplicates": self.near_duplicates,
        } | {key: value for key, value in optional.items() if value}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The results of one or more classifiers: by partition, then the best first."""

    results: Sequence[Result]
    protocol: str
    seed: int = 0
    command: str | None = None
    unscored: Sequence[Result] = ()
    """The predictions for partitions that have no labels."""

    def __repr__(self) -> str:
        return f"<Evaluation { ({result.name: result.metrics for result in self.results}) }>"

    @property
    def predictions(self) -> pl.DataFrame:
        """The predictions table, with a ``plugin`` column if several were compared."""
        results = [*self.results, *self.unscored]
        if len({result.plugin for result in results}) == 1:
            return pl.concat(result.table for result in results)
        tables = (result.table.with_columns(plugin=pl.lit(result.plugin)) for result in results)
        return pl.concat(tables, how="diagonal")

    def json(self) -> dict[str, Any]:
        """Return what ``eval --json`` prints."""
        return {"results": [result.json() for result in self.results], "protocol": self.protocol}


def _parse_number(text: str) -> int | float | str:
    with suppress(ValueError):
        if isfinite(number := float(text)):
            return int(text) if text.isdecimal() else number
    return text
