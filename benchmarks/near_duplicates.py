"""Measures the recall, false pairs and CPU time of the near-duplicate search."""

import io
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import harness
import numpy as np
import soxr

from cryctl import RATE, Floats
from cryctl.acoustic_fingerprint import compute_acoustic_fingerprint
from cryctl.evaluation.near_duplicates import group_near_duplicates
from cryctl.features.batch_extraction import map_clips
from cryctl.features.source import open_source
from cryctl.workers import Workers

MANIFESTS = (
    "emodb/all.csv",
    "corvin/pain.csv",
    "esc10/all.csv",
    "homebank/cry.csv",
    "donateacry/cry.csv",
)
COPIES_PER_CORPUS = 30


def transcode_clip(samples: Floats, codec: str, container_format: str, bit_rate: int) -> Floats:
    """Return ``samples`` after lossy coding."""
    buffer = io.BytesIO()
    frame = av.AudioFrame.from_ndarray(samples[None].copy(), format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(buffer, "w", format=container_format) as container:
        stream = container.add_stream(codec, rate=RATE, layout="mono", bit_rate=bit_rate)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(io.BytesIO(buffer.getvalue())) as container:
        frames = [
            part for f in [*container.decode(audio=0), None] for part in resampler.resample(f)
        ]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "−20 dB, in 16 bits": lambda samples: (samples * 3276.8).round() / 32768,
    "trimmed by 10 ms": lambda samples: samples[RATE // 100 :],
    "trimmed by 20 %": lambda samples: samples[len(samples) // 10 : -len(samples) // 10],
    "resampled to 8 kHz": lambda samples: soxr.resample(soxr.resample(samples, 2, 1), 1, 2),
    "MP3, 32 kbit/s": partial(
        transcode_clip, codec="libmp3lame", container_format="mp3", bit_rate=32_000
    ),
    "AAC, 24 kbit/s": partial(
        transcode_clip, codec="aac", container_format="adts", bit_rate=24_000
    ),
    "Opus, 24 kbit/s": partial(
        transcode_clip, codec="libopus", container_format="ogg", bit_rate=24_000
    ),
    "Opus, 12 kbit/s": partial(
        transcode_clip, codec="libopus", container_format="ogg", bit_rate=12_000
    ),
}


def load_clips(manifest: Path) -> list[Floats]:
    with Workers(1) as workers:
        return [samples for _, samples in map_clips(open_source(manifest, {}), np.copy, workers)]


def main() -> None:
    corpora = harness.create_parser(__doc__).parse_args().corpora
    generator, originals, rows = np.random.default_rng(0), [], []
    for name in MANIFESTS:
        clips = load_clips(corpora / name)
        start_s = time.process_time()
        groups = group_near_duplicates(map(compute_acoustic_fingerprint, clips))
        cpu_s = time.process_time() - start_s
        rows.append([f"`{name}`", len(clips), len(clips) - len(set(groups)), f"{cpu_s:.2f}"])
        originals += [clips[i] for i in generator.choice(len(clips), COPIES_PER_CORPUS, False)]
    harness.print_table(("Corpus", "Clips", "Pairs found", "CPU s"), rows)

    fingerprints, rows = list(map(compute_acoustic_fingerprint, originals)), []
    for name, transform in TRANSFORMS.items():
        copies = [compute_acoustic_fingerprint(transform(samples)) for samples in originals]
        original_groups, copy_groups = np.split(group_near_duplicates(fingerprints + copies), 2)
        rows.append([name, f"{100 * np.mean(original_groups == copy_groups):.0f}"])
    print()
    harness.print_table(("Copy", "Recall, %"), rows)


if __name__ == "__main__":
    main()
