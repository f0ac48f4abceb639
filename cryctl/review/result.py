"""The result of ``estimate_duration``."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import polars as pl


@dataclass(frozen=True)
class IntervalEstimate:
    """A point estimate with its 95 % confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class ClassEstimate:
    """The minutes of one class, in all recordings or in one group."""

    group: Mapping[str, Any]
    """The values of the ``by`` columns."""
    label: str
    reviewed: int
    """The number of labelled windows, without ``unsure``."""
    minutes: IntervalEstimate
    recorded_minutes: float | None = None
    """The duration of all windows; unknown for a column that the sampling frame lacks."""
    detector_minutes: float | None = None
    """The duration of the windows that the detector counts. Only for the detector's class."""
    precision: IntervalEstimate | None = None
    recall: IntervalEstimate | None = None
    windows_to_halve_interval: int | None = None
    """The number of further labels that would halve the interval. Only for a requested class, over
    all recordings."""

    def json(self) -> dict[str, Any]:
        """Return the estimate as ``--json`` prints it."""
        fields = asdict(self)
        return {**fields.pop("group"), **fields}


@dataclass(frozen=True)
class OperatingPoint:
    """The detector's estimated accuracy at one value of ``detect --threshold``."""

    threshold: float
    precision: float | None
    recall: float
    f1: float


@dataclass(frozen=True)
class DetectorSummary:
    """The detector that stratified the sample, and the threshold that suits the recordings."""

    model: str
    label: str
    threshold: float
    suggested_threshold: float | None
    """The threshold with the highest estimated F1; unknown if no window has the label."""
    operating_points: Sequence[OperatingPoint]
    trained_minutes: float
    """The time that trained the model, which precision and recall leave out."""


@dataclass(frozen=True)
class StratumSummary:
    """The windows of one score band, over all groups."""

    band: str
    windows: int
    labels: Mapping[str, int]


@dataclass(frozen=True)
class Agreement:
    """Inter-rater agreement on the windows that two listeners both labelled."""

    windows: int
    observed_agreement: float
    kappa: float | None
    """Cohen's kappa over all labels; undefined if both listeners used only one label."""
    population_kappa: float | None
    """The same with sampling weights: the kappa expected on all windows of the recordings."""
    class_kappas: Mapping[str, float | None]
    """Cohen's kappa of each class against the rest."""
    second_listener: Sequence[ClassEstimate]
    """The overall estimates from the second review."""


@dataclass(frozen=True, repr=False)
class DurationEstimate:
    """Design-based estimates of minutes from a review."""

    results: Sequence[ClassEstimate]
    """One for each requested class and group."""
    overall: Sequence[ClassEstimate]
    """One for each requested or labelled class, over all recordings."""
    by: tuple[str, ...]
    sampled: int
    unsure: int
    detector: DetectorSummary
    strata: Sequence[StratumSummary]
    agreement: Agreement | None = None

    def __repr__(self) -> str:
        first = self.overall[0]
        minutes = first.minutes
        return (
            f"<DurationEstimate: {minutes.value:.1f} minutes of {first.label} "
            f"(95 % CI {minutes.low:.1f} to {minutes.high:.1f})>"
        )

    @cached_property
    def table(self) -> pl.DataFrame:
        """``results`` with a row each, as ``estimate -o`` writes them."""
        rows = [
            {
                **result.group,
                "label": result.label,
                "reviewed": result.reviewed,
                "recorded_minutes": result.recorded_minutes,
                "minutes": result.minutes.value,
                "minutes_low": result.minutes.low,
                "minutes_high": result.minutes.high,
                "detector_minutes": result.detector_minutes,
            }
            for result in self.results
        ]
        table = pl.DataFrame(rows, infer_schema_length=None)
        minutes = pl.selectors.contains("minutes") - pl.selectors.by_name(*self.by)
        return table.with_columns(minutes.cast(pl.Float64).round(3))

    def json(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        agreement = None
        if self.agreement:
            second_listener = [result.json() for result in self.agreement.second_listener]
            agreement = asdict(self.agreement) | {"second_listener": second_listener}
        return {
            "results": [result.json() for result in self.results],
            "overall": [result.json() for result in self.overall],
            "sampled": self.sampled,
            "unsure": self.unsure,
            "detector": asdict(self.detector),
            "strata": [asdict(stratum) for stratum in self.strata],
            "agreement": agreement,
        }


RESULT_KEYS = (
    *ClassEstimate.__dataclass_fields__.keys() - {"group"},
    "minutes_low",
    "minutes_high",
)
"""The names that a ``by`` column cannot have."""
