"""The alert rule. Times are seconds of audio."""

import math
from collections import deque
from dataclasses import dataclass

from cryctl.errors import UsageError
from cryctl.spans import TIME_EPSILON

MAX_SECONDS = 24 * 3600


def check_seconds(option: str, seconds: float, low: float = 0.1) -> None:
    if not low <= seconds <= MAX_SECONDS:
        raise UsageError(f"{option} is {seconds:g}; expected {low:g} to {MAX_SECONDS} seconds.")


@dataclass(frozen=True)
class AlertRule:
    """Alert after ``alert_after`` of crying in ``alert_window``; clear after ``clear_after``."""

    alert_after: float = 10.0
    alert_window: float = 20.0
    clear_after: float = 30.0

    def __post_init__(self) -> None:
        check_seconds("--alert-after", self.alert_after, low=0)
        check_seconds("--alert-window", self.alert_window)
        check_seconds("--clear-after", self.clear_after, low=0)
        if self.alert_after > self.alert_window:
            raise UsageError(
                f"--alert-after is {self.alert_after:g}, which could never be reached; expected "
                f"at most --alert-window, {self.alert_window:g}."
            )


class AlertTracker:
    """Keeps the crying of the last window as disjoint spans."""

    def __init__(self, rule: AlertRule) -> None:
        self._rule = rule
        self._spans: deque[tuple[float, float]] = deque()
        self._quiet_since = -math.inf
        self.is_alerting = False

    def add_crying(self, start: float, end: float) -> bool:
        """Record crying up to the present, ``end``, and return whether it raises an alert."""
        while self._spans and self._spans[-1][1] >= start:
            start = min(start, self._spans.pop()[0])
        self._spans.append((start, end))
        while self._spans[0][1] <= end - self._rule.alert_window:
            self._spans.popleft()
        self._quiet_since = end
        if self.is_alerting or self.measure_crying(end) < self._rule.alert_after - TIME_EPSILON:
            return False
        self.is_alerting = True
        return True

    def add_quiet(self, now: float) -> bool:
        """Record that there is no crying at ``now``, and return whether that clears the alert."""
        if not self.is_alerting or now - self._quiet_since < self._rule.clear_after - TIME_EPSILON:
            return False
        self.is_alerting = False
        self._spans.clear()
        return True

    def restart_quiet_period(self, now: float) -> None:
        """Discard the quiet time so far, because the stream was lost during it."""
        self._quiet_since = now

    def measure_crying(self, now: float) -> float:
        """Return the seconds of crying in the window that ends at ``now``."""
        window_start = now - self._rule.alert_window
        return sum(max(end - max(start, window_start), 0) for start, end in self._spans)
