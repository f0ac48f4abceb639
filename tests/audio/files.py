"""Synthetic signals, and writers of regular and irregular audio files."""

import io
import struct
from fractions import Fraction

import av
import numpy as np

from cryctl.audio.samples import stream_audio

RATE = 16_000


def generate_tone(rate=RATE, seconds=2.0):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


def generate_noise(*shape):
    return np.random.default_rng(0).integers(-20_000, 20_000, shape, dtype=np.int16)


def generate_burst(rate, seconds, onset):
    """Return faint noise with half a second of tone from ``onset``."""
    samples = generate_noise(round(rate * seconds)) / 1e7
    samples[round(onset * rate) :][: rate // 2] = generate_tone(rate, 1)[: rate // 2]
    return samples


def find_onsets(samples):
    loud = np.flatnonzero(np.abs(samples) > 0.25)
    return (loud[np.diff(loud, prepend=-RATE) > RATE // 10] / RATE).tolist()


def build_wav(samples, rate=RATE, *, stated_bytes=None, trailer=b"", bits=None):
    """Return a WAV file whose header may state any data size and bit depth."""
    channel_count = 1 if samples.ndim == 1 else samples.shape[1]
    frame_bytes, tag = channel_count * samples.itemsize, 3 if samples.dtype.kind == "f" else 1
    bits = bits or 8 * samples.itemsize
    fmt = struct.pack(
        "<IHHIIHH", 16, tag, channel_count, rate, rate * frame_bytes, frame_bytes, bits
    )
    size = struct.pack("<I", samples.nbytes if stated_bytes is None else stated_bytes)
    body = b"WAVEfmt " + fmt + b"data" + size + samples.tobytes() + trailer
    return b"RIFF" + struct.pack("<I", len(body)) + body


def save_bytes(path, content):
    path.write_bytes(content)
    return path


def encode_file(
    path, codec, rate=RATE, *, samples=None, video=False, start=0, edit_packets=list, **options
):
    """Encode ``samples`` with timestamps from ``start``. A video track starts at 0."""
    samples = generate_tone(rate) if samples is None else samples
    with av.open(path, "w", container_options=options) as container:
        video_stream = container.add_stream("mpeg4", 1, width=16, height=16) if video else None
        stream = container.add_stream(codec, rate, layout="mono")
        if codec == "aac":
            stream.codec_context.options = {"aac_coder": "fast"}
        if codec.startswith("wma"):
            stream.codec_context.bit_rate = 64_000
        frame = av.AudioFrame.from_ndarray(samples[None], "dbl", "mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, start * rate, Fraction(1, rate)
        packets = edit_packets(stream.encode(frame) + stream.encode())
        for _ in range(start + 4 if video else 0):
            black = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            packets += video_stream.encode(black)
        container.mux(sorted(packets, key=lambda p: p.pts * p.time_base) if video else packets)
    return path


def read_pipe(content, **options):
    return np.concatenate(list(stream_audio(io.BytesIO(content), **options)))
