"""Whisper's encoder as an ONNX graph that takes any length up to 30 s.

The input ``mel`` is ``(1, bands, frames)``. Each layer has an output
``(1, frames / 2, width)``; the last is taken after the final layer normalisation.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from cryctl import Floats
from cryctl_whisper.spectrogram import BAND_COUNT
from cryctl_whisper.weights import Release

HEAD_WIDTH = 64
# Without VNNI, x86 adds pairs of products in 16 bits, and 2 × 255 × 64 is the most that fits.
MAX_INT8_WEIGHT = 64
RUNTIME_DOMAIN = "com.microsoft"


def build_encoder_graph(release: Release, path: Path, *, int8: bool) -> bytes:
    """Return the serialised graph of the weights at ``path``."""
    with safe_open(path, "numpy") as weights:
        graph = _EncoderGraphBuilder(weights, release.width, int8)
        layers = [graph.add_stem("mel")]
        for index in range(release.layer_count):
            layers.append(graph.add_layer(layers[-1], f"layers.{index}"))
        final = graph.add_standardisation(layers[-1])
        scaled = graph.add_node("Mul", final, graph.read_weight("layer_norm.weight"))
        layers[-1] = graph.add_node("Add", scaled, graph.read_weight("layer_norm.bias"))
    return graph.to_bytes("mel", layers[1:])


class _EncoderGraphBuilder:
    """Adds nodes; each ``add_`` method returns the name of its output."""

    def __init__(self, weights: Any, width: int, int8: bool) -> None:
        self.weights, self.width, self.int8 = weights, width, int8
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        self.model = helper.make_model(
            helper.make_graph([], "whisper", [], []), ir_version=10, opset_imports=opsets
        )

    def read_weight(self, name: str) -> Floats:
        return np.array(self.weights.get_tensor(f"model.encoder.{name}"))

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Apply ``operator`` to earlier results, given by name, and to constant arrays."""
        graph = self.model.graph
        result = f"{operator}_{len(graph.node)}"
        names = []
        for index, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{result}_{index}")
            if not isinstance(value, str):
                graph.initializer.append(numpy_helper.from_array(np.asarray(value), names[-1]))
        graph.node.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def to_bytes(self, input_name: str, output_names: list[str]) -> bytes:
        graph, make_value_info = self.model.graph, helper.make_tensor_value_info
        graph.input.append(
            make_value_info(input_name, TensorProto.FLOAT, [1, BAND_COUNT, "frames"])
        )
        graph.output.extend(
            make_value_info(name, TensorProto.FLOAT, [1, "steps", self.width])
            for name in output_names
        )
        return bytes(self.model.SerializeToString())

    def add_stem(self, x: str) -> str:
        for name, stride in ("conv1", 1), ("conv2", 2):
            kernel, bias = self.read_weight(f"{name}.weight"), self.read_weight(f"{name}.bias")
            x = self.add_node(
                "Gelu", self.add_node("Conv", x, kernel, bias, pads=[1, 1], strides=[stride])
            )
        x = self.add_node("Transpose", x, perm=[0, 2, 1])
        steps = self.add_node("Shape", x, start=1, end=2)
        positions = self.add_node(
            "Slice", self.read_weight("embed_positions.weight"), [0], steps, [0]
        )
        return self.add_node("Add", x, positions)

    def add_layer(self, x: str, name: str) -> str:
        attention = f"{name}.self_attn"
        standardised = self.add_standardisation(x)
        query, key, value = (
            self.add_linear(
                standardised, f"{attention}.{part}_proj", norm=f"{attention}_layer_norm"
            )
            for part in "qkv"
        )
        heads = self.width // HEAD_WIDTH
        attended = self.add_node(
            "MultiHeadAttention", query, key, value, num_heads=heads, domain=RUNTIME_DOMAIN
        )
        x = self.add_node("Add", x, self.add_linear(attended, f"{attention}.out_proj"))
        hidden = self.add_linear(
            self.add_standardisation(x), f"{name}.fc1", norm=f"{name}.final_layer_norm"
        )
        return self.add_node(
            "Add", x, self.add_linear(self.add_node("Gelu", hidden), f"{name}.fc2")
        )

    def add_standardisation(self, x: str) -> str:
        return self.add_node("LayerNormalization", x, np.ones(self.width, np.float32))

    def add_linear(self, x: str, name: str, *, norm: str | None = None) -> str:
        matrix = self.read_weight(f"{name}.weight").T
        has_bias = not name.endswith("k_proj")
        bias = self.read_weight(f"{name}.bias") if has_bias else np.zeros(self.width, np.float32)
        if norm:
            # Fold the normalisation into the weights, except the square root of its gain: splitting
            # its outliers between input and weights cuts the early layers' int8 error by a third.
            gain = self.read_weight(f"{norm}.weight")
            input_gain = np.sqrt(np.maximum(np.abs(gain), 1e-3))
            bias += self.read_weight(f"{norm}.bias") @ matrix
            matrix *= (gain / input_gain)[:, None]
            x = self.add_node("Mul", x, input_gain)
        product = (
            self.add_int8_product(x, matrix) if self.int8 else self.add_node("MatMul", x, matrix)
        )
        return self.add_node("Add", product, bias)

    def add_int8_product(self, x: str, matrix: Floats) -> str:
        scale = np.abs(matrix).max(axis=0) / MAX_INT8_WEIGHT
        quantised = np.rint(matrix / scale).astype(np.int8)
        # The runtime takes one scale for all time steps, and a few steps are far larger than the
        # rest, so normalise each by its peak first.
        peak = self.add_node("ReduceMax", self.add_node("Abs", x), [-1])
        normalised = self.add_node("Div", x, peak)
        product = self.add_node(
            "DynamicQuantizeMatMul", normalised, quantised, scale, domain=RUNTIME_DOMAIN
        )
        return self.add_node("Mul", product, peak)
