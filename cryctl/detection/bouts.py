"""The definition of a bout: a run of events of one class, in one recording, with short gaps."""

import math

from cryctl.errors import UsageError

BOUT_GAP = 1.0
"""By default, events less than this many seconds apart belong to one bout."""


def validate_bout_gap(seconds: float) -> None:
    if not 0 <= seconds < math.inf:
        raise UsageError(f"--bout-gap is {seconds:g}; expected 0 or more seconds.")
