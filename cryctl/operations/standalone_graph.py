"""Wraps a model's ONNX graph in the host's processing steps. It needs the ``neural`` extra."""

from collections.abc import Mapping

import numpy as np

from cryctl.neural.graph import GraphBuilder
from cryctl.neural.signature import FRAMES, PROBABILITIES, SAMPLES, TRACK, VECTORS, get_input_shapes
from cryctl.plugin.contracts import Tracker
from cryctl.training.fitted import FittedLearner

_MIN_PROBABILITY = float(np.finfo(np.float32).tiny)


def build_clip_graph(fitted: FittedLearner, network: bytes, metadata: Mapping[str, str]) -> bytes:
    """Return a graph from one clip's raw features to its probabilities."""
    graph = GraphBuilder()
    inputs = {
        name: _add_preprocessing(graph, fitted, name, graph.add_input(name, shape))
        for name, shape in get_input_shapes(fitted.learner.streams).items()
    }
    output = _add_calibration(graph, fitted, graph.embed_graph(network, inputs, PROBABILITIES))
    return graph.to_bytes(output, PROBABILITIES, (1, fitted.class_count), metadata)


def build_detector_graph(
    fitted: FittedLearner,
    tracker: Tracker,
    front_end: bytes,
    network: bytes,
    metadata: Mapping[str, str],
) -> bytes:
    """Return a graph from a recording's samples to the probabilities of each of its steps."""
    (stream,) = fitted.learner.streams
    assert stream.hop is not None
    graph = GraphBuilder()
    # With this padding, the last window is that of the step which contains the last sample.
    padding = np.array([tracker.focus, tracker.span - tracker.focus - 1])
    margin = -(-(stream.context or 0) // stream.hop) or 1
    samples = graph.add_input(SAMPLES, ["samples"])
    samples = graph.add_node("Pad", samples, (padding + margin) * stream.hop)
    frames = graph.embed_graph(front_end, {SAMPLES: samples}, FRAMES)
    frames = graph.add_node("Slice", frames, [margin], [-margin])
    frames = _add_preprocessing(graph, fitted, FRAMES, frames)
    output = _add_calibration(graph, fitted, graph.embed_graph(network, {FRAMES: frames}, TRACK))
    return graph.to_bytes(output, PROBABILITIES, ("steps", fitted.class_count), metadata)


def _add_preprocessing(graph: GraphBuilder, fitted: FittedLearner, name: str, values: str) -> str:
    """Apply the normalisation and feature selection of the input ``name`` to ``values``."""
    add = graph.add_node
    streams = [s for s in fitted.learner.streams if (not s.hop) == (name == VECTORS)]
    if fitted.scaling:
        mean = np.concatenate([fitted.scaling.mean[s.name] for s in streams])
        scale = np.concatenate([fitted.scaling.scale[s.name] for s in streams])
        values = add("Mul", add("Sub", values, mean), scale)
        if name == VECTORS and (limit := fitted.learner.max_z_score) is not None:
            values = add("Clip", values, -float(limit), float(limit))
    if fitted.selection and name == VECTORS:
        offsets = np.cumsum([0, *(len(s.columns) for s in streams[:-1])])
        columns = [fitted.selection.columns[s.name] + offsets[i] for i, s in enumerate(streams)]
        values = add("Gather", values, np.concatenate(columns), axis=1)
    return values


def _add_calibration(graph: GraphBuilder, fitted: FittedLearner, probabilities: str) -> str:
    if not fitted.calibration:
        return probabilities
    add = graph.add_node
    logs = add("Log", add("Max", probabilities, _MIN_PROBABILITY))
    logits = add("Add", add("Mul", logs, fitted.calibration.power), fitted.calibration.shift)
    return add("Softmax", logits)
