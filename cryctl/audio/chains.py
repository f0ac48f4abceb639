"""Finds complete streams that follow one another in a file: chained Ogg, or concatenated files.

FFmpeg reports the duration of one link, loses samples at the joins, and fails if the sample rate
changes. So each link is opened by itself.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

_OGG_FIRST_PAGE = b"OggS\0\2"
_OGG_HEADER_BYTES = 27
_OGG_SERIAL = slice(14, 18)
_MAX_OGG_PAGE_BYTES = 65_307
_OTHER_SIGNATURE = re.compile(rb"fLaC.{4}|\x1aE\xdf\xa3.{8}|.{4}ftyp.{4}", re.DOTALL)
# Searching a whole day's recording would delay the first seek by up to a second.
_MAX_SEARCHED_BYTES = 64 << 20
_READ_BYTES = 1 << 17


def find_links(file: BinaryIO, file_bytes: int) -> list[tuple[int, int]]:
    """Return the byte range of each stream in ``file``. Most files have one."""
    start = _read_at(file, 0, _OGG_HEADER_BYTES)
    is_small = file_bytes <= _MAX_SEARCHED_BYTES
    offsets = [0]
    if start.startswith(_OGG_FIRST_PAGE):
        if is_small or _read_last_ogg_serial(file, file_bytes) != start[_OGG_SERIAL]:
            offsets = list(_find_ogg_links(file, file_bytes))
    elif is_small and (match := _OTHER_SIGNATURE.match(start)):
        offsets = list(_find_all(file, file_bytes, match[0]))
    return list(pairwise([*offsets, file_bytes]))


def _find_all(file: BinaryIO, file_bytes: int, signature: bytes) -> Iterator[int]:
    for offset in range(0, file_bytes, _READ_BYTES):
        data = _read_at(file, offset, _READ_BYTES + len(signature) - 1)
        index = -1
        while (index := data.find(signature, index + 1)) >= 0:
            yield offset + index


def _find_ogg_links(file: BinaryIO, file_bytes: int) -> Iterator[int]:
    """Yield the offsets of first pages. Consecutive ones begin the tracks of a single link."""
    previous_end = -1
    for offset in _find_all(file, file_bytes, _OGG_FIRST_PAGE):
        if offset != previous_end:
            yield offset
        lacing = file.read(_read_at(file, offset, _OGG_HEADER_BYTES)[-1])
        previous_end = offset + _OGG_HEADER_BYTES + len(lacing) + sum(lacing)


def _read_last_ogg_serial(file: BinaryIO, file_bytes: int) -> bytes:
    tail = _read_at(file, max(file_bytes - _MAX_OGG_PAGE_BYTES, 0), _MAX_OGG_PAGE_BYTES)
    return tail[tail.rfind(b"OggS\0") :][_OGG_SERIAL]


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
