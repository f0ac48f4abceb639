"""The inputs and output of the graphs that ``Model.to_onnx`` returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cryctl.plugin.contracts import Features, Floats, Stream

if TYPE_CHECKING:
    from cryctl.onnx_session import Shape

SAMPLES, VECTORS, FRAMES = "samples", "vectors", "frames"
PROBABILITIES, TRACK = "probabilities", "track"


def get_input_shapes(streams: Sequence[Stream]) -> dict[str, Shape]:
    """Return the inputs that a graph over ``streams`` has."""
    vectors = sum(len(stream.columns) for stream in streams if not stream.hop)
    frames = sum(len(stream.columns) for stream in streams if stream.hop)
    shapes: dict[str, Shape] = {VECTORS: (1, vectors), FRAMES: (None, frames)}
    return {name: shape for name, shape in shapes.items() if shape[1]}


def join_frames(features: Features, row: int) -> Floats:
    """Return a clip's frame streams concatenated by column, truncated to the shortest."""
    parts = [features.frames[stream.name][row] for stream in features.streams if stream.hop]
    length = min(map(len, parts))
    return parts[0] if len(parts) == 1 else np.hstack([part[:length] for part in parts])
