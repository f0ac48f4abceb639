"""Opens a container through PyAV, and interprets the timing in its header."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path

import av
from av.container import Flags, InputContainer

from cryctl.audio.constant_bitrate import FrameGrid
from cryctl.audio.pcm import BoundedReader
from cryctl.audio.timeline import GAP_TOLERANCE_S
from cryctl.errors import DataError

# Playlist formats are excluded, because they open other files.
_ALLOWED_FORMATS = (
    "aac,ac3,aiff,amr,amrnb,amrwb,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,gsm,ircam,matroska,"
    "mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,ogg,oma,qcp,rm,shn,sox,tak,tta,voc,w64,wav,wv"
)
_OPTIONS = {
    "format_whitelist": _ALLOWED_FORMATS,
    "protocol_whitelist": "file,subfile",
}
# One probe packet instead of 2500 makes opening some files ten times faster.
_QUICK_PROBE = {"max_probe_packets": "1"}
# FFmpeg indexes these as it reads, 24 bytes a frame. Past its default limit it thins the index,
# and every read then inserts entries in the middle, which takes far longer than decoding.
_UNINDEXED_FORMATS = {"aac", "ac3", "amr", "eac3", "mp3"}
_COMPLETE_INDEX = {"indexmem": str(256 << 20)}
_BROADCAST_FORMATS = {"flv", "mpeg", "mpegts"}
_TIMESTAMPED_FORMATS = {*_BROADCAST_FORMATS, "asf", "flac", "matroska", "mov", "mxf", "ogg", "rm"}
_ZERO_BASED_FORMATS = {"matroska", "mov"}
# A later first timestamp belongs to a segment that was cut from a longer stream.
_MAX_START_OFFSET_S = 240
_MAX_CODEC_DELAY_S = 0.6


class Demuxer:
    """The first audio stream of a container. ``source`` is a URL of FFmpeg's, or a pipe."""

    def __init__(self, source: str | BoundedReader, name: str, options: dict[str, str]):
        self._source, self._name, self._options = source, name, _OPTIONS | options
        self._open_container()
        self.format = self.container.format.name.partition(",")[0]
        self.time_base = float(self.stream.time_base or 0)
        self.start_time = (self.stream.start_time or 0) * self.time_base
        self.is_at_start = True

    def _open_container(self) -> None:
        source, options = self._source, self._options
        with translate_ffmpeg_errors(self._name):
            self.container = av.open(source, "r", container_options=options | _QUICK_PROBE)
            # A broadcast format may not name its codecs.
            if self.container.format.name in _BROADCAST_FORMATS:
                self.container.close()
                self.container = av.open(source, "r", container_options=options)
        try:
            self.stream = _select_audio_stream(self.container, self._name)
        except DataError:
            self.container.close()
            raise

    def close(self) -> None:
        self.container.close()

    @property
    def is_broadcast(self) -> bool:
        """Whether the format has no header or index, and expects lost packets and clock resets."""
        return self.format in _BROADCAST_FORMATS

    @property
    def has_timestamps(self) -> bool:
        """Whether the file stores timestamps. Otherwise FFmpeg derives them by counting samples."""
        return self.format in _TIMESTAMPED_FORMATS

    @property
    def has_exact_seek(self) -> bool:
        """Whether timestamps are right after a seek. In Ogg FLAC, they can be off by a page."""
        return self.format != "ogg" or self.stream.codec_context.name in ("opus", "vorbis")

    def iter_packets(self) -> Iterator[av.Packet[av.AudioStream]]:
        self.is_at_start = False
        return self.container.demux(self.stream)

    def seek_packets(self, timestamp_s: float) -> Iterator[av.Packet[av.AudioStream]]:
        """Seek, and return the packets from the last ones that start before ``timestamp_s``."""
        target = seek_target = round(timestamp_s / self.time_base)
        if grid := self._frame_grid:
            # A fast seek past the end would fall back to reading every frame.
            seek_target = min(target, round(0.9999 * (self.stream.duration or 0)))
            self.container.flags |= Flags.fast_seek.value
        elif self.format in _UNINDEXED_FORMATS and "indexmem" not in self._options:
            self._options |= _COMPLETE_INDEX
            self.close()
            self._open_container()
        self.is_at_start = False
        self.container.seek(seek_target, stream=self.stream)
        packets = self.iter_packets()
        if grid:
            packets = (_correct_timestamp(packet, grid) for packet in packets)
        recent: deque[av.Packet[av.AudioStream]] = deque(maxlen=3)
        # The index may be sparse, and skipping packets is ten times faster than decoding them.
        for packet in packets:
            recent.append(packet)
            if packet.pts is not None and packet.pts >= target:
                break
        return chain(recent, packets)

    @cached_property
    def _frame_grid(self) -> FrameGrid | None:
        if self.format != "mp3" or not str(self._source).startswith("file:"):
            return None
        with closing(Demuxer(self._source, self._name, {})) as demuxer:
            first = next(demuxer.iter_packets())
            bit_rate = demuxer.stream.codec_context.bit_rate
        if first.pos is None or first.pts is None or not first.duration or not bit_rate:
            return None
        # A Xing header gives the mean bitrate, which is a few bits off the nominal one.
        frame_bytes = round(bit_rate, -3) / 8 * first.duration * self.time_base
        grid = FrameGrid(first.pos, first.pts, first.duration, frame_bytes)
        return grid if frame_bytes and grid.matches_file(Path(self._name)) else None

    def get_start_offset(self, first_frame_time: float | None = None) -> float:
        """Return the seconds from the start of the file's timeline to its first audio sample.

        If the audio starts after the part that FFmpeg probes, only ``first_frame_time`` shows it.
        """
        if not self.has_timestamps:
            return 0.0
        file_start = (self.container.start_time or 0) / av.time_base
        is_zero_based = self.format in _ZERO_BASED_FORMATS and not self.container.streams.video
        if is_zero_based and 0 < file_start < _MAX_START_OFFSET_S:
            file_start = 0
        offset = self.start_time - file_start
        if first_frame_time is not None and first_frame_time > self.start_time + _MAX_CODEC_DELAY_S:
            offset = first_frame_time - file_start
        return offset if offset > GAP_TOLERANCE_S else 0.0

    def get_stated_seconds(self) -> float | None:
        """Return the end of the audio on the file's timeline, if the header gives it reliably."""
        container, stream = self.container, self.stream
        is_constant_bitrate = stream.codec_context.name.startswith(("pcm_", "adpcm_"))
        if container.duration_estimation_method == "bitrate" and not is_constant_bitrate:
            return None
        # With a late start, Ogg and ASF state the duration for some codecs and the end for others.
        is_ambiguous = self.format in ("asf", "ogg") and self.start_time > GAP_TOLERANCE_S
        if self.is_broadcast or is_ambiguous:
            return None
        # Matroska states an end time: of each track in a tag, and of the whole file.
        if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            end = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
        elif stream.duration:
            end = self.start_time + stream.duration * self.time_base
        elif container.duration and len(container.streams) == 1:
            end = container.duration / av.time_base
        else:
            return None
        return max(self.get_start_offset() + end - self.start_time, 0) or None


@contextmanager
def translate_ffmpeg_errors(name: str) -> Iterator[None]:
    """Raise ``DataError`` for an FFmpeg error in the block."""
    try:
        yield
    except av.FFmpegError as error:
        raise DataError(f"{name}: is not audio, or is damaged ({error.strerror}).") from error


def _correct_timestamp(
    packet: av.Packet[av.AudioStream], grid: FrameGrid
) -> av.Packet[av.AudioStream]:
    if packet.pos is not None:
        packet.pts = grid.get_pts(packet.pos)
    return packet


def _select_audio_stream(container: InputContainer, name: str) -> av.AudioStream:
    if not container.streams.audio:
        raise DataError(f"{name}: has no audio track.")
    stream = container.streams.audio[0]
    codec = stream.codec_context
    if codec is None:
        raise DataError(f"{name}: has a codec that FFmpeg cannot decode. Convert it to WAV.")
    codec.thread_count = 1
    # FFmpeg would trim the padding of the last packet wrongly: from each of an AMR packet's frames,
    # and from an ALAC packet that is short already.
    if codec.name.startswith("amr") or (codec.name, container.format.name) == ("alac", "caf"):
        codec.options = {"flags2": "+skip_manual"}
    for other in container.streams:
        if other is not stream:
            other.discard = av.stream.Discard.all
    return stream
