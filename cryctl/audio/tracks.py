"""The interface of an open audio track.

A block has shape ``(samples, channels)`` and the track's own sample type.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from numpy.typing import NDArray

from cryctl.errors import DataError, translate_os_errors

type Block = tuple[NDArray[Any], int]
"""Samples and their sample rate."""
type Gap = tuple[float, float]
"""The start and end, in seconds, of silence that was inserted for missing audio."""

# Larger blocks bypass malloc's free lists: a third of the time went to page faults.
BLOCK_SAMPLES = 1 << 15


class AudioTrack(ABC):
    """The audio of one file or pipe. One iterator of blocks may be in use at a time."""

    def __init__(self, name: str, stated_seconds: float | None):
        self.name = name
        self.stated_seconds = stated_seconds
        """The duration according to the header; ``None`` where that is absent or an estimate."""
        self.gaps: list[Gap] = []
        """The gaps decoded so far. Decoding a range twice repeats its gaps."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027 (optional)
        """Release the file."""

    def can_seek(self) -> bool:
        """Return whether ``iter_blocks`` accepts a ``start_second`` above 0."""
        return False

    def measure_duration(self) -> float:
        """Return the duration in seconds, decoding the track if no header gives it."""
        return self.stated_seconds or sum(len(block) / rate for block, rate in self.iter_blocks())

    def iter_blocks(self, start_second: int = 0) -> Iterator[Block]:
        """Decode to the end, and reject a track that proves empty or truncated.

        The start is a whole second, which is a whole number of samples at every rate.
        """
        seconds = float(start_second)
        with translate_os_errors(self.name):
            for samples, rate in self._decode_blocks(start_second):
                seconds += len(samples) / rate
                yield samples, rate
        if not seconds:
            raise DataError(f"{self.name}: has no samples.")
        stated = self.stated_seconds or 0
        # The tolerance is for codec delay and padding, which some headers count.
        if seconds < 0.99 * stated - min(max(0.2 * stated, 0.1), 0.5):
            raise make_truncation_error(self.name, f"{seconds:.2f} s", f"{stated:.2f} s")

    @abstractmethod
    def _decode_blocks(self, start_second: int) -> Iterator[Block]: ...


class ArrayTrack(AudioTrack):
    """A short file that has been decoded whole."""

    def __init__(self, name: str, samples: NDArray[Any], rate: int):
        super().__init__(name, len(samples) / rate)
        self._samples, self._rate = samples, rate

    def can_seek(self) -> bool:
        return True

    def _decode_blocks(self, start_second: int) -> Iterator[Block]:
        if len(samples := self._samples[start_second * self._rate :]):
            yield samples, self._rate


class ChainedTrack(AudioTrack):
    """Complete streams that follow one another in a file, each with timestamps of its own."""

    def __init__(self, name: str, link_openers: Sequence[Callable[[], AudioTrack]]):
        super().__init__(name, None)
        self._link_openers = link_openers

    def _decode_blocks(self, start_second: int) -> Iterator[Block]:
        seconds = 0.0
        for open_link in self._link_openers:
            with open_link() as link:
                offset = seconds
                # Not iter_blocks: a link may be empty, or cut short by the next one.
                for samples, rate in link._decode_blocks(0):
                    self.gaps += [(offset + start, offset + end) for start, end in link.gaps]
                    link.gaps.clear()
                    seconds += len(samples) / rate
                    yield samples, rate


def make_truncation_error(name: str, actual: str, expected: str) -> DataError:
    """Return the error for a file that is shorter than its header states."""
    return DataError(
        f"{name}: is truncated: it has {actual} of audio; its header states {expected}. "
        "Copy it again or, to use the remaining audio, save it again from an audio editor."
    )
