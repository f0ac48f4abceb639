"""ONNX Runtime session wrapper with graph validation.

A graph from a model file is untrusted. It may use only the operators in ``OPERATORS``, must embed
all its weights, and runs under a memory limit. Every failure is a ``ValueError``.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from cryctl.environment import override_environment

type Shape = tuple[int | None, ...]
"""``None`` is a dynamic dimension."""

MEMORY_LIMIT = 2 << 30
"""The bytes that all untrusted graphs together may allocate."""

OPERATORS = frozenset(
    {
        *("Abs", "Add", "Clip", "Div", "Exp", "Log", "Max", "Min", "Mul", "Neg", "Sqrt", "Sub"),
        *("Asinh", "LogSoftmax", "Relu", "Sigmoid", "Softmax", "Tanh"),
        *("AveragePool", "Conv", "Gemm", "LSTM", "MatMul", "MaxPool"),
        *("ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"),
        *("Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze"),
        *("Transpose", "Unsqueeze"),
    }
)
"""The operators allowed in an untrusted graph. None of them loops or opens a file."""

_import_lock = threading.Lock()


class Session:
    """A graph, ready to run on the CPU from any number of threads."""

    def __init__(self, graph: bytes, *, threads: int = 1, trusted: bool = False) -> None:
        """Load ``graph``. Set ``trusted`` only for a graph that ships with the program."""
        if not isinstance(graph, bytes):
            raise ValueError(f"the network has type {type(graph).__name__}; expected bytes")
        with _import_lock:
            runtime = _import_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 4  # failures arrive as exceptions
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        if not trusted:
            _validate_graph(graph)
            options.add_session_config_entry("session.use_env_allocators", "1")
            # Folding constants would run parts of the graph outside the memory limit.
            options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        with _translate_errors("the network cannot be loaded"):
            self._session = runtime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], enable_fallback=0
            )
            self.inputs = _get_shapes(self._session.get_inputs())
            self.outputs = _get_shapes(self._session.get_outputs())

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """Return every output by name."""
        with _translate_errors("the network cannot be run"):
            return dict(zip(self.outputs, self._session.run(None, inputs), strict=True))


@cache
def _import_runtime() -> ModuleType:
    with override_environment("ORT_DISABLE_TELEMETRY", "1"):  # read once, on import
        import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case another library imported it first
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    limit = onnxruntime.OrtArenaCfg({"max_mem": MEMORY_LIMIT})
    onnxruntime.create_and_register_allocator(memory, limit)
    module: ModuleType = onnxruntime
    return module


@contextmanager
def _translate_errors(context: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ValueError(f"{context} ({' '.join(str(error).split())[:300]})") from error


def _get_shapes(values: list[Any]) -> dict[str, Shape]:
    return {v.name: tuple(n if isinstance(n, int) else None for n in v.shape) for v in values}


def _validate_graph(model: bytes) -> None:
    """Refuse a graph that could loop or read files. Field numbers follow ``onnx.proto``."""
    with _translate_errors("the network is refused"):
        fields = _parse_fields(model)
        if fields.keys() & {20, 25}:  # training_info, functions
            raise ValueError("it defines functions")
        graph = _parse_fields(b"".join(fields[7]))
        if 15 in graph:  # sparse_initializer
            raise ValueError("it has sparse weights")
        for weights in map(_parse_fields, graph[5]):
            if 13 in weights or any(weights[14]):  # external_data, data_location
                raise ValueError("it stores weights in another file")
        for node in map(_parse_fields, graph[1]):
            for operator in (name.decode() for name in node[4]):
                if operator not in OPERATORS or any(node[7]):  # domain
                    raise ValueError(f"it uses the operator {operator!r}")
            if any(
                _parse_fields(attribute).keys() & {5, 6, 10, 11, 22, 23} for attribute in node[5]
            ):
                raise ValueError("an operator has tensors or graphs as attributes")


def _parse_fields(message: bytes) -> defaultdict[int, list[Any]]:
    """Split a protobuf message by field number, without needing the onnx package."""
    from google.protobuf.empty_pb2 import Empty  # type: ignore[import-untyped]
    from google.protobuf.unknown_fields import UnknownFieldSet  # type: ignore[import-untyped]

    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields
