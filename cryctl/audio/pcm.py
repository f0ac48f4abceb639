"""Uncompressed WAV data, read without FFmpeg.

FFmpeg takes five times as long over a half-second file, buffers two seconds of a pipe, and misreads
big-endian WAV and 24-bit samples in 32 bits.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cryctl.audio.container_header import ContainerHeader, PcmFormat, read_trailer
from cryctl.audio.scaling import INT16_FULL_SCALE, has_int16_scale, is_left_justified
from cryctl.audio.tracks import BLOCK_SAMPLES, AudioTrack, Block

_MAX_READ_BYTES = 1 << 22
_PROBE_FRAMES = 1 << 13
_WINDOWS_PER_PROBE = 16


class BoundedReader:
    """Reads ``prefix`` and then up to ``size`` bytes of ``source``, without filling a buffer."""

    def __init__(self, source: BinaryIO, size: int | None, prefix: bytes = b"") -> None:
        self._read = getattr(source, "read1", source.read)
        self._prefix = memoryview(prefix)
        self._remaining_bytes = size
        self.position = 0

    def read(self, size: int) -> bytes:
        if self._prefix:
            data, self._prefix = bytes(self._prefix[:size]), self._prefix[size:]
        elif self._remaining_bytes is None:
            data = self._read(size)
        else:
            data = self._read(min(size, self._remaining_bytes)) if self._remaining_bytes else b""
            self._remaining_bytes -= len(data)
        self.position += len(data)
        return data


class WavPipeReader(BoundedReader):
    """Reads the data chunk of a piped WAV, and continues past its stated size if that is stale."""

    def __init__(self, source: BinaryIO, header: ContainerHeader, name: str) -> None:
        super().__init__(source, header.data_bytes, b"" if header.pcm else header.raw)
        self._source, self._header, self._name = source, header, name

    def read(self, size: int) -> bytes:
        if self._remaining_bytes == 0:
            layout, data_bytes = self._header.layout, self._header.data_bytes or 0
            self._prefix = memoryview(
                read_trailer(self._source.read, layout, data_bytes, self._name)
            )
            if not self._prefix:
                return b""
            self._remaining_bytes = None
        return super().read(size)


class PcmPipeTrack(AudioTrack):
    """Samples that are yielded as they arrive."""

    def __init__(self, name: str, reader: BoundedReader, pcm: PcmFormat, data_bytes: int | None):
        super().__init__(name, data_bytes and data_bytes // pcm.frame_bytes / pcm.rate)
        self._reader, self._pcm = reader, pcm

    def _decode_blocks(self, start_second: int) -> Iterator[Block]:
        for samples in _iter_samples(self._reader, self._pcm):
            yield samples << 8 if _is_padded(self._pcm) else samples, self._pcm.rate


class PcmFileTrack(AudioTrack):
    """The data chunk of a file, which this track closes."""

    def __init__(self, name: str, file: BinaryIO, pcm: PcmFormat, offset: int, data_bytes: int):
        self._frame_count = data_bytes // pcm.frame_bytes
        super().__init__(name, self._frame_count / pcm.rate)
        self._file, self._pcm, self._offset = file, pcm, offset

    def close(self) -> None:
        self._file.close()

    def can_seek(self) -> bool:
        return True

    def _decode_blocks(self, start_second: int) -> Iterator[Block]:
        gain, rate = self._gain, self._pcm.rate
        for samples in self._iter_frames(start_second * rate, self._frame_count):
            yield samples if gain is None else samples * gain, rate

    @cached_property
    def _gain(self) -> np.generic | None:
        """The factor that brings the samples to the full scale of their type."""
        if _is_padded(self._pcm):
            return None if is_left_justified(self._iter_probes()) else np.int32(1 << 8)
        if self._pcm.bits >= 32 and has_int16_scale(self._iter_probes(), _get_dtype(self._pcm)):
            return np.float32(1 / INT16_FULL_SCALE)
        return None

    def _iter_probes(self) -> Iterator[NDArray[Any]]:
        starts = range(0, self._frame_count, _PROBE_FRAMES)
        step = -(-len(starts) // _WINDOWS_PER_PROBE)
        for phase in range(step):
            windows = (self._iter_frames(start, _PROBE_FRAMES) for start in starts[phase::step])
            if blocks := [block for window in windows for block in window]:
                yield np.concatenate(blocks)

    def _iter_frames(self, start: int, max_count: int) -> Iterator[NDArray[Any]]:
        size = max(min(max_count, self._frame_count - start), 0) * self._pcm.frame_bytes
        self._file.seek(self._offset + start * self._pcm.frame_bytes)
        return _iter_samples(BoundedReader(self._file, size), self._pcm)


def _iter_samples(reader: BoundedReader, pcm: PcmFormat) -> Iterator[NDArray[Any]]:
    partial_frame = b""
    while data := reader.read(min(BLOCK_SAMPLES * pcm.frame_bytes, _MAX_READ_BYTES)):
        data = partial_frame + data
        size = len(data) - len(data) % pcm.frame_bytes
        partial_frame = data[size:]
        if size:
            yield _parse_samples(data[:size], pcm).reshape(-1, pcm.channel_count)


def _parse_samples(data: bytes, pcm: PcmFormat) -> NDArray[Any]:
    if pcm.sample_bytes != 3:
        return np.frombuffer(data, _get_dtype(pcm))
    # Overlapping 32-bit reads, with the neighbouring sample's byte masked off.
    padded = b"\0" + data if pcm.byte_order == "little" else data + b"\0"
    return np.asarray(np.ndarray(len(data) // 3, _get_dtype(pcm), padded, strides=(3,)) & -256)


def _get_dtype(pcm: PcmFormat) -> np.dtype[Any]:
    order = "<" if pcm.byte_order == "little" else ">"
    kind = "f" if pcm.is_float else "u" if pcm.bits == 8 else "i"
    return np.dtype(f"{order}{kind}{4 if pcm.bits == 24 else pcm.sample_bytes}")


def _is_padded(pcm: PcmFormat) -> bool:
    return pcm.bits < 8 * pcm.sample_bytes
