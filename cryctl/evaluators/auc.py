"""Area under the ROC curve."""

from dataclasses import dataclass, replace

import numpy as np

from cryctl.plugin.contracts import Doubles, Evaluator, Predictions


@dataclass(frozen=True)
class Auc(Evaluator):
    """Each class against the rest, averaged over the classes that have clips."""

    needs_probabilities = True

    def adjust(self, predictions: Predictions) -> Predictions:
        """Replace the probabilities by their ranks, so that no bootstrap sample is sorted."""
        ranks = [np.unique(p, return_inverse=True)[1] for p in predictions.probabilities.T]
        return replace(predictions, probabilities=np.array(ranks, dtype=np.float64).T)

    # scikit-learn's roc_auc_score takes 1 s to import, and sorts each of 1000 bootstrap samples.
    def score(self, predictions: Predictions, weights: Doubles) -> float:
        areas = []
        for target, column in enumerate(predictions.probabilities.T):
            ranks, positive_weights = (
                column.astype(np.intp),
                weights * (predictions.labels == target),
            )
            positives, negatives = (
                np.bincount(ranks, positive_weights),
                np.bincount(ranks, weights - positive_weights),
            )
            if pairs := positives.sum() * negatives.sum():
                areas.append(positives @ (negatives.cumsum() - negatives / 2) / pairs)
        return float(np.mean(areas)) if areas else np.nan
