"""A classifier and its model. cryctl handles the folds, the z-scores and the model file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cryctl import Classifier, Doubles, Features, Model, Run, State, Stream, TrainingSet, setting


@dataclass(frozen=True)
class NearestMean(Classifier):
    """Picks the class whose mean vector is nearest."""

    streams = ("octaves",)  # --features replaces it with any other vector streams

    temperature: float = setting(0.2, "Higher gives softer probabilities.", low=0.001)

    def fit(self, training: TrainingSet, run: Run) -> Model:
        vectors = training.features.matrix()
        means = [vectors[training.labels == c].mean(axis=0) for c in range(training.class_count)]
        return ClassMeans(np.array(means, np.float64), self.temperature)

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> Model:
        # The state comes from an untrusted file.
        means = np.asarray(state["means"], np.float64)
        expected = (class_count, sum(len(stream.columns) for stream in streams))
        if means.shape != expected:
            raise ValueError(f"means has shape {means.shape}; expected {expected}")
        return ClassMeans(means, self.temperature)


@dataclass(frozen=True)
class ClassMeans(Model):
    means: Doubles
    temperature: float

    def probabilities(self, features: Features) -> Doubles:
        vectors = features.matrix()
        distances = np.column_stack([((vectors - mean) ** 2).mean(axis=1) for mean in self.means])
        similarity = np.exp((distances.min(axis=1, keepdims=True) - distances) / self.temperature)
        return np.asarray(similarity / similarity.sum(axis=1, keepdims=True))

    def state(self) -> State:
        return {"means": self.means}
