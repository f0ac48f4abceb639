"""Reads files, pipes and arrays as mono float32 samples at ``RATE``, and writes WAV.

``channel`` is 1-based, and ``None`` averages the channels. Every source goes through the same
conversion, so the same samples give the same result. Failures raise ``DataError``.
"""

import io
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from cryctl.audio.conversion import check_rate, convert_blocks
from cryctl.audio.decoder import Block, get_source_name, open_file, open_pipe
from cryctl.audio.scaling import INT16_FULL_SCALE, has_int16_scale
from cryctl.audio.segments import MAX_CLIP_SECONDS, MAX_OVERRUN_SECONDS, read_segments
from cryctl.errors import DataError, UsageError
from cryctl.outputs import write_atomically
from cryctl.plugin.contracts import RATE, Floats

__all__ = [
    "MAX_CLIP_SECONDS",
    "MAX_OVERRUN_SECONDS",
    "convert_array",
    "convert_blocks",
    "decode_blocks",
    "encode_wav",
    "get_duration",
    "read_audio",
    "read_segments",
    "stream_audio",
    "write_wav",
]

_MAX_CHANNELS = 512


def read_audio(path: Path, *, channel: int | None = None) -> Floats:
    """Return a whole recording."""
    blocks = list(stream_audio(Path(path), channel=channel))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def convert_array(samples: ArrayLike, rate: float, *, channel: int | None = None) -> Floats:
    """Convert an array. Of two axes, the shorter is the channels.

    Integers are scaled by their type, but floats and int32 that hold 16-bit values as int16 is.
    """
    array = np.asarray(samples)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise DataError(
            f"samples has dtype {array.dtype} and shape {array.shape}; expected numbers on one or "
            "two axes."
        )
    if has_int16_scale([array], array.dtype):
        array = np.multiply(array, 1 / INT16_FULL_SCALE, dtype=np.float32)
    elif array.dtype.kind != "f" and array.itemsize == 8 and 0 < np.abs(array).max() <= 1 << 32:
        raise DataError(
            f"samples has dtype {array.dtype}, and would be silence once scaled by it. "
            "Cast it to its real type, such as int16, or pass floats within ±1."
        )
    array = array.reshape(len(array), -1)
    block = array.T if len(array) < array.shape[1] else array
    if block.shape[1] > _MAX_CHANNELS:
        raise DataError(
            f"samples has shape {array.shape}; expected at most {_MAX_CHANNELS} channels."
        )
    # Always a copy, so that the caller's array is not shared.
    return np.concatenate(list(convert_blocks([(block, rate)], channel, "The array")))


def get_duration(path: Path) -> float:
    """Return a recording's duration in seconds, from its header where that is reliable."""
    with open_file(path) as track:
        return track.measure_duration()


def stream_audio(
    source: Path | BinaryIO, *, channel: int | None = None, rate: int | None = None
) -> Iterator[Floats]:
    """Yield a recording in blocks of any length, in constant memory.

    A binary stream holds WAV, or raw mono 16-bit samples if ``rate`` is given, and is yielded as
    it arrives.
    """
    yield from convert_blocks(decode_blocks(source, rate=rate), channel, get_source_name(source))


def decode_blocks(source: Path | BinaryIO, *, rate: int | None = None) -> Iterator[Block]:
    """Yield the blocks that ``stream_audio`` converts, so that another thread can decode them."""
    if rate is not None:
        check_rate(rate, get_source_name(source), UsageError)
    with open_file(source) if isinstance(source, str | Path) else open_pipe(source, rate) as track:
        yield from track.iter_blocks()


def write_wav(path: Path, samples: Floats) -> None:
    """Write samples at ``RATE`` as 16-bit WAV, clipping at full scale."""
    with write_atomically(Path(path)) as temporary:
        temporary.write_bytes(encode_wav(samples))


def encode_wav(samples: Floats) -> bytes:
    """Return the bytes that ``write_wav`` writes."""
    scaled = np.rint(samples * INT16_FULL_SCALE)
    integers = np.clip(scaled, -INT16_FULL_SCALE, INT16_FULL_SCALE - 1).astype(np.int16)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, RATE, len(integers), "NONE", ""))
        file.writeframes(integers.tobytes())
    return buffer.getvalue()
