"""The rule that combines a base detector's score with a second-stage classifier's probability."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from cryctl.plugin.contracts import Doubles
from cryctl.probabilities import compute_softmax

type _Probability = Annotated[float, msgspec.Meta(gt=0, le=1)]
type _LogOdds = Annotated[float, msgspec.Meta(ge=-20, le=20)]
type _Seconds = Annotated[float, msgspec.Meta(ge=0.01, le=60)]

_MIN_PROBABILITY = 1e-3
"""Bounds the log odds, so that neither stage can override the other completely."""


@dataclass(frozen=True)
class CascadeConfig:
    """The parameters of an adapted model. All are stored, so later defaults do not affect it."""

    target: str
    """The class that the base detector proposes."""
    base_threshold: _Probability
    """The base score that counts neither for nor against the target."""
    candidate_threshold: _Probability
    """Steps with a lower base score get the target score 0."""
    keeps_base: bool = False
    """Whether the target keeps its base score, so the second stage only adds other classes."""
    bias: _LogOdds = 0.0
    """Added to the target's log odds."""
    base_weight: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.3
    """The weight of the base detector's log odds; the second stage's have weight 1."""
    max_base_odds: _LogOdds = 2.0
    """The cap on those log odds: the base is often certain of the sounds that it confuses."""
    max_smoothing_gain: _LogOdds = 3.0
    """The most that smoothing adds to a window's log odds, so a bout ends at a clear negative."""
    time_constant: _Seconds = 4.0
    """Of the exponential moving average of the second stage's probability over candidates."""
    prior_seconds: _Seconds = 0.5
    """The average includes this much time at probability 0, which penalises isolated sounds."""
    hop: _Seconds = 0.48
    """The interval between the second stage's windows."""
    lookahead: _Seconds = 1.0
    """A step uses the last window that ends within this time after it."""

    def combine_scores(
        self, base_scores: Doubles, probabilities: Doubles, evidence: Doubles, seconds: Doubles
    ) -> Doubles:
        """Return the target's scores.

        ``probabilities`` are the second stage's, and ``evidence`` their integral over ``seconds``.
        """
        if self.keeps_base:
            return base_scores
        base_odds = _compute_log_odds(base_scores) - _compute_log_odds(self.base_threshold)
        odds = _compute_log_odds(evidence / (seconds + self.prior_seconds))
        odds = np.minimum(odds, _compute_log_odds(probabilities) + self.max_smoothing_gain)
        odds += self.base_weight * np.minimum(base_odds, self.max_base_odds) + self.bias
        scores = compute_softmax(np.column_stack([odds, np.zeros(len(odds))]))[:, 0]
        return np.where(base_scores >= self.candidate_threshold, scores, 0.0)


def replace_target_scores(probabilities: Doubles, target: int, scores: Doubles) -> Doubles:
    """Put ``scores`` in the column ``target``, and scale the others down if a row exceeds 1."""
    others = probabilities.sum(axis=1) - probabilities[:, target]
    result = probabilities * np.minimum((1 - scores) / np.maximum(others, 1e-12), 1)[:, None]
    result[:, target] = scores
    return np.asarray(result)


def _compute_log_odds(probabilities: Doubles | float) -> Doubles:
    bounded = np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return np.asarray(np.log(bounded / (1 - bounded)))
