"""The effect of ComParE's pitch ceiling on cries: pitch accuracy and classification scores."""

from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import parselmouth
import polars as pl

from cryctl.audio.samples import read_audio
from cryctl.extractors.compare import Compare
from cryctl.plugin.contracts import RATE

CEILINGS_HZ = (620, 1000, 2000)
MANIFESTS = ("corvin/pain.csv", "donateacry/cry.csv", "homebank/cry.csv")


def measure_pitch_accuracy(manifest: Path) -> Iterator[list[object]]:
    """Yield the fraction of Praat's voiced frames that ComParE tracks within a semitone."""
    clips = [read_audio(manifest.parent / path) for path in pl.read_csv(manifest)["path"]]
    tracks = [
        parselmouth.Sound(clip, RATE).to_pitch_ac(0.01, 150, pitch_ceiling=2000) for clip in clips
    ]
    expected = np.concatenate([track.selected_array["frequency"] for track in tracks])
    ranges = (expected > 0) & (expected <= 620), expected > 620
    yield ["frames", *(in_range.sum() for in_range in ranges)]
    for ceiling_hz in CEILINGS_HZ:
        contours = []
        for clip, track in zip(clips, tracks, strict=True):
            pitch = Compare(pitch_ceiling_hz=ceiling_hz).extract(clip)["compare_frames"][:, 0]
            # Row t is centred on t × 10 ms + 30 ms.
            contours.append(pitch.take(np.rint(track.xs() * 100 - 3).astype(int), mode="clip"))
        ratios = np.concatenate(contours) / expected.clip(1)
        is_correct = np.abs(12 * np.log2(ratios.clip(1e-3))) <= 1
        yield [ceiling_hz, *(f"{is_correct[in_range].mean():.1%}" for in_range in ranges)]


def measure_scores(corpora: Path) -> Iterator[list[str]]:
    for name in MANIFESTS:
        command = ("eval", corpora / name, "--plugin", "svm", "--metric", "uar", "--metric", "auc")
        runs = (
            harness.run_cryctl(
                *command, "--set", f"compare.pitch_ceiling_hz={hz}", "--jobs", 1, "--json"
            )
            for hz in CEILINGS_HZ
        )
        yield [name, *(f"{100 * r.score('uar'):.1f}, {100 * r.score('auc'):.1f}" for r in runs)]


if __name__ == "__main__":
    corpora = harness.create_parser(__doc__).parse_args().corpora
    harness.print_table(
        ["Ceiling, Hz", "Praat ≤ 620 Hz", "Praat > 620 Hz"],
        measure_pitch_accuracy(corpora / MANIFESTS[0]),
    )
    print()
    harness.print_table(["UAR, AUC", *(f"{hz} Hz" for hz in CEILINGS_HZ)], measure_scores(corpora))
