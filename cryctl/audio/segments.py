"""Reads many segments of one recording in a single forward pass."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cryctl.audio.reader import RecordingReader
from cryctl.errors import DataError
from cryctl.plugin.contracts import RATE, Floats

MAX_CLIP_SECONDS = 30 * 60
MAX_OVERRUN_SECONDS = 0.5
"""A segment that ends less than this after its recording is truncated to fit."""

# Decoding through shorter skips takes milliseconds, and gives exactly the samples of a full decode.
MIN_SEEK_SECONDS = 120

_log = logging.getLogger(__name__)

type TimeRange = tuple[float | None, float | None]
"""Start and end in seconds; ``None`` is the start or end of the recording."""


@dataclass
class _PendingSegment:
    """A range in samples, with the blocks of it that have been decoded."""

    index: int
    start: int
    stop: int | None
    is_whole_file: bool
    blocks: list[Floats] = field(default_factory=list)

    def take_samples(self) -> Floats:
        blocks, self.blocks = self.blocks, []
        if self.is_whole_file and len(blocks) == 1:
            return blocks[0]
        # A copy, so that the clip neither shares its samples nor keeps a longer block alive.
        return np.concatenate(blocks)


def read_segments(
    path: str | Path, ranges: Sequence[TimeRange], *, channel: int | None = None
) -> Iterator[tuple[int, Floats | DataError]]:
    """Yield the index of each range with its samples or its error, in any order.

    Only segments that overlap the current block are in memory. An unreadable file raises.
    """
    with RecordingReader(path, channel=channel) as reader:
        pending: list[_PendingSegment] = []
        for index, (start, end) in enumerate(ranges):
            if problem := _validate_range(start or 0.0, end, reader.stated_duration):
                yield index, DataError(f"{path}: {problem}")
            else:
                first = round((start or 0.0) * RATE)
                stop = None if end is None else max(first + 1, round(end * RATE))
                is_whole_file = len(ranges) == 1 and not first and stop is None
                pending.append(_PendingSegment(index, first, stop, is_whole_file))
        pending.sort(key=lambda segment: (segment.start, segment.index), reverse=True)
        while pending:
            for index, result in _read_until_seek(reader, pending):
                yield index, DataError(f"{path}: {result}") if isinstance(result, str) else result
        if gaps := reader.gaps:
            seconds = sum(end - start for start, end in gaps)
            _log.warning("%s: filled %.2f s of missing audio with silence.", path, seconds)


def _read_until_seek(
    reader: RecordingReader, pending: list[_PendingSegment]
) -> Iterator[tuple[int, Floats | str]]:
    """Pop and read segments from the end of ``pending``, until the next is far enough to seek."""
    min_skip = MIN_SEEK_SECONDS * RATE
    can_seek = pending[0].start > min_skip and reader.can_seek

    def should_seek(position: int) -> bool:
        return can_seek and pending[-1].start - position > min_skip

    position = first_position = pending[-1].start if should_seek(0) else 0
    active: list[_PendingSegment] = []
    for block in reader.stream(position):
        offset, position = position, position + len(block)
        while pending and pending[-1].start < position:
            active.append(pending.pop())
        overlapping, active = active, []
        for segment in overlapping:
            stop = None if segment.stop is None else segment.stop - offset
            segment.blocks.append(block[max(segment.start - offset, 0) : stop])
            if segment.stop is not None and segment.stop <= position:
                yield segment.index, segment.take_samples()
            elif position - segment.start > MAX_CLIP_SECONDS * RATE:
                yield segment.index, _format_too_long()
            else:
                active.append(segment)
        if not active and (not pending or should_seek(position)):
            return
    duration = position / RATE if position > first_position else reader.duration
    for segment in active + pending:
        if segment.blocks and (segment.stop or 0) - position < MAX_OVERRUN_SECONDS * RATE:
            yield segment.index, segment.take_samples()
        else:
            end = None if segment.stop is None else segment.stop / RATE
            yield segment.index, _format_out_of_range(segment.start / RATE, end, duration)
    pending.clear()


def _validate_range(start: float, end: float | None, stated_duration: float | None) -> str | None:
    """Return what is wrong with a range, as far as that is known before decoding."""
    if not (0 <= start < 1e12 and math.isfinite(end or 0)):
        return f"{_format_range(start, end)} is invalid; expected finite seconds from 0."
    if end is not None and end <= start:
        return f"{_format_range(start, end)} does not end after it starts."
    if (end or stated_duration or 0) - start <= MAX_CLIP_SECONDS:
        return None
    if end and stated_duration and end > stated_duration + MAX_OVERRUN_SECONDS:
        return _format_out_of_range(start, end, stated_duration)
    return _format_too_long()


def _format_too_long() -> str:
    return (
        f"is too long for one clip; the limit is {MAX_CLIP_SECONDS // 60} minutes. "
        "Split it with --window, or find its events with 'cryctl detect'."
    )


def _format_out_of_range(start: float, end: float | None, duration: float) -> str:
    return (
        f"{_format_range(start, end)} is outside the recording, which lasts {duration:.2f} s. "
        "Times are in seconds."
    )


def _format_range(start: float, end: float | None) -> str:
    return f"the segment from {start:g} s" + ("" if end is None else f" to {end:g} s")
