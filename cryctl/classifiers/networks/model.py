"""A trained network, run by onnxruntime.

Its graph takes one clip, so no prediction can depend on a batch:

- ``vectors``, ``(1, columns)``: the vector streams concatenated, if there are any;
- ``frames``, ``(frames, columns)``: the frame streams concatenated, if there are any;
- ``probabilities``, ``(1, classes)``: the output.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cryctl.errors import DataError
from cryctl.neural.signature import FRAMES, PROBABILITIES, VECTORS, get_input_shapes, join_frames
from cryctl.onnx_session import Session
from cryctl.plugin.contracts import Doubles, Features, Floats, Model, State, Stream


class NetworkModel(Model):
    """Any graph with the inputs and output above."""

    def __init__(self, graph: bytes, streams: Sequence[Stream], class_count: int) -> None:
        self.graph, self.streams, self.class_count = graph, tuple(streams), class_count
        self.session = Session(graph)
        expected = get_input_shapes(streams), (1, class_count)
        actual = self.session.inputs, self.session.outputs.get(PROBABILITIES)
        if actual != expected:
            raise ValueError(f"the network's inputs and output are {actual}; expected {expected}")

    def state(self) -> State:
        return {"network": self.graph}

    def to_onnx(self) -> bytes:
        return self.graph

    def probabilities(self, features: Features) -> Doubles:
        vectors = features.matrix() if VECTORS in self.session.inputs else None
        probabilities = np.empty((len(features), self.class_count))
        for row in range(len(features)):
            clip = {} if vectors is None else {VECTORS: vectors[row : row + 1]}
            if FRAMES in self.session.inputs:
                clip[FRAMES] = join_frames(features, row)
            probabilities[row] = self._score_clip(clip)
        return probabilities

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.graph, self.streams, self.class_count)  # sessions do not pickle

    def _score_clip(self, clip: dict[str, Floats]) -> Doubles:
        try:
            output = np.asarray(self.session.run(clip)[PROBABILITIES], np.float64)
        except ValueError as error:
            raise DataError(f"The model is damaged or the clip is too long: {error}.") from error
        total = output.sum()
        if output.shape != (1, self.class_count) or not (output.min() >= 0 and 0.99 < total < 1.01):
            raise DataError(
                f"The model's network gives no probabilities: its output has shape {output.shape} "
                f"and sum {total:g}; expected {(1, self.class_count)} and 1. Train it again."
            )
        return np.asarray(output[0] / total)
