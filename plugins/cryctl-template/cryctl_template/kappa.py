"""An evaluator. cryctl bootstraps its confidence interval by varying the weights."""

from dataclasses import dataclass

from cryctl import Doubles, Evaluator, Predictions


@dataclass(frozen=True)
class Kappa(Evaluator):
    """Agreement with the labels beyond chance: 0 for guessing, 1 for no mistakes."""

    def score(self, predictions: Predictions, weights: Doubles) -> float:
        proportions = predictions.confusion(weights / weights.sum())
        chance = proportions.sum(axis=0) @ proportions.sum(axis=1)
        # With a single class left there is no agreement beyond chance.
        return float((proportions.trace() - chance) / (1 - chance)) if chance < 1 - 1e-9 else 0.0
