"""Times the auditory maps against librosa's nearest equivalents, on one core.

    pip install librosa
    python benchmarks/stbf_maps_speed.py CORPORA

librosa computes less: only the three loudness maps, MFCC and the fine spectrum, with no
spreading, linear prediction or pitch. Its filter banks are built beforehand. It is left out of the
development packages, as it requires an older numpy.
"""

import time
from collections.abc import Callable, Sequence

import harness
import librosa
import numpy as np
from threadpoolctl import threadpool_limits

from cryctl.audio.samples import read_audio
from cryctl.extractors.auditory import Auditory
from cryctl.plugin.contracts import RATE, Floats

BANDS = {512: (21, 40), 1024: (21, 64), 2048: (21,)}
BANKS = {
    (length, bands): librosa.filters.mel(sr=RATE, n_fft=length, n_mels=bands)
    for length in BANDS
    for bands in BANDS[length]
}


def compute_librosa_maps(samples: Floats) -> list[Floats]:
    power = {n: abs(librosa.stft(samples, n_fft=n, hop_length=256)) ** 2 for n in BANDS}
    maps = {key: librosa.power_to_db(bank @ power[key[0]]) for key, bank in BANKS.items()}
    return [*maps.values(), librosa.feature.mfcc(S=maps[512, 40], n_mfcc=13)]


def measure_speed(extract: Callable[[Floats], object], clips: Sequence[Floats]) -> float:
    """Return seconds of audio for each CPU second."""
    extract(clips[0][:RATE])
    start = time.process_time()
    for clip in clips:
        extract(clip)
    return sum(map(len, clips)) / RATE / (time.process_time() - start)


if __name__ == "__main__":
    corpora = harness.create_parser(__doc__).parse_args().corpora
    sentences = [read_audio(path) for path in sorted(corpora.glob("emodb/audio/*.flac"))]
    inputs = {
        "EmoDB's sentences": sentences,
        "their first half-seconds": [clip[: RATE // 2] for clip in sentences],
        "ten minutes of them as one clip": [np.concatenate(sentences)[: 600 * RATE]],
    }
    rows = []
    with threadpool_limits(1):
        for name, clips in inputs.items():
            cryctl_speed, librosa_speed = (
                measure_speed(Auditory().extract, clips),
                measure_speed(compute_librosa_maps, clips),
            )
            ratio = cryctl_speed / librosa_speed
            rows.append((name, f"{cryctl_speed:.0f}", f"{librosa_speed:.0f}", f"{ratio:.1f}"))
    harness.print_table(("Input", "cryctl, × real time", "librosa", "Ratio"), rows)
