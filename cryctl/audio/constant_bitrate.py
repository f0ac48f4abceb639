"""Maps byte offsets to timestamps in a constant-bitrate MP3 file.

MP3 has no timestamps, so FFmpeg seeks exactly only by reading every frame up to the target, which
takes a second for nine hours. At a constant bitrate, a frame's index follows from its offset.
"""

from dataclasses import dataclass
from pathlib import Path

_PROBE_COUNT = 32
_PADDING_AND_PRIVATE_BITS = 0x03
_MAX_TRAILING_TAG_BYTES = 1 << 12


@dataclass(frozen=True)
class FrameGrid:
    """Frames of equal duration, whose sizes differ only by a padding byte."""

    first_offset: int
    first_pts: int
    frame_duration: int
    mean_frame_bytes: float

    def get_pts(self, offset: int) -> int:
        index = round((offset - self.first_offset) / self.mean_frame_bytes)
        return self.first_pts + index * self.frame_duration

    def matches_file(self, path: Path) -> bool:
        """Return whether frames with the first one's header lie on the grid throughout the file."""
        size = path.stat().st_size - self.first_offset - _MAX_TRAILING_TAG_BYTES
        frame_count = int(size / self.mean_frame_bytes)
        with path.open("rb") as file:
            file.seek(self.first_offset)
            expected = _get_header_key(file.read(3))
            for probe in range(1, _PROBE_COUNT + 1):
                index = max(frame_count * probe // _PROBE_COUNT, 1)
                file.seek(self.first_offset + round(index * self.mean_frame_bytes) - 1)
                data = file.read(5)
                if all(_get_header_key(data[shift:]) != expected for shift in range(3)):
                    return False
        return True


def _get_header_key(header: bytes) -> int:
    """Return the sync word, version, layer, bitrate and sample rate of a frame header."""
    return int.from_bytes(header[:3]) | _PADDING_AND_PRIVATE_BITS
