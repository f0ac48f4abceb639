"""An activity gate, which lets a detector skip the network on silence and stationary noise.

A step has an onset if, in any band, the mean power of its last 4 steps is 6 dB above that of the
16 steps before them. A step is active if it is near an onset. The gate ignores the absolute level:
white, pink and brown noise stay under 5 dB, and a cry 10 dB below the noise still reaches 9 dB.

The gate is part of the model's definition: an inactive step has probability 1 for the last class,
in ``track_active_steps`` and in the exported graph alike.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cryctl.plugin.contracts import Floats, Tracker

if TYPE_CHECKING:
    from cryctl.neural.graph import GraphBuilder

_RECENT_STEPS = 4
_REFERENCE_STEPS = 16
_ONSET_RATIO = 10 ** (6 / 10)
_MIN_ONSET_POWER = 10 ** (-100 / 10)
"""Above the band power of 16-bit quantisation noise."""
_HOLD_STEPS = 32
"""Longer than the reference, during which a loud sound masks the onset of a faint one."""
_LEAD_STEPS = 6
_PAST_STEPS = _HOLD_STEPS + _REFERENCE_STEPS + _RECENT_STEPS - 1
_NEPERS_PER_DB = float(np.log(10) / 10)


def check_gate_context(tracker: Tracker) -> None:
    """Raise ``ValueError`` unless a window contains all the frames that the gate reads."""
    past, future = _get_unused_context(tracker)
    if min(past, future) < 0:
        raise ValueError(
            f"the activity gate needs {_PAST_STEPS} steps before and {_LEAD_STEPS} after a step; "
            f"span is {tracker.span} frames and focus is {tracker.focus}"
        )


def find_active_steps(frames: Floats, tracker: Tracker) -> NDArray[np.bool_]:
    """Return a mask with an element for each whole window of ``frames``, which are in decibels."""
    stride = tracker.stride
    step_count = (len(frames) - tracker.span) // stride + 1
    if step_count < 1:
        return np.zeros(0, np.bool_)
    frames = frames[_get_unused_context(tracker)[0] :]
    power = frames[: (_PAST_STEPS + step_count + _LEAD_STEPS) * stride] * np.float32(_NEPERS_PER_DB)
    np.exp(power, out=power)
    recent = _sum_windows(power.reshape(-1, stride, power.shape[1]).sum(axis=1), _RECENT_STEPS)
    recent /= _RECENT_STEPS * stride
    block_count = _REFERENCE_STEPS // _RECENT_STEPS
    reference = _sum_windows(recent[:-_RECENT_STEPS], block_count, _RECENT_STEPS)
    limit = reference * np.float32(_ONSET_RATIO / block_count) + np.float32(_MIN_ONSET_POWER)
    onset_counts = np.r_[0, (recent[_REFERENCE_STEPS:] > limit).any(axis=1).cumsum()]
    return np.asarray(onset_counts[-step_count:] > onset_counts[:step_count])


def track_active_steps(
    frames: Floats, tracker: Tracker, run_network: Callable[[Floats], Floats], class_count: int
) -> Floats:
    """Return ``run_network(frames)`` with the gate applied, computing only the active windows."""
    is_active = find_active_steps(frames, tracker)
    rows = np.zeros((len(is_active), class_count), np.float32)
    rows[:, -1] = 1
    if not len(steps := np.flatnonzero(is_active)):
        return rows
    # Keep the steps that an active window reads. Each such window stays contiguous.
    stride, window_steps = tracker.stride, -(-tracker.span // tracker.stride)
    is_needed = np.convolve(is_active, np.ones(window_steps)) > 0
    needed_frames = frames[: len(is_needed) * stride]
    if not is_needed.all():
        needed_frames = needed_frames[is_needed.repeat(stride)[: len(needed_frames)]]
    rows[steps] = run_network(needed_frames)[is_needed.cumsum()[steps] - 1]
    return rows


def add_gate_nodes(
    graph: GraphBuilder, frames: str, track: str, tracker: Tracker, class_count: int
) -> str:
    """Apply the gate to ``track``, ``(steps, classes)``, given its ``frames``."""
    add, stride = graph.add_node, tracker.stride

    def average_steps(power: str, step_count: int) -> str:
        return add("AveragePool", power, kernel_shape=[step_count * stride], strides=[stride])

    past, future = _get_unused_context(tracker)
    frames = add("Slice", frames, [past], [-future or 2**62], [0])
    power = add("Unsqueeze", add("Transpose", add("Exp", add("Mul", frames, _NEPERS_PER_DB))), [0])
    recent = add("Slice", average_steps(power, _RECENT_STEPS), [_REFERENCE_STEPS], [2**62], [2])
    reference = add("Slice", average_steps(power, _REFERENCE_STEPS), [0], [-_RECENT_STEPS], [2])
    limit = add("Add", add("Mul", reference, _ONSET_RATIO), _MIN_ONSET_POWER)
    excess = add("ReduceMax", add("Sub", recent, limit), axes=[1])
    excess = add("MaxPool", excess, kernel_shape=[_HOLD_STEPS + 1 + _LEAD_STEPS])
    is_active = add("Greater", add("Reshape", excess, [-1, 1]), 0.0)
    return add("Where", is_active, track, np.eye(class_count)[-1])


def _get_unused_context(tracker: Tracker) -> tuple[int, int]:
    """Return the frames at the start and at the end of a window that the gate does not read."""
    future = tracker.span - tracker.focus - (1 + _LEAD_STEPS) * tracker.stride
    return tracker.focus - _PAST_STEPS * tracker.stride, future


def _sum_windows(values: Floats, size: int, spacing: int = 1) -> Floats:
    """Sum each run of ``size`` rows, a power of two, that are ``spacing`` rows apart.

    A cumulative sum would lose quiet bands to rounding, and depend on the first row.
    """
    while size > 1:
        values, size, spacing = values[:-spacing] + values[spacing:], size // 2, spacing * 2
    return values
