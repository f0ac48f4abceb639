"""UARmax: Huckvale (2018), section 3.5."""

from dataclasses import dataclass, replace

import numpy as np

from cryctl.calibration import maximise_uar
from cryctl.evaluators.counts import Uar
from cryctl.plugin.contracts import Predictions


@dataclass(frozen=True)
class UarMax(Uar):
    """UAR after reweighting the classes to maximise it on the scored clips."""

    optimistic = True
    needs_probabilities = True

    def adjust(self, predictions: Predictions) -> Predictions:
        calibration = maximise_uar(predictions.probabilities, predictions.labels)
        reweighted = calibration.apply(predictions.probabilities).argmax(axis=1)
        # Another tool's predictions may differ from its most probable classes, and score higher.
        candidates = (predictions, replace(predictions, predicted=reweighted))
        return max(
            candidates, key=lambda candidate: self.score(candidate, np.ones(len(reweighted)))
        )
