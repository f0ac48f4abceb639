"""A trained convolutional network, run by onnxruntime."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import msgspec
import numpy as np

from cryctl.classifiers.cnn import activity
from cryctl.classifiers.cnn.architecture import STRIDE
from cryctl.errors import DataError
from cryctl.extractors.spectrogram import BANDS, HOP, SILENCE_DB, STREAM
from cryctl.neural.signature import FRAMES, TRACK
from cryctl.onnx_session import Session
from cryctl.plugin.contracts import RATE, Doubles, Features, Floats, Model, State, Stream

_MAX_STEPS_PER_RUN = 1000
"""Amortises the context, while the activations stay in the cache."""
_MIN_FRAMES_PER_RUN = 160 * STRIDE
"""On less input, onnxruntime selects other kernels, and live scores would differ from a file's."""

type _FrameCount = Annotated[int, msgspec.Meta(ge=0, le=3000)]


@dataclass(frozen=True)
class NetworkContext:
    """The frames that a graph reads around a step. The defaults apply to files that state none."""

    past_frames: _FrameCount = 245
    future_frames: _FrameCount = 61
    is_gated: bool = False
    """Whether steps without activity skip the network and get the last class."""


class CnnModel(Model):
    """Scores each step of a recording, and a clip by the mean over its steps."""

    stride = STRIDE

    def __init__(self, graph: bytes, class_count: int, context: NetworkContext) -> None:
        self._graph, self._class_count, self._context = graph, class_count, context
        self.focus = context.past_frames
        self.span = context.past_frames + STRIDE + context.future_frames
        if context.is_gated:
            activity.check_gate_context(self)
        self._session = Session(graph)
        expected = {FRAMES: (None, BANDS)}, {TRACK: (None, class_count)}
        if (actual := (self._session.inputs, self._session.outputs)) != expected:
            raise ValueError(f"the network's input and output are {actual}; expected {expected}")

    @classmethod
    def from_state(cls, state: State, class_count: int) -> CnnModel:
        context = msgspec.convert(state.get("context", {}), NetworkContext)
        return cls(state["network"], class_count, context)

    def state(self) -> State:
        return {"network": self._graph, "context": asdict(self._context)}

    def track(self, frames: Floats) -> Floats:
        """Return the probabilities of every whole window, ``(windows, classes)``."""
        if self._context.is_gated:
            return activity.track_active_steps(frames, self, self._run_network, self._class_count)
        return self._run_network(frames)

    def score_clip(self, frames: Floats) -> Floats:
        """Return the probabilities of each step of a clip that is surrounded by silence."""
        padding = (self.focus, self._context.future_frames + -len(frames) % STRIDE), (0, 0)
        return self.track(np.pad(frames, padding, constant_values=SILENCE_DB))

    def probabilities(self, features: Features) -> Doubles:
        clips = features.frames[STREAM.name]
        totals = np.array([self.score_clip(clip).sum(axis=0, dtype=np.float64) for clip in clips])
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        frame_counts = STRIDE, self.focus, self._context.future_frames
        step, past, future = (count * HOP / RATE for count in frame_counts)
        lines = [
            f"Scores every {step:g} s from the {past:g} s before it and the {future:g} s after."
        ]
        if self._context.is_gated:
            lines.append(
                f"Silence and stationary noise skip the network and score as {classes[-1]}."
            )
        return lines

    def to_onnx(self) -> bytes:
        from cryctl.neural.graph import GraphBuilder

        graph = GraphBuilder()
        add, frames = graph.add_node, graph.add_input(FRAMES, ["frames", BANDS])
        frame_count = add("Shape", frames, end=1)
        excess_count = add("Mod", add("Sub", frame_count, self.span), STRIDE)
        frames = add("Slice", frames, [0], add("Sub", frame_count, excess_count))
        track = graph.embed_graph(self._graph, {FRAMES: frames}, TRACK)
        if self._context.is_gated:
            track = activity.add_gate_nodes(graph, frames, track, self, self._class_count)
        return graph.to_bytes(track, TRACK, ["steps", self._class_count])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._graph, self._class_count, self._context)  # sessions do not pickle

    def _run_network(self, frames: Floats) -> Floats:
        step_count = (len(frames) - self.span) // STRIDE + 1
        batches = [
            self._run_batch(frames[first * STRIDE :], min(step_count - first, _MAX_STEPS_PER_RUN))
            for first in range(0, step_count, _MAX_STEPS_PER_RUN)
        ]
        return np.concatenate([np.empty((0, self._class_count), np.float32), *batches])

    def _run_batch(self, frames: Floats, step_count: int) -> Floats:
        frames = frames[: self.span + (step_count - 1) * STRIDE]
        if padding_steps := max((_MIN_FRAMES_PER_RUN - len(frames)) // STRIDE, 0):
            padding = np.full((padding_steps * STRIDE, BANDS), SILENCE_DB, np.float32)
            frames = np.concatenate([frames, padding])
        try:
            rows: Floats = self._session.run({FRAMES: np.asarray(frames, np.float32)})[TRACK]
        except ValueError as error:
            raise DataError(f"The model is damaged: {error}. Train it again.") from error
        has_shape = rows.shape == (step_count + padding_steps, self._class_count)
        if not (has_shape and rows.min() >= 0 and np.abs(rows.sum(axis=1) - 1).max() < 0.01):
            raise DataError(
                f"The model's network gives no probabilities of shape "
                f"{(step_count + padding_steps, self._class_count)}. Train it again."
            )
        return rows[:step_count]
