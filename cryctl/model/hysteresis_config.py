"""The settings that convert scores to events. A model file may store its own."""

import math
from dataclasses import dataclass

from cryctl.errors import UsageError


@dataclass(frozen=True)
class HysteresisConfig:
    """Hysteresis thresholds and duration limits, in probabilities and seconds."""

    threshold: float = 0.5
    """The minimum peak score of an event."""
    release: float = 0.4
    """An event extends in both directions while the score is at least this."""
    min_length: float = 0.25
    """Shorter events are dropped, after merging."""
    merge_gap: float = 0.5
    """Events less than this many seconds apart are merged."""

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 1:
            raise UsageError(f"--threshold must be above 0 and at most 1, not {self.threshold:g}.")
        if not 0 < self.release <= self.threshold:
            raise UsageError(
                f"--release must be above 0 and at most the threshold, {self.threshold:g}, "
                f"not {self.release:g}."
            )
        for option, seconds in ("--min-length", self.min_length), ("--merge-gap", self.merge_gap):
            if not 0 <= seconds < math.inf:
                raise UsageError(f"{option} must be 0 or more seconds, not {seconds:g}.")

    def apply_overrides(
        self,
        threshold: float | None = None,
        release: float | None = None,
        min_length: float | None = None,
        merge_gap: float | None = None,
    ) -> HysteresisConfig:
        """Replace the given values. By default, ``release`` scales with ``threshold``."""
        threshold = self.threshold if threshold is None else threshold
        return HysteresisConfig(
            threshold,
            round(threshold * self.release / self.threshold, 12) if release is None else release,
            self.min_length if min_length is None else min_length,
            self.merge_gap if merge_gap is None else merge_gap,
        )
