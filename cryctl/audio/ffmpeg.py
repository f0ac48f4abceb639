"""Decodes compressed audio, and every container other than WAV with PCM data, through PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import av
import av.filter
import numpy as np

from cryctl.audio.demuxer import Demuxer, translate_ffmpeg_errors
from cryctl.audio.pcm import BoundedReader
from cryctl.audio.timeline import GAP_TOLERANCE_S, Silence, align_frames
from cryctl.audio.tracks import BLOCK_SAMPLES, AudioTrack, Block
from cryctl.errors import DataError

# Tags and splices leave an invalid packet or two in intact files.
_MAX_DAMAGE_S = 0.1
_MAX_PADDING_S = 0.1
_PREROLL_S = 1
_BEYOND_END_S = 10**7


def open_path(name: str, byte_range: tuple[int, int] | None = None) -> AudioTrack:
    """Open a file, or the complete stream at ``byte_range`` in it."""
    # Without the prefix, FFmpeg parses "12:30.wav" as a URL.
    url = f"file:{name}"
    if byte_range:
        url = f"subfile,,start,{byte_range[0]},end,{byte_range[1]},,:{url}"
    return _FfmpegTrack(name, url, {})


def open_unsized_wav(name: str, pipe: BoundedReader | None = None) -> AudioTrack:
    """Open a WAV file or ``pipe`` whose audio runs to its end, whatever size its header states."""
    # If it can seek, FFmpeg searches after the stated end for tags: minutes for a GB of zeros.
    options = {"ignore_length": "1", "probesize": "32", "analyzeduration": "1"}
    return _FfmpegTrack(
        name, pipe or f"file:{name}", options if pipe else options | {"seekable": "0"}, False
    )


class _FfmpegTrack(AudioTrack):
    def __init__(
        self, name: str, source: str | BoundedReader, options: dict[str, str], is_sized: bool = True
    ) -> None:
        self._source, self._options, self._is_sized = source, options, is_sized
        self._demuxer = Demuxer(source, name, options)
        self._origin: float | None = None
        """The timestamp, in seconds, of time 0. The first frame determines it."""
        self._would_block = False
        super().__init__(name, self._demuxer.get_stated_seconds() if is_sized else None)

    def close(self) -> None:
        self._demuxer.close()

    def can_seek(self) -> bool:
        if not (self._is_sized and self._demuxer.has_exact_seek):
            return False
        return not self._demuxer.is_broadcast or self._is_monotonic

    def measure_duration(self) -> float:
        if self.stated_seconds:
            return self.stated_seconds
        # A second container, so that a read in progress is not disturbed.
        with _FfmpegTrack(self.name, self._source, self._options, self._is_sized) as track:
            end = track._seek_to_end() if self.can_seek() else None
            return end or AudioTrack.measure_duration(track)

    @cached_property
    def _is_monotonic(self) -> bool:
        """Whether the timestamps never reset, which seeking by bisection requires."""
        demuxer = Demuxer(self._source, self.name, self._options)
        with closing(demuxer), translate_ffmpeg_errors(self.name):
            timestamps = (packet.pts for packet in demuxer.iter_packets() if packet.pts is not None)
            tolerance = GAP_TOLERANCE_S / demuxer.time_base
            return all(later > earlier - tolerance for earlier, later in pairwise(timestamps))

    def _decode_blocks(self, start_second: int) -> Iterator[Block]:
        with translate_ffmpeg_errors(self.name):
            codec_name = self._demuxer.stream.codec_context.name
            if (codec_name, self._demuxer.format, start_second) == ("adpcm_ima_qt", "caf", 0):
                position, frames = 0.0, self._decode_in_filter_graph()
            else:
                position, frames = self._seek(start_second)
                frames = self._concatenate_frames(frames)
            # After an approximate seek, FFmpeg does not trim all of an MP3's final padding.
            trim_at = self.stated_seconds if position and self._demuxer.format == "mp3" else None
            for samples, rate in self._convert_frames(frames):
                offset, position = position, position + len(samples) / rate
                if trim_at and 0 < position - trim_at < _MAX_PADDING_S:
                    samples = samples[: max(round((trim_at - offset) * rate), 0)]
                if len(samples := samples[max(round((start_second - offset) * rate), 0) :]):
                    yield samples, rate

    def _seek(self, second: int) -> tuple[float, Iterator[av.AudioFrame | Silence]]:
        """Return a time at or before ``second``, and the frames from there."""
        preroll = _PREROLL_S
        # Some demuxers stop after the requested time, so retry from further back.
        while second > preroll:
            origin = self._find_origin()
            with suppress(av.FFmpegError):
                packets = self._demuxer.seek_packets(origin + second - preroll)
                frames = self._decode_frames(packets, is_after_seek=True)
                if first := next((frame for frame in frames if frame.pts is not None), None):
                    position = (first.pts or 0) * self._demuxer.time_base - origin
                    if position <= second - _PREROLL_S / 2:
                        return position, self._align_frames(chain([first], frames), position)
            preroll *= 8
        return 0.0, self._decode_from_start()

    def _seek_to_end(self) -> float | None:
        """Return the end time of the last packet, or ``None`` if the demuxer cannot seek to it."""
        with suppress(av.FFmpegError):
            origin = self._find_origin()
            packets = self._demuxer.seek_packets(origin + _BEYOND_END_S)
            ends = [p.pts + p.duration for p in packets if p.pts and p.duration]
            return ends[-1] * self._demuxer.time_base - origin if ends else None
        return None

    def _find_origin(self) -> float:
        if self._origin is None:
            next(self._decode_from_start(), None)
        return self._origin or 0.0

    def _decode_from_start(self) -> Iterator[av.AudioFrame | Silence]:
        # Seeking to 0 would not restore the codec delay that FFmpeg trims from the first frames.
        if not self._demuxer.is_at_start:
            self._demuxer.close()
            self._demuxer = Demuxer(self._source, self.name, self._options)
        demuxer, frames = self._demuxer, self._decode_frames(self._demuxer.iter_packets())
        if (first := next(frames, None)) is None:
            return iter(())
        first_time = demuxer.start_time if first.pts is None else first.pts * demuxer.time_base
        self._origin = first_time - demuxer.get_start_offset(first_time)
        return self._align_frames(chain([first], frames), 0.0)

    def _align_frames(
        self, frames: Iterator[av.AudioFrame], position: float
    ) -> Iterator[av.AudioFrame | Silence]:
        if not self._demuxer.has_timestamps:
            return frames
        origin, time_base = self._origin or 0.0, self._demuxer.time_base
        return align_frames(
            frames, time_base=time_base, origin=origin, position=position, name=self.name
        )

    def _decode_frames(
        self, packets: Iterable[av.Packet[av.AudioStream]], *, is_after_seek: bool = False
    ) -> Iterator[av.AudioFrame]:
        demuxer, pipe = self._demuxer, None if isinstance(self._source, str) else self._source
        decode_packet = demuxer.stream.codec_context.decode
        damaged_seconds = 0.0
        frame = None
        for packet in packets:
            if pipe:
                self._would_block = pipe.position < (packet.pos or 0) + 2 * packet.size
            try:
                frames = decode_packet(packet)
            except av.FFmpegError as error:
                # The timestamps of later frames turn a broadcast's damaged packets into a gap.
                if demuxer.is_broadcast or (is_after_seek and frame is None):
                    continue
                seconds = (packet.duration or 0) * demuxer.time_base
                damaged_seconds += seconds or 0.02
                if damaged_seconds > _MAX_DAMAGE_S:
                    time = (packet.pts or 0) * demuxer.time_base
                    raise DataError(
                        f"{self.name}: is damaged or truncated at {time:.1f} s. Copy it again."
                    ) from error
                frames = [_create_silent_frame(frame, seconds)] if frame and seconds else []
            for frame in frames:
                yield frame

    def _concatenate_frames(
        self, frames: Iterable[av.AudioFrame | Silence]
    ) -> Iterator[av.AudioFrame | Silence]:
        """Join frames inside FFmpeg, because an array for each costs more than decoding it."""
        fifo = av.AudioFifo()
        for frame in frames:
            if isinstance(frame, Silence):
                yield from filter(None, [fifo.read(), frame])
                continue
            frame.pts = None
            try:
                fifo.write(frame)
            except ValueError:  # The sample rate or the channel layout has changed.
                yield from filter(None, [fifo.read()])
                fifo = av.AudioFifo()
                fifo.write(frame)
            if (self._would_block or fifo.samples >= BLOCK_SAMPLES) and (joined := fifo.read()):
                yield joined
        yield from filter(None, [fifo.read()])

    def _convert_frames(self, frames: Iterable[av.AudioFrame | Silence]) -> Iterator[Block]:
        for frame in frames:
            if isinstance(frame, Silence):
                self.gaps.append((frame.start, frame.end))
                codec = self._demuxer.stream.codec_context
                count = round((frame.end - frame.start) * codec.sample_rate)
                zeros = np.zeros((BLOCK_SAMPLES, codec.layout.nb_channels), np.float32)
                for start in range(0, count, BLOCK_SAMPLES):
                    yield zeros[: count - start], codec.sample_rate
            else:
                samples: Any = frame.to_ndarray()
                samples = (
                    samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
                )
                yield samples, frame.sample_rate

    def _decode_in_filter_graph(self) -> Iterator[av.AudioFrame | Silence]:
        """Leave the loop over packets to FFmpeg, at the cost of opening the file again.

        An iPhone's ADPCM has 64 samples a packet, and PyAV releases the GIL for each: two threads
        ran at 0.6 times the speed of one, and now run at twice. This codec has no invalid packets.
        """
        graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add(
            "amovie",
            filename=f"file:{self.name}",
            format_name=self._demuxer.format,
            streams="a:0",
            dec_threads="1",
        )
        joiner = graph.add("asetnsamples", nb_out_samples=str(BLOCK_SAMPLES), pad="0")
        graph.link_nodes(source, joiner, graph.add("abuffersink")).configure()
        with suppress(EOFError):
            while isinstance(frame := graph.pull(), av.AudioFrame):
                yield frame


def _create_silent_frame(template: av.AudioFrame, seconds: float) -> av.AudioFrame:
    count = max(1, round(seconds * template.sample_rate))
    frame = av.AudioFrame(template.format, template.layout, count)
    frame.sample_rate = template.sample_rate
    zero = 128 if template.format.name.startswith("u8") else 0
    for plane in frame.planes:
        plane.update(bytes([zero]) * plane.buffer_size)
    return frame
