"""Times reading six seconds from late in a ten-hour recording, in CPU milliseconds.

The recordings are synthetic: a minute of ESC-10, encoded once and repeated.
"""

import statistics
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
from harness import create_parser, print_table

from cryctl.audio.reader import RecordingReader
from cryctl.audio.samples import read_audio

DURATION_S = 10 * 3600
ENCODERS = {
    "cbr.mp3": ("mp3", 44_100, {"b": "64k"}),
    "vbr.mp3": ("mp3", 44_100, {"b": "64k", "abr": "1"}),
    "aac.m4a": ("aac", 44_100, {"aac_coder": "fast"}),
    "opus.ogg": ("libopus", 48_000, {}),
}
# The padding bytes of an MP3 at 44.1 kHz repeat after this many frames.
PADDING_PERIOD = 49


def write_recording(path: Path, minute: np.ndarray) -> None:
    if path.suffix == ".flac":  # Its frames are numbered, so they cannot be repeated.
        with soundfile.SoundFile(path, "w", 16_000, 1, compression_level=0) as file:
            for _ in range(DURATION_S // 60):
                file.write(minute)
        return
    codec, rate, options = ENCODERS[path.name]
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, options, layout="mono")
        samples = soxr.resample(minute, 16_000, rate)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        payloads = [bytes(packet) for packet in stream.encode(frame)]
        payloads = payloads[: len(payloads) // PADDING_PERIOD * PADDING_PERIOD]
        frame_size, time_base = stream.codec_context.frame_size, Fraction(1, rate)
        for index in range(DURATION_S * rate // frame_size):
            packet = av.Packet(payloads[index % len(payloads)])
            packet.stream, packet.time_base, packet.duration = stream, time_base, frame_size
            packet.pts = packet.dts = index * frame_size
            container.mux_one(packet)


def measure_row(path: Path) -> list[str]:
    times = [time.process_time()]
    with RecordingReader(path) as reader:
        for start in (9 * 3600, *np.random.default_rng(0).uniform(0, 9 * 3600, 30)):
            reader.read(start, start + 6)
            times.append(time.process_time())
    first, *later = 1000 * np.diff(times)
    return [path.name, *(f"{ms:.0f}" for ms in (first, statistics.median(later), max(later)))]


def main() -> None:
    corpora = create_parser(__doc__).parse_args().corpora
    minute = np.concatenate([read_audio(p) for p in sorted(corpora.glob("esc10/*/*.ogg"))[::34]])
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name in (*ENCODERS, "lossless.flac"):
            write_recording(path := Path(directory, name), minute.clip(-1, 1))
            rows.append(measure_row(path))
            path.unlink()
    print_table(["File", "Open and first read", "Later reads, median", "Maximum"], rows)


if __name__ == "__main__":
    main()
