"""Writes the front ends and the weights of ``layers`` as the graph that ``model`` runs."""

from collections.abc import Sequence

import numpy as np

from cryctl.classifiers.networks.front_end import VARIANCE_FLOOR, Affine, FrontEnd
from cryctl.classifiers.networks.layers import LSTM_UNITS
from cryctl.classifiers.networks.settings import HIDDEN_WIDTH
from cryctl.neural.graph import GraphBuilder
from cryctl.neural.signature import FRAMES, PROBABILITIES, VECTORS, get_input_shapes
from cryctl.neural.training import PyTree
from cryctl.plugin.contracts import Stream


def build_onnx_graph(
    ensemble: Sequence[PyTree],
    front_ends: dict[str, FrontEnd],
    streams: Sequence[Stream],
    class_count: int,
) -> bytes:
    """Return a graph that averages the networks. ``front_ends`` has one for each input."""
    graph, inputs = GraphBuilder(), {}
    for name, (rows, columns) in get_input_shapes(streams).items():
        assert columns
        graph.add_input(name, (rows, columns))
        inputs[name] = _add_front_end(graph, front_ends[name], name, columns)
    probabilities = graph.add_node(
        "Concat", *(_add_network(graph, weights, inputs) for weights in ensemble), axis=0
    )
    return graph.to_bytes(_add_row_mean(graph, probabilities), PROBABILITIES, (1, class_count))


def _add_front_end(graph: GraphBuilder, front_end: FrontEnd, values: str, columns: int) -> str:
    if front_end.last_frames:
        values = graph.add_node(
            "Concat", np.zeros((front_end.last_frames, columns)), values, axis=0
        )
        values = graph.add_node("Slice", values, [-front_end.last_frames], [np.iinfo(np.int64).max])
    if front_end.knee:
        values = graph.add_node("Asinh", _add_affine(graph, front_end.knee, values))
    if front_end.pool > 1:
        values = _add_pooling(graph, values, front_end.pool)
    return (
        _add_affine(graph, front_end.standardisation, values)
        if front_end.standardisation
        else values
    )


def _add_affine(graph: GraphBuilder, affine: Affine, values: str) -> str:
    return graph.add_node("Mul", graph.add_node("Sub", values, affine.centre), affine.scale)


def _add_pooling(graph: GraphBuilder, values: str, size: int) -> str:
    def add_average_pool(channels: str) -> str:
        # Padding admits a shorter last block, and is excluded from its mean.
        window = {"kernel_shape": [size], "strides": [size], "pads": [0, size - 1]}
        return graph.add_node("AveragePool", channels, count_include_pad=0, **window)

    channels = graph.add_node("Unsqueeze", graph.add_node("Transpose", values), [0])
    mean, power = (
        add_average_pool(channels),
        add_average_pool(graph.add_node("Mul", channels, channels)),
    )
    variance = graph.add_node(
        "Relu", graph.add_node("Sub", power, graph.add_node("Mul", mean, mean))
    )
    deviation = graph.add_node("Sqrt", graph.add_node("Add", variance, VARIANCE_FLOOR))
    statistics = graph.add_node("Concat", mean, deviation, axis=1)
    return graph.add_node("Transpose", graph.add_node("Squeeze", statistics, [0]))


def _add_network(graph: GraphBuilder, weights: PyTree, inputs: dict[str, str]) -> str:
    embeddings = []
    if "dense" in weights:
        values = inputs[VECTORS]
        for layer in weights["dense"]:
            values = graph.add_node("Tanh", graph.add_node("Gemm", values, *layer))
        embeddings.append(values)
    if "lstm" in weights:
        values = inputs[FRAMES]
        for directions in weights["lstm"]:
            values = _add_bilstm(graph, directions, values)
        if "head" not in weights:
            logits = graph.add_node("Gemm", values, *weights["step_head"])
            return _add_row_mean(graph, graph.add_node("Softmax", logits))
        embeddings.append(_add_row_mean(graph, values))
    joined = graph.add_node("Concat", *embeddings, axis=1)
    return graph.add_node("Softmax", graph.add_node("Gemm", joined, *weights["head"]))


def _add_bilstm(graph: GraphBuilder, directions: PyTree, values: str) -> str:
    steps = graph.add_node(
        "LSTM",
        graph.add_node("Unsqueeze", values, [1]),
        [matrix.T for (matrix, _), _ in directions],
        [recurrent.T for _, recurrent in directions],
        [np.pad(bias, (0, len(bias))) for (_, bias), _ in directions],  # ONNX has two biases
        hidden_size=LSTM_UNITS,
        direction="bidirectional",
    )
    return graph.add_node("Reshape", steps, [-1, HIDDEN_WIDTH])


def _add_row_mean(graph: GraphBuilder, values: str) -> str:
    return graph.add_node("ReduceMean", values, axes=[0])
