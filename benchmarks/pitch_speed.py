"""The pitch tracker against Praat's, and cry segmentation against Donate-a-cry's intervals."""

import csv
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import parselmouth

from cryctl._native import track_pitch
from cryctl.audio.samples import read_audio
from cryctl.extractors.cry import FRAME_S, Cry
from cryctl.plugin.contracts import RATE, Floats

TUNING_FOLDS = ("1", "2")


def read_manifest(manifest: Path) -> list[dict[str, str]]:
    with manifest.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def compute_semitone_agreement(actual: Floats, expected: Floats) -> float:
    both_voiced = (actual > 0) & (expected > 0)
    return float(np.mean(np.abs(12 * np.log2(actual[both_voiced] / expected[both_voiced])) <= 1))


def compare_with_praat(name: str, clips: list[Floats]) -> list[str]:
    """Both track 150 to 2000 Hz every 10 ms. Times are CPU seconds, without decoding."""
    cryctl_s = praat_s = 0.0
    frames = []
    for samples in clips:
        sound = parselmouth.Sound(samples, RATE)
        start = time.process_time()
        pitch, _, _ = track_pitch(samples, 150, 2000)
        split_time = time.process_time()
        praat = sound.to_pitch_ac(FRAME_S, pitch_floor=150, pitch_ceiling=2000)
        praat_s += time.process_time() - split_time
        cryctl_s += split_time - start
        times, expected = praat.xs(), praat.selected_array["frequency"]
        # Praat centres its frames on the clip, so they lie up to 5 ms from cryctl's.
        aligned, _, _ = track_pitch(samples[round((times[0] - FRAME_S / 2) * RATE) :], 150, 2000)
        frames.append([pitch[(times / FRAME_S).astype(int)], aligned[: len(times)], expected])
    nearest, aligned, expected = np.hstack(frames)
    seconds = sum(map(len, clips)) / RATE
    return [
        name,
        f"{compute_semitone_agreement(nearest, expected):.1%}",
        f"{compute_semitone_agreement(aligned, expected):.1%}",
        f"{np.mean((nearest > 0) == (expected > 0)):.1%}",
        f"{seconds / cryctl_s:.0f}",
        f"{seconds / praat_s:.0f}",
        f"{praat_s / cryctl_s:.1f}",
    ]


def measure_pitch_tracking(corpora: Path) -> Iterator[list[str]]:
    corvin, uploads = (
        [read_audio(manifest.parent / row["path"]) for row in read_manifest(manifest)]
        for manifest in (corpora / "corvin/pain.csv", corpora / "donateacry/reasons.csv")
    )
    joined = np.concatenate(corvin)
    yield compare_with_praat("Corvin", corvin)
    yield compare_with_praat("Corvin as one recording", [joined])
    yield compare_with_praat(
        "Corvin in half seconds", np.array_split(joined, 2 * len(joined) // RATE)
    )
    yield compare_with_praat("Donate-a-cry", uploads)


def measure_segmentation(directory: Path) -> list[str]:
    """A detected cry matches a reference interval if their intersection over union exceeds 0.5."""
    intervals = defaultdict(list)
    for row in read_manifest(directory / "intervals.csv"):
        intervals[row["path"]].append((float(row["start"]), float(row["end"])))
    detected_count = reference_count = 0
    errors: list[float] = []
    for row in read_manifest(directory / "reasons.csv"):
        if row["fold"] in TUNING_FOLDS:
            continue
        track = Cry().track_pitch(read_audio(directory / row["path"]))
        detected = np.reshape(Cry().find_cries(track), (-1, 1, 2)) * FRAME_S
        reference = np.reshape(intervals[row["path"]], (1, -1, 2))
        earlier, later = np.minimum(detected, reference), np.maximum(detected, reference)
        matched = earlier[..., 1] - later[..., 0] > (later[..., 1] - earlier[..., 0]) / 2
        errors.extend((np.diff(detected) - np.diff(reference))[matched, 0])
        detected_count += detected.shape[0]
        reference_count += reference.shape[1]
    scores = len(errors) / np.array(
        [detected_count, reference_count, (detected_count + reference_count) / 2]
    )
    error_ms = 1000 * np.median(np.abs(errors))
    return [str(reference_count), *(f"{score:.2f}" for score in scores), f"{error_ms:.0f} ms"]


if __name__ == "__main__":
    corpora = harness.create_parser(__doc__).parse_args().corpora
    harness.print_table(
        ["Sound", "Nearest frame", "Aligned", "Same voicing", "× real time", "Praat", "Ratio"],
        measure_pitch_tracking(corpora),
    )
    print()
    harness.print_table(
        ["Reference cries", "Precision", "Recall", "F1", "Median error in duration"],
        [measure_segmentation(corpora / "donateacry")],
    )
