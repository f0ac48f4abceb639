"""The sources of audio. Each yields decoded blocks, and a ``Disconnection`` when it fails."""

import io
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any, BinaryIO

from cryctl.audio.samples import decode_blocks
from cryctl.audio.tracks import Block
from cryctl.errors import DataError, UsageError, translate_os_errors
from cryctl.monitor.endpoints import parse_endpoint

_URL_SCHEMES = ("rtsp", "rtsps", "http", "https")
_DEVICE_FORMATS = ("alsa", "pulse", "oss", "avfoundation", "dshow")
_NETWORK_OPTIONS = {
    # Not "file", so that a server's playlist cannot name a local file.
    "protocol_whitelist": "http,https,tcp,tls,rtp,udp,crypto",
    "rtsp_transport": "tcp",
    "allowed_media_types": "audio",
    "analyzeduration": "500000",
    "max_probe_packets": "1",
    "ignore_length": "1",
}
_MIN_BACKOFF_S, _MAX_BACKOFF_S = 0.5, 8.0


@dataclass(frozen=True)
class Disconnection:
    """The source has failed, and will be opened again."""

    reason: str


@dataclass(frozen=True)
class AudioSource:
    """A name that is safe to display, and a function that reads until its event is set."""

    name: str
    iter_blocks: Callable[[Event], Iterator[Block | Disconnection]]
    is_live: bool = True


def resolve_source(
    source: str | PathLike[str] | BinaryIO, rate: int | None, timeout: float
) -> AudioSource:
    """Classify ``source`` without opening it. Only a string can be a URL or a device."""
    if not isinstance(source, str | PathLike):
        return AudioSource("the stream", lambda _: decode_blocks(source, rate=rate))
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("SOURCE is -, but standard input is a terminal; expected piped audio.")
        return AudioSource("standard input", lambda _: _read_pipe(sys.stdin.fileno(), rate))
    if Path(source).is_fifo():
        return AudioSource(str(source), lambda _: _read_pipe(source, rate))
    if rate is not None:
        raise UsageError(f"--rate is {rate}, but it applies only to raw samples from a pipe.")
    if isinstance(source, str) and not Path(source).exists():
        device_format, separator, device = source.partition(":")
        if separator and device_format in _DEVICE_FORMATS:
            # The ALSA library in PyAV's wheel would read its build machine's path, under /tmp.
            os.environ.setdefault("ALSA_CONFIG_DIR", "/usr/share/alsa")
            _check_device_format(device_format)
            read = partial(_decode_live, device or "default", device_format, {}, timeout)
            return AudioSource(source, partial(_reconnect_forever, read))
        if "://" in source:
            endpoint = parse_endpoint(source, "SOURCE", _URL_SCHEMES, "CRYCTL_SOURCE")
            # Cameras' RTSPS certificates are self-signed, and have no host name.
            options = _NETWORK_OPTIONS | {"tls_verify": str(int(endpoint.scheme == "https"))}
            url = endpoint.format_url(with_credentials=True)
            read = partial(_decode_live, url, None, options, timeout)
            return AudioSource(str(endpoint), partial(_reconnect_forever, read))
    return AudioSource(str(source), lambda _: decode_blocks(Path(source)), is_live=False)


def _read_pipe(file: int | str | PathLike[str], rate: int | None) -> Iterator[Block]:
    # Not sys.stdin.buffer, which Python cannot close at exit while a thread waits on it.
    with translate_os_errors(file):
        raw = io.FileIO(file, closefd=not isinstance(file, int))
    with io.BufferedReader(raw) as pipe:
        yield from decode_blocks(pipe, rate=rate)


def _check_device_format(device_format: str) -> None:
    import av

    if device_format not in av.formats_available:
        available = [name for name in _DEVICE_FORMATS if name in av.formats_available]
        raise UsageError(
            f"SOURCE is a {device_format} device, which this build of PyAV lacks; expected "
            f"{' or '.join(available) or 'a pipe'}. Or pipe ffmpeg's output into 'monitor -'."
        )


def _reconnect_forever(
    read: Callable[[], Iterator[Block]], stop: Event
) -> Iterator[Block | Disconnection]:
    import av

    backoff = _MIN_BACKOFF_S
    while not stop.is_set():
        start, reason, has_audio = time.monotonic(), "the connection was closed", False
        try:
            for block in read():
                has_audio = True
                yield block
        except av.ExitError:
            reason = "the connection timed out"
        except av.FFmpegError as error:
            reason = str(error.strerror)  # str(error) has the URL
        except DataError as error:
            reason = str(error)
        yield Disconnection(reason)
        if has_audio and time.monotonic() - start > _MAX_BACKOFF_S:
            backoff = _MIN_BACKOFF_S
        stop.wait(backoff)
        backoff = min(2 * backoff, _MAX_BACKOFF_S)


def _decode_live(
    url: str, input_format: str | None, options: Mapping[str, str], timeout: float
) -> Iterator[Block]:
    import av

    timeouts = max(timeout, _MAX_BACKOFF_S), timeout
    with av.open(
        url, "r", input_format, container_options=dict(options), timeout=timeouts
    ) as source:
        if not source.streams.audio or source.streams.audio[0].codec_context is None:
            raise DataError("the source has no audio track that FFmpeg can decode")
        for packet in source.demux(source.streams.audio[0]):
            try:
                frames: Any = packet.decode()
            except av.InvalidDataError:
                continue  # if every packet is invalid, the stall timeout reports it
            for frame in frames:
                samples = frame.to_ndarray()
                is_planar = frame.format.is_planar
                yield (
                    samples.T if is_planar else samples.reshape(frame.samples, -1),
                    frame.sample_rate,
                )
