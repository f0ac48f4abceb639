"""Places decoded frames on a file's own timeline, according to their timestamps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av

from cryctl.errors import DataError

GAP_TOLERANCE_S = 0.05
"""Smaller differences are timestamp jitter. They accumulate, so the error stays below this."""
# Dropping audio is worse than inserting silence, so it takes a larger difference.
_OVERLAP_TOLERANCE_S = 0.25
_MAX_TOTAL_GAP_S = 24 * 3600


@dataclass(frozen=True)
class Silence:
    """A range in seconds that has no decoded audio."""

    start: float
    end: float


def align_frames(
    frames: Iterable[av.AudioFrame], *, time_base: float, origin: float, position: float, name: str
) -> Iterator[av.AudioFrame | Silence]:
    """Yield frames and silence that are contiguous from ``position``, in seconds.

    A frame belongs at ``pts * time_base - origin``. Where that jumps forward, silence is inserted.
    Where it jumps back, a new stream has begun, and is appended. Where it falls behind gradually,
    the recorder's sample clock is fast, and a frame is dropped. A jump counts only if the next
    frame confirms it, so that one corrupt timestamp shifts nothing.
    """
    suspect: av.AudioFrame | None = None
    suspect_offset = previous_offset = total_gap = 0.0
    for frame in frames:
        duration = frame.samples / frame.sample_rate
        pts = frame.pts
        offset = previous_offset if pts is None else pts * time_base - origin - position
        if suspect is not None:
            suspect_duration = suspect.samples / suspect.sample_rate
            offset -= 0 if pts is None else suspect_duration
            is_dropped = False
            if min(offset, suspect_offset) > GAP_TOLERANCE_S:
                gap = round(min(offset, suspect_offset) * frame.sample_rate) / frame.sample_rate
                total_gap += gap
                _check_total_gap(total_gap, position, name)
                yield Silence(position, position + gap)
                position, offset = position + gap, offset - gap
            elif max(offset, suspect_offset) < -_OVERLAP_TOLERANCE_S:
                if suspect_offset < previous_offset - _OVERLAP_TOLERANCE_S:
                    origin, offset = origin + offset, 0.0
                else:
                    is_dropped, offset = True, offset + suspect_duration
            if not is_dropped:
                yield suspect
                position += suspect_duration
            suspect = None
        if -_OVERLAP_TOLERANCE_S <= offset <= GAP_TOLERANCE_S:
            yield frame
            position, previous_offset = position + duration, offset
        else:
            suspect, suspect_offset = frame, offset
    if suspect is not None:
        yield suspect


def _check_total_gap(total_gap: float, position: float, name: str) -> None:
    if total_gap > _MAX_TOTAL_GAP_S:
        raise DataError(
            f"{name}: its timestamps skip {total_gap / 3600:,.1f} hours by {position:.1f} s; "
            f"expected at most {_MAX_TOTAL_GAP_S // 3600}. Split the file there."
        )
