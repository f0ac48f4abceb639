"""Random access to a recording, as mono float32 samples at ``RATE``."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from cryctl.audio.conversion import convert_blocks
from cryctl.audio.decoder import open_file
from cryctl.audio.tracks import Gap
from cryctl.plugin.contracts import RATE, Floats

# Longer than the impulse response of the resampler.
_PREROLL_SAMPLES = RATE // 4


class RecordingReader:
    """An open recording. It is not thread-safe, and starting a read invalidates the previous one.

    Reuse a reader for many reads: the first seek in a variable-bitrate MP3 or raw AAC file indexes
    its frames, and opening an MP4 file parses its index.

    After a seek, samples lie on the timeline of a full decode. They are identical for lossless
    audio at ``RATE``, and differ by rounding if they are resampled or by the decoder's state in
    lossy codecs. Containers with millisecond timestamps, such as Matroska, can shift them by up to
    a millisecond.
    """

    def __init__(self, path: str | Path, *, channel: int | None = None):
        self._track = open_file(path)
        self._channel = channel

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._track.close()

    @property
    def stated_duration(self) -> float | None:
        """The duration in seconds according to the header, if it has a reliable one."""
        return self._track.stated_seconds

    @cached_property
    def duration(self) -> float:
        """The duration in seconds, including gaps."""
        return self._track.measure_duration()

    @property
    def can_seek(self) -> bool:
        """Whether a read can skip the audio before it. Otherwise it decodes from the start."""
        return self._track.can_seek()

    @property
    def gaps(self) -> list[Gap]:
        """The ranges that were filled with silence in the audio decoded so far, sorted."""
        merged: list[Gap] = []
        for start, end in sorted(self._track.gaps):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(merged[-1][1], end)
            else:
                merged.append((start, end))
        return merged

    def read(self, start_s: float, end_s: float) -> Floats:
        """Return the samples in a time range, fewer if it extends beyond the recording."""
        blocks = self.stream(max(round(start_s * RATE), 0), round(end_s * RATE))
        return np.concatenate([np.empty(0, np.float32), *blocks])

    def stream(self, start_sample: int = 0, stop_sample: int | None = None) -> Iterator[Floats]:
        """Yield the samples in ``[start_sample, stop_sample)`` as blocks, in constant memory."""
        start_second = max(start_sample - _PREROLL_SAMPLES, 0) // RATE
        if start_second and not self.can_seek:
            start_second = 0
        position = start_second * RATE
        blocks = self._track.iter_blocks(start_second)
        for block in convert_blocks(blocks, self._channel, self._track.name):
            offset, position = position, position + len(block)
            stop = None if stop_sample is None else max(stop_sample - offset, 0)
            if len(samples := block[max(start_sample - offset, 0) : stop]):
                yield samples
            if stop_sample is not None and position >= stop_sample:
                return
