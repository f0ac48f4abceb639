"""Opens the audio track of a file or pipe, choosing the decoder by content."""

import os
import stat
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cryctl import _native
from cryctl.audio.chains import find_links
from cryctl.audio.container_header import (
    METADATA_IDS,
    ContainerHeader,
    PcmFormat,
    read_header,
    read_trailer,
)
from cryctl.audio.pcm import BoundedReader, PcmFileTrack, PcmPipeTrack, WavPipeReader
from cryctl.audio.tracks import ArrayTrack, AudioTrack, Block, ChainedTrack, make_truncation_error
from cryctl.errors import DataError, translate_os_errors

__all__ = ["Block", "get_source_name", "open_file", "open_pipe"]

_MAX_IN_MEMORY_FLAC_BYTES = 2 << 20
_PIPED_SIGNATURES = (b"fLaC", b"OggS", b"ID3\3", b"ID3\4", b"FORM", b"#!AM", b"\x1aE\xdf\xa3")


def get_source_name(source: Path | BinaryIO) -> str:
    """Return the name of a file or stream, for messages."""
    name = source if isinstance(source, str | Path) else getattr(source, "name", "<stdin>")
    return "standard input" if name in ("<stdin>", 0) else str(name)


def open_file(path: str | Path) -> AudioTrack:
    """Open the first audio track of a file, whatever its suffix."""
    name = str(path)
    with translate_os_errors(name), ExitStack() as stack:
        file_bytes = _get_regular_file_size(name)
        file = stack.enter_context(open(name, "rb"))  # noqa: PTH123 (a Path costs 5 µs a clip)
        header = read_header(file.read)
        if header is None:
            return _open_compressed(file, file_bytes, name)
        data_bytes = _measure_data_bytes(file, header, file_bytes - len(header.raw), name)
        if header.pcm:
            stack.pop_all()
            return PcmFileTrack(name, file, header.pcm, len(header.raw), data_bytes)
    from cryctl.audio import ffmpeg

    if data_bytes != header.data_bytes and header.layout.format == "wav":
        return ffmpeg.open_unsized_wav(name)
    if data_bytes > (header.data_bytes or data_bytes):
        raise DataError(
            f"{name}: has {data_bytes:,} bytes of audio data; its header states "
            f"{header.data_bytes:,}. The recording was not closed properly. Repair its header, "
            "or import it into an audio editor as raw data."
        )
    return ffmpeg.open_path(name)


def open_pipe(source: BinaryIO, rate: int | None) -> AudioTrack:
    """Open a stream of WAV or, if ``rate`` is given, of raw mono 16-bit samples."""
    name, consumed = get_source_name(source), bytearray()

    def read_and_record(size: int) -> bytes:
        consumed.extend(data := source.read(size))
        return data

    with translate_os_errors(name):
        header = read_header(read_and_record)
        if header and header.layout.format == "wav":
            reader = WavPipeReader(source, header, name)
            if header.pcm:
                return PcmPipeTrack(name, reader, header.pcm, header.data_bytes)
            from cryctl.audio import ffmpeg

            return ffmpeg.open_unsized_wav(name, reader)
    if header or consumed.startswith(_PIPED_SIGNATURES):
        raise DataError(f"{name}: is not WAV. Convert it, as with: ffmpeg -i FILE -f wav -")
    if not rate:
        raise DataError(f"{name}: is not WAV. For raw 16-bit samples, give their --rate.")
    return PcmPipeTrack(name, BoundedReader(source, None, bytes(consumed)), PcmFormat(rate), None)


def _get_regular_file_size(name: str) -> int:
    status = os.stat(name)  # noqa: PTH116
    if stat.S_ISFIFO(status.st_mode):
        raise DataError(f"{name}: is a pipe. Save it as a file, or pipe it into 'detect -'.")
    if not stat.S_ISREG(status.st_mode):
        raise DataError(f"{name}: is a directory or a device; expected an audio file.")
    if not status.st_size:
        raise DataError(f"{name}: is empty (0 bytes). Copy it again.")
    return status.st_size


def _open_compressed(file: BinaryIO, file_bytes: int, name: str) -> AudioTrack:
    file.seek(0)
    if file_bytes <= _MAX_IN_MEMORY_FLAC_BYTES and file.read(4) == b"fLaC":
        # Faster than FFmpeg, and holds no GIL. FFmpeg repairs or reports whatever this rejects.
        with suppress(ValueError):
            return ArrayTrack(name, *_native.decode_flac(b"fLaC" + file.read()))
    from cryctl.audio import ffmpeg

    links = find_links(file, file_bytes)
    if len(links) == 1:
        return ffmpeg.open_path(name)
    return ChainedTrack(name, [partial(ffmpeg.open_path, name, link) for link in links])


def _measure_data_bytes(file: BinaryIO, header: ContainerHeader, available: int, name: str) -> int:
    """Return the true size of the audio data, of which at most ``available`` bytes exist."""
    stated = header.data_bytes
    if stated is None:
        if file.read(4) in (b"", *METADATA_IDS):
            raise DataError(f"{name}: has no samples.")
        return available
    if available < 0.995 * stated - 64:
        raise make_truncation_error(name, f"{available:,} bytes", f"{stated:,}")
    if available <= stated:
        return available
    # Beyond 4 GiB, a 32-bit size has wrapped around.
    size = stated + ((available - stated) >> 32 << 32)
    file.seek(len(header.raw) + size)
    return available if read_trailer(file.read, header.layout, size, name) else size
