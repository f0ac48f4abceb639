"""Converts the weights of the detector of cryctl 0.1.0, from which training starts.

That network strides twice by two frames, whereas this one takes the frames of a step as channels.
Its first layer so has two outputs per step. The texture branch keeps both, as twice the channels.
The shape branch keeps the first, and interpolates the second between adjacent steps.
"""

from pathlib import Path

import numpy as np
import onnx

import cryctl
from cryctl.classifiers.cnn.network import Weights

_LAYER_NAMES = (
    *(f"{branch}_{index}" for branch in ("texture", "shape") for index in range(3)),
    "projection",
    *(f"temporal_{index}" for index in range(3)),
    "hidden",
    "classes",
)


def convert_released_weights(model_path: Path) -> Weights:
    """Return the weights of the model file, for the default architecture, without ``auxiliary``."""
    graph = onnx.load_from_string(cryctl.load(model_path).fitted.model.state()["network"]).graph
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    convolutions = [node.input for node in graph.node if node.op_type == "Conv"]
    weights = {
        name: (arrays[kernel].transpose(2, 3, 1, 0), arrays[bias])
        for name, (_, kernel, bias) in zip(_LAYER_NAMES, convolutions, strict=True)
    }

    kernel, bias = weights["texture_0"]
    phases = [np.pad(kernel[:, :, 0], ((delay, 4 - delay), (0, 0), (0, 0))) for delay in (0, 2)]
    kernel = np.concatenate(phases, axis=2).reshape(2, 4, 6, 32).transpose(0, 2, 1, 3)
    weights["texture_0"] = kernel, np.tile(bias, 2)
    kernel, bias = weights["texture_1"]
    kernel = kernel.reshape(2, 2, 4, 16, 24).transpose(0, 2, 1, 3, 4).reshape(2, 4, 32, 24)
    weights["texture_1"] = kernel, bias

    kernel, bias = weights["shape_0"]
    weights["shape_0"] = kernel.transpose(2, 1, 0, 3), bias
    kernel, bias = weights["shape_1"]
    interpolation = np.array([[1, 0.5, 0, 0], [0, 0.5, 1, 0.5], [0, 0, 0, 0.5]], np.float32)
    weights["shape_1"] = np.tensordot(interpolation, kernel, 1), bias

    # The texture features change from band-major to channel-major order.
    kernel, bias = weights["projection"]
    order = np.r_[np.arange(128).reshape(4, 32).T.ravel(), 128 : kernel.shape[2]]
    weights["projection"] = kernel[:, :, order], bias
    kernel, bias = weights["classes"]
    return weights | {"classes": (kernel[0, 0], bias)}
