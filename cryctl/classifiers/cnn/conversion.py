"""Converts the weights of ``network`` to an ONNX graph. Importing it needs the ``neural`` extra.

onnxruntime runs a model file's graph without optimisation, so the layout matters. Time is the last
axis and has stride 1 throughout, which makes every convolution a contiguous copy and one GEMM.
"""

from functools import partial

import numpy as np

from cryctl.classifiers.cnn.architecture import STRIDE, Architecture, ReceptiveField
from cryctl.classifiers.cnn.model import CnnModel, NetworkContext
from cryctl.classifiers.cnn.network import (
    CENTRE_DB,
    VARIANCE_EPSILON,
    Weights,
    create_sharpening_matrix,
    pool_windows,
)
from cryctl.extractors.spectrogram import BANDS, SILENCE_DB
from cryctl.neural.graph import GraphBuilder
from cryctl.neural.signature import FRAMES, TRACK

_SLICE_END = 2**62


def convert_weights(
    architecture: Architecture, weights: Weights, *, is_gated: bool = False
) -> CnnModel:
    """Return the model whose graph maps ``frames``, a whole number of steps, to ``track``."""
    builder = _NetworkBuilder(architecture, weights)
    x = builder.normalise_levels(builder.add_input(FRAMES, ["frames", BANDS]))
    x = builder.apply_context_layers(builder.apply_convolutions(x))
    x = builder.add_node("Transpose", builder.add_node("Softmax", x, axis=1), perm=[0, 2, 1])
    class_count, field = len(weights["classes"][1]), architecture.field
    graph = builder.to_bytes(builder.add_node("Squeeze", x, [0]), TRACK, ["steps", class_count])
    context = NetworkContext(field.past * STRIDE, field.future * STRIDE, is_gated)
    return CnnModel(graph, class_count, context)


class _NetworkBuilder(GraphBuilder):
    """Values have the shape ``(1, channels, [bands,] steps)``."""

    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        self._architecture, self._weights = architecture, weights

    def normalise_levels(self, frames: str) -> str:
        add, range_db = self.add_node, self._architecture.range_db
        field = self._architecture.peak_field
        x = add("Transpose", add("Reshape", frames, [1, -1, STRIDE * BANDS]), perm=[0, 2, 1])
        peaks = add("MaxPool", add("ReduceMax", x, axes=[1]), kernel_shape=[field.size])
        centres = add("Add", add("Max", peaks, SILENCE_DB + range_db), CENTRE_DB)
        x = add("Clip", add("Sub", self._crop_steps(x, field), centres), -range_db - CENTRE_DB)
        return add(
            "MatMul", create_sharpening_matrix().T, add("Reshape", x, [1, STRIDE, BANDS, -1])
        )

    def apply_convolutions(self, x: str) -> str:
        add = self.add_node
        branches = (self._apply_branch(branch, x) for branch in self._architecture.branches)
        x = add("Concat", *branches, axis=1)
        x = self._standardise(self._apply_layer("projection", x))
        for index, dilation in enumerate(self._architecture.dilations):
            update = add("Relu", self._apply_layer(f"temporal_{index}", x, dilation))
            x = add("Add", self._crop_steps(x, ReceptiveField(dilation, dilation)), update)
        return self._standardise(x)

    def apply_context_layers(self, x: str) -> str:
        add, field = self.add_node, self._architecture.context_field
        # onnxruntime's pooling operators take time in proportion to the window.
        sums, maxima = (
            pool_windows(partial(add, operator), self._crop_steps, x, field.size)
            for operator in ("Add", "Max")
        )
        parts = self._crop_steps(x, field), add("Mul", sums, 1 / field.size), maxima
        hidden = add("Relu", self._apply_layer("hidden", add("Concat", *parts, axis=1)))
        return self._apply_layer("classes", hidden)

    def _apply_branch(self, branch: str, x: str) -> str:
        add, band_count = self.add_node, BANDS
        for index, layer in enumerate(self._architecture.branches[branch]):
            kernel, bias = self._weights[f"{branch}_{index}"]
            kernel = kernel.T
            if layer.band_count == band_count:  # a one-dimensional convolution copies less
                kernel = kernel.reshape(len(kernel), -1, layer.field.size)
                x = add("Conv", add("Reshape", x, [1, kernel.shape[1], -1]), kernel, bias)
            else:
                x = add("Conv", x, kernel, bias, strides=[layer.band_stride, 1])
            x, band_count = add("Relu", x), (band_count - layer.band_count) // layer.band_stride + 1
        return add("Reshape", x, [1, layer.channel_count * band_count, -1])

    def _apply_layer(self, name: str, x: str, dilation: int = 1) -> str:
        kernel, bias = self._weights[name]
        kernel = np.reshape(kernel, (-1, *kernel.shape[-2:])).T
        return self.add_node("Conv", x, kernel, bias, dilations=[dilation])

    def _standardise(self, x: str) -> str:
        add = self.add_node
        x = add("Sub", x, add("ReduceMean", x, axes=[1]))
        variance = add("ReduceMean", add("Mul", x, x), axes=[1])
        return add("Div", x, add("Sqrt", add("Add", variance, VARIANCE_EPSILON)))

    def _crop_steps(self, x: str, field: ReceptiveField) -> str:
        return self.add_node("Slice", x, [field.past], [-field.future or _SLICE_END], [-1])
