"""Parses the chunk headers of WAV, RF64, Wave64, CAF and AIFF files, and the header of AU.

FFmpeg trusts the data size in these headers: it decodes a truncated file without an error, and
stops early if a recorder never updated the size. So the size is validated here.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cryctl.errors import DataError

type ByteOrder = Literal["little", "big"]
type ReadFunction = Callable[[int], bytes]

METADATA_IDS = (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"JUNK", b"PAD ", b"iXML", b"free")

_INTEGER_TAG, _FLOAT_TAG, _EXTENSIBLE_TAG = 1, 3, 0xFFFE
_SAMPLE_BITS = {_INTEGER_TAG: (8, 16, 24, 32), _FLOAT_TAG: (32, 64)}
_MAX_METADATA_BYTES = 16 << 20
_MAX_PADDING_BYTES = 512
# Writers that cannot seek back leave 0, the largest value, or about 2 GiB (arecord, SoX).
_PLACEHOLDER_SIZES = (
    range(1),
    range(0x7F00_0000, 0x8000_0001),
    range(0xFFFF_FF00, 1 << 32),
    range(1 << 62, 1 << 64),
)
_CHUNK_ID = re.compile(rb"[\w ]{4}")
_TAG_SIGNATURE = re.compile(rb"ID3[\2-\4]\0|APETAGEX")


@dataclass(frozen=True)
class ChunkLayout:
    """A file is a preamble followed by chunks, each an ID, a size and a padded body."""

    format: str
    preamble_bytes: int
    id_bytes: int
    size_bytes: int
    byte_order: ByteOrder
    alignment: int
    data_id: bytes = b"data"
    size_includes_header: bool = False

    @property
    def header_bytes(self) -> int:
        return self.id_bytes + self.size_bytes

    def parse_body_size(self, header: bytes) -> int:
        size = int.from_bytes(header[self.id_bytes :], self.byte_order)
        return max(size - self.size_includes_header * self.header_bytes, 0)


_WAV = ChunkLayout("wav", 12, 4, 4, "little", 2)
_LAYOUTS = {
    b"RIFF": _WAV,
    b"RF64": _WAV,
    b"BW64": _WAV,
    b"RIFX": ChunkLayout("wav", 12, 4, 4, "big", 2),
    b"riff": ChunkLayout("w64", 40, 16, 8, "little", 8, size_includes_header=True),
    b"caff": ChunkLayout("caf", 8, 4, 8, "big", 1),
    b"FORM": ChunkLayout("aiff", 12, 4, 4, "big", 2, b"SSND"),
    b".snd": ChunkLayout("au", 12, 4, 4, "big", 1),
}


@dataclass(frozen=True)
class PcmFormat:
    """Uncompressed interleaved samples. ``bits`` may be 24 where ``sample_bytes`` is 4."""

    rate: int
    channel_count: int = 1
    bits: int = 16
    sample_bytes: int = 2
    is_float: bool = False
    byte_order: ByteOrder = "little"

    @property
    def frame_bytes(self) -> int:
        return self.channel_count * self.sample_bytes


@dataclass(frozen=True)
class ContainerHeader:
    """The bytes that precede the audio data. ``data_bytes`` is ``None`` for a placeholder size."""

    layout: ChunkLayout
    raw: bytes
    data_bytes: int | None
    pcm: PcmFormat | None = None


def read_header(read: ReadFunction) -> ContainerHeader | None:
    """Read up to the first byte of audio data. Return ``None`` for any other format."""
    signature = read(4)
    layout = _LAYOUTS.get(signature)
    if layout is None:
        return None
    raw = bytearray(signature + read(layout.preamble_bytes - 4))
    if layout.format == "wav" and not raw.endswith(b"WAVE"):
        return None
    if layout.format == "au":
        raw += read(min(max(int.from_bytes(raw[4:8]) - len(raw), 0), _MAX_METADATA_BYTES))
        return ContainerHeader(layout, bytes(raw), _discard_placeholder(int.from_bytes(raw[8:12])))
    rf64_size = pcm = None
    while len(header := read(layout.header_bytes)) == layout.header_bytes:
        raw += header
        size = layout.parse_body_size(header)
        if header.startswith(layout.data_id):
            return ContainerHeader(layout, bytes(raw), _discard_placeholder(rf64_size or size), pcm)
        if len(raw) + size > _MAX_METADATA_BYTES:
            break
        body = read(size + -size % layout.alignment)
        raw += body
        if header.startswith(b"ds64"):
            rf64_size = int.from_bytes(body[8:16], "little")
        elif header.startswith(b"fmt ") and len(body) >= 16:
            pcm = _parse_pcm_format(body, layout.byte_order)
    return None


def read_trailer(read: ReadFunction, layout: ChunkLayout, data_bytes: int, name: str) -> bytes:
    """Read on from the stated end of the audio data, to learn whether that end is real.

    Return ``b""`` if only metadata or padding follows. Otherwise the size in the header is stale,
    and the bytes that were read, which are returned, are more audio data.
    """
    consumed = read(_MAX_PADDING_BYTES + 1)
    if len(consumed) <= _MAX_PADDING_BYTES:
        return b""
    # Some writers omit the padding after a chunk of odd size.
    for offset in (-data_bytes % layout.alignment, 0):
        if _TAG_SIGNATURE.match(consumed, offset):
            return b""
        if _is_chunk_header(consumed[offset : offset + layout.header_bytes], layout):
            metadata = consumed[offset:] + read(_MAX_METADATA_BYTES)
            if _is_metadata(metadata, layout, name):
                return b""
            return consumed[:offset] + metadata
    return consumed


def _is_chunk_header(header: bytes, layout: ChunkLayout) -> bool:
    if not _CHUNK_ID.match(header) or len(header) < layout.header_bytes:
        return False
    is_known = header.startswith(METADATA_IDS) or _starts_audio(header, layout)
    return is_known or layout.parse_body_size(header) <= _MAX_METADATA_BYTES


def _starts_audio(header: bytes, layout: ChunkLayout) -> bool:
    return header[:4] in _LAYOUTS or header.startswith(layout.data_id)


def _is_metadata(metadata: bytes, layout: ChunkLayout, name: str) -> bool:
    """Return whether chunks fill ``metadata``. Samples can resemble one header, but not a chain."""
    offset = 0
    while _is_chunk_header(header := metadata[offset : offset + layout.header_bytes], layout):
        if _starts_audio(header, layout):
            raise DataError(
                f"{name}: has a second '{header[:4].decode()}' chunk after its audio data; "
                "expected one recording. Join recordings in an audio editor, not byte by byte."
            )
        size = layout.parse_body_size(header)
        offset += layout.header_bytes + size
        if not _CHUNK_ID.match(metadata, offset):
            offset += -size % layout.alignment
    is_at_end = abs(len(metadata) - offset) <= _MAX_PADDING_BYTES
    is_tag = bool(_TAG_SIGNATURE.match(metadata, offset))
    return is_at_end or is_tag or metadata.startswith(METADATA_IDS)


def _discard_placeholder(size: int) -> int | None:
    return None if any(size in sizes for sizes in _PLACEHOLDER_SIZES) else size


def _parse_pcm_format(body: bytes, byte_order: ByteOrder) -> PcmFormat | None:
    fields = struct.unpack_from(("<" if byte_order == "little" else ">") + "HHIIHH", body)
    tag, channel_count, rate, _, frame_bytes, bits = fields
    # Cool Edit marks its 24.0 float format with a two-byte extension; FFmpeg decodes that.
    is_cool_edit = len(body) == 20 and body[18] == 1
    if tag == _EXTENSIBLE_TAG:
        tag = int.from_bytes(body[24:28], byte_order)
    if bits not in _SAMPLE_BITS.get(tag, ()) or not rate or not channel_count or is_cool_edit:
        return None
    sample_bytes, remainder = divmod(frame_bytes, channel_count)
    if remainder or (8 * sample_bytes != bits and (bits, sample_bytes) != (24, 4)):
        return None
    return PcmFormat(rate, channel_count, bits, sample_bytes, tag == _FLOAT_TAG, byte_order)
