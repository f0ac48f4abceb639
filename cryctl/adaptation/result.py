"""What ``adapt_detector`` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import msgspec

from cryctl.model.trained import TrainedModel

type FoldUnit = Literal["speaker", "recording", "time"]

_MIN_F1_GAIN = 0.005
_MIN_PRECISION_GAIN = 0.01
_MAX_RECALL_LOSS = 0.03


@dataclass(frozen=True)
class DetectionScores:
    """Scores over the time of the reviewed windows, weighted by their sampling weights."""

    precision: float | None
    """``None`` if nothing was detected."""
    recall: float
    f1: float

    def is_better_than(self, other: DetectionScores) -> bool:
        """Return whether F1 is higher than in ``other``, or false alarms halve at a similar recall.

        F1 alone would miss the latter where the other's precision is already high.
        """
        precision, other_precision = self.precision or 0, other.precision or 0
        has_fewer_false_alarms = (
            precision - other_precision >= max((1 - other_precision) / 2, _MIN_PRECISION_GAIN)
            and self.recall >= other.recall - _MAX_RECALL_LOSS
        )
        return self.f1 >= other.f1 + _MIN_F1_GAIN or has_fewer_false_alarms


@dataclass(frozen=True)
class LabelSummary:
    """How much of one label's time each detector marks as the target."""

    label: str
    windows: int
    before: float | None
    """The base detector's fraction; ``None`` if none of these windows was scored."""
    after: float | None
    """The adapted detector's cross-validated fraction."""


@dataclass(frozen=True, repr=False)
class Adaptation:
    """An adapted model, and its cross-validated comparison with the base detector."""

    model: TrainedModel
    """The model to detect with. If ``adapted`` is false, it makes the base's decisions."""
    base: str
    """The base detector's name or file."""
    target: str
    """The class that was adapted."""
    adapted: bool
    """Whether the second stage decides on the target."""
    windows: int
    """The number of training windows."""
    fold_unit: FoldUnit
    """What cross-validation kept within one fold."""
    folds: int
    before: DetectionScores
    """Of the base detector."""
    after: DetectionScores
    """Of the adapted detector on held-out folds."""
    after_same_recordings: DetectionScores
    """Of the adapted detector on held-out minutes of the recordings that trained it."""
    labels: Sequence[LabelSummary]
    other_classes: dict[str, DetectionScores]
    """The second stage's cross-validated scores on each further class that ``--class`` takes."""

    def __repr__(self) -> str:
        outcome = "adapted" if self.adapted else "not adapted"
        return f"<Adaptation: {outcome}, F1 {self.before.f1:.3f} to {self.after.f1:.3f}>"

    def json(self) -> dict[str, Any]:
        """Return what ``adapt --json`` prints: every field except ``model``."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["model"]
        result: dict[str, Any] = msgspec.to_builtins(values)
        return result
