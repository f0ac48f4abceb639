"""Writes ONNX graphs. Importing it needs the ``neural`` extra."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import compose, helper, numpy_helper

# The onnx package's defaults are newer than onnxruntime reads.
_OPSET = 17
_IR_VERSION = 10

SymbolicShape = Sequence[int | str | None]


class GraphBuilder:
    """A graph under construction. Values are referred to by name."""

    def __init__(self) -> None:
        self._body = onnx.GraphProto(name="cryctl")

    def add_input(self, name: str, shape: SymbolicShape) -> str:
        """Declare a float input. A size given as ``None`` or a name is dynamic."""
        self._body.input.append(_describe_tensor(name, shape))
        return name

    def add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Apply an operator of opset 17. Inputs other than names become weights."""
        names = [
            value if isinstance(value, str) else self._add_initialiser(value) for value in inputs
        ]
        output = f"{operator}_{len(self._body.node)}"
        self._body.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def embed_graph(self, model: bytes, inputs: Mapping[str, str], output: str) -> str:
        """Feed values to the inputs of another ONNX file, by name, and return its ``output``."""
        prefix = f"inner_{len(self._body.node)}/"
        inner = compose.add_prefix_graph(onnx.load_model_from_string(model).graph, prefix)
        for name, value in inputs.items():
            self._body.node.append(helper.make_node("Identity", [value], [prefix + name]))
        self._body.node.extend(inner.node)
        self._body.initializer.extend(inner.initializer)
        return prefix + output

    def add_output(self, value: str, name: str, shape: SymbolicShape) -> None:
        """Make ``value`` an output called ``name``."""
        self._body.node.append(helper.make_node("Identity", [value], [name]))
        self._body.output.append(_describe_tensor(name, shape))

    def to_bytes(
        self,
        value: str,
        name: str,
        shape: SymbolicShape,
        metadata: Mapping[str, str] | None = None,
    ) -> bytes:
        """Add the last output, and return the ONNX file."""
        self.add_output(value, name, shape)
        model = helper.make_model(
            self._body,
            producer_name="cryctl",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
        )
        helper.set_model_props(model, dict(metadata or {}))
        return bytes(model.SerializeToString())

    def _add_initialiser(self, values: ArrayLike) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"weights_{len(self._body.initializer)}"
        self._body.initializer.append(numpy_helper.from_array(array, name))
        return name


def _describe_tensor(name: str, shape: SymbolicShape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
