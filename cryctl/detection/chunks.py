"""Splits a stream of samples into overlapping chunks that can be scored independently.

Positions are counted in samples from the start of the recording. Step ``k`` covers the samples
``[k, k + 1) × step``. A chunk holds all the context that its steps depend on, so scores do not
depend on where the stream is split, and chunks can be scored in parallel or in batches.
"""

from dataclasses import dataclass

import numpy as np

from cryctl.plugin.contracts import Floats


@dataclass(frozen=True)
class StepLayout:
    """The samples that each step's score depends on."""

    step: int
    lookback: int
    """The samples before the step's start."""
    lookahead: int
    """The samples after the step's end."""
    min_samples: int = 0
    """The samples that the first score needs, unless the recording is shorter."""

    def extend_context(self, lookback: int, lookahead: int, min_samples: int = 0) -> StepLayout:
        """Return a layout in which each field is at least the given value."""
        lookback, lookahead = max(self.lookback, lookback), max(self.lookahead, lookahead)
        return StepLayout(self.step, lookback, lookahead, max(self.min_samples, min_samples))

    def get_context_start(self, step_index: int) -> int:
        """Return the position of the first sample that the step's score depends on."""
        return max(step_index * self.step - self.lookback, 0)

    def count_required_samples(self, step_index: int) -> int:
        """Return the stream position at which the step can be scored."""
        return max((step_index + 1) * self.step + self.lookahead, self.min_samples)


@dataclass(frozen=True)
class Chunk:
    """Consecutive steps and their context. Missing context lies outside the recording."""

    samples: Floats
    origin: int
    """The position of ``samples[0]``."""
    steps: range
    is_final: bool = False
    """Whether the recording ends with ``samples``."""

    @property
    def end(self) -> int:
        return self.origin + len(self.samples)

    def slice_samples(self, start: int, end: int) -> Floats:
        """Return the available samples at the positions ``[start, end)``."""
        return self.samples[max(start - self.origin, 0) : max(end - self.origin, 0)]


class ChunkSplitter:
    """Buffers one recording's samples in constant memory, from the context of ``first_step``."""

    def __init__(self, layout: StepLayout, min_step_count: int = 1, first_step: int = 0) -> None:
        self._layout = layout
        self._min_step_count = min_step_count
        self._buffer = np.empty(0, np.float32)
        self._origin = layout.get_context_start(first_step)
        self.position = self._origin
        """Of the next sample to push."""
        self._next_step = first_step

    def push_samples(self, samples: Floats) -> Chunk | None:
        """Copy ``samples``, and return a chunk once ``min_step_count`` steps can be scored."""
        start = self.position - self._origin
        if (end := start + len(samples)) > len(self._buffer):
            self._replace_buffer(self._buffer[:start], max(end, 2 * len(self._buffer)))
        self._buffer[start:end] = samples
        self.position += len(samples)
        last_step = self._next_step + self._min_step_count - 1
        if self.position < self._layout.count_required_samples(last_step):
            return None
        return self.cut_ready_steps()

    def cut_ready_steps(self) -> Chunk:
        """Return the steps whose context is complete."""
        return self._cut_chunk((self.position - self._layout.lookahead) // self._layout.step, False)

    def flush(self) -> Chunk:
        """Return the remaining steps, of which the last may be incomplete."""
        return self._cut_chunk(-(-self.position // self._layout.step), True)

    def _cut_chunk(self, end_step: int, is_final: bool) -> Chunk:
        samples = self._buffer[: self.position - self._origin]
        chunk = Chunk(samples, self._origin, range(self._next_step, end_step), is_final)
        self._origin = self._layout.get_context_start(end_step)
        self._next_step = end_step
        if not is_final:
            # The chunk keeps the old buffer, since another thread may score it later.
            self._replace_buffer(
                chunk.slice_samples(self._origin, chunk.end), len(samples) * 5 // 4
            )
        return chunk

    def _replace_buffer(self, content: Floats, capacity: int) -> None:
        self._buffer = np.empty(capacity, np.float32)
        self._buffer[: len(content)] = content
