"""Scores detectors on held-out recordings, for docs/model-card.md.

Run it after ``python -m recipes.cry_detector``, with the repository's root on PYTHONPATH.
Intervals are 95 % bootstrap confidence intervals over infants, uploaders or recordists.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import harness
import numpy as np
import soxr
from sklearn.metrics import roc_auc_score

from cryctl.detection.scanning import ScanResult, create_scanner
from cryctl.evaluation.event_metrics import count_events
from cryctl.plugin.contracts import RATE, Floats
from cryctl.spans import compute_overlaps, sum_durations
from recipes.cry_detector.dataset import SAMPLE_RATE, PreparedDataset, Recording
from recipes.cry_detector.remixes import Sound
from recipes.cry_detector.signals import change_speed
from recipes.cry_detector.splice import splice_sounds

type Detector = Callable[[Floats], ScanResult]
type Ratio = tuple[str, float, float]
"""A group, and its contributions to a numerator and a denominator."""

EVENT_SETTINGS = ("threshold", "release", "min_length", "merge_gap")
EXCERPT_SECONDS = 0.6
CLIP_SETS: dict[str, Callable[[Recording], bool]] = {
    "Phone cries found": lambda one: one.category == "phone_cry",
    "Corvin's cries found": lambda one: one.category == "clean_cry",
    "`esc40` cats": lambda one: one.category == "cat",
    "`esc40` laughter": lambda one: one.category == "laughter",
    "`esc40`, all clips": lambda one: one.source.startswith("esc40"),
    "Children's speech": lambda one: one.category == "child_speech",
    "Adults' speech": lambda one: one.category in ("acted_speech", "read_speech"),
    "Tux Paint's sounds": lambda one: one.category == "stamp",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the recipe's directory")
    parser.add_argument("models", nargs="+", help="names or files; {infant} is each infant in turn")
    for name in EVENT_SETTINGS:
        parser.add_argument(f"--{name.replace('_', '-')}", type=float)
    parser.add_argument("--partitions", nargs="+", default=["validation", "test"])
    arguments = parser.parse_args()
    dataset = PreparedDataset(arguments.directory)
    settings = {name: getattr(arguments, name) for name in EVENT_SETTINGS}
    for model in arguments.models:
        print(f"\n## {model}\n")
        score_model(dataset, model, settings, arguments.partitions)


def score_model(
    dataset: PreparedDataset, model: str, settings: dict[str, Any], partitions: Sequence[str]
) -> None:
    recordings = dataset.list_recordings()
    infants = [recording for recording in recordings if recording.category == "homebank"]

    @cache
    def create_detector(infant: str) -> Detector:
        scanner = create_scanner(model.format(infant=infant), keep_scores=True, **settings)
        return lambda samples: scanner.scan("-", [soxr.resample(samples, SAMPLE_RATE, RATE)])

    seen = create_scanner(model.format(infant=infants[0].group)).model.seen
    held_out = [
        recording
        for recording in recordings
        if recording.partition in partitions
        and recording.category != "phone_other"  # some hold crying
        and not seen.contains_value("recording", recording.source_hash)
    ]
    detect = create_detector(infants[0].group)
    rows = [*score_clips(dataset, held_out, detect), *score_splice(dataset, held_out, detect)]
    if "{infant}" in model or not seen.contains_value("recording", infants[0].source_hash):
        rows += score_infants(dataset, infants, create_detector)
    harness.print_table(["Measure", "Result"], rows)


def score_clips(
    dataset: PreparedDataset, recordings: Sequence[Recording], detect: Detector
) -> Iterator[tuple[str, str]]:
    events = [(one, detect(dataset.read_samples(one)).get_spans("cry")) for one in recordings]
    for name, is_member in CLIP_SETS.items():
        if hits := [(one.group, len(spans) > 0, 1) for one, spans in events if is_member(one)]:
            yield name, f"{format_ratio(hits)}, {sum(hit[1] for hit in hits)} of {len(hits)}"
    for category, speeds in ("cat", (0.85, 1.18)), ("laughter", (1.3, 1.6)):
        hits = [
            (one.group, bool(detect(change_speed(dataset.read_samples(one), speed)).events), 1)
            for one in recordings
            for speed in speeds
            if one.category == category
        ]
        if hits:
            yield f"{category} at speeds {speeds}", f"{format_ratio(hits)} of {len(hits)}"
    times = [
        (one.group, sum_durations(spans), sum_durations(one.get_spans("cry")))
        for one, spans in events
        if one.category == "phone_cry"
    ]
    yield "Crying time of the phone cries, against their annotation", format_ratio(times)


def score_splice(
    dataset: PreparedDataset, recordings: Sequence[Recording], detect: Detector
) -> Iterator[tuple[str, str]]:
    cries = [
        Sound(dataset.read_samples(one), {"cry": one.get_spans("cry")})
        for one in recordings
        if one.category == "phone_cry"
    ]
    others = [dataset.read_samples(one) for one in recordings if not one.category.endswith("cry")]
    splice = splice_sounds(cries, [samples for samples in others if samples.any()])
    result = detect(splice.samples)
    counts = count_events(splice.cries, result.get_spans("cry"), result.seconds)
    scores = (
        counts.f1,
        counts.precision,
        counts.recall,
        counts.time_error,
        counts.false_alarms_per_hour,
    )
    yield (
        f"{result.seconds / 60:.0f} min splice: F1; precision; recall; time error; alarms/h",
        "; ".join(f"{score or 0:.2f}" for score in scores),
    )


def score_infants(
    dataset: PreparedDataset,
    infants: Sequence[Recording],
    create_detector: Callable[[str], Detector],
) -> Iterator[tuple[str, str]]:
    """Yield the agreement with LENA's labels, for each infant and pooled."""
    ratios: dict[str, list[Ratio]] = defaultdict(list)
    is_cry, excerpt_scores = [], []
    for infant in infants:
        detect, samples = create_detector(infant.group), dataset.read_samples(infant)
        events = detect(samples).get_spans("cry")
        for label in "cry", "babble":
            spans = infant.get_spans(label)
            marked_seconds = float(compute_overlaps(events, spans).sum())
            ratios[label].append((infant.group, marked_seconds, sum_durations(spans)))
            # Duration alone separates the classes, so equally long excerpts are also scored alone.
            for centre in spans[np.diff(spans)[:, 0] >= EXCERPT_SECONDS - 1e-6].mean(axis=1):
                start = round((centre - EXCERPT_SECONDS / 2) * SAMPLE_RATE)
                scores = detect(samples[start:][: round(EXCERPT_SECONDS * SAMPLE_RATE)]).scores
                is_cry.append(label == "cry")
                excerpt_scores.append(np.mean(np.asarray(scores)))
        cells = (f"{label} {m:.0f} of {t:.0f} s" for label, (*_, (_, m, t)) in ratios.items())
        yield f"{infant.group}: time marked as crying", ", ".join(cells)
    yield "Homes: cry time found", format_ratio(ratios["cry"])
    yield "Homes: babble time marked as crying", format_ratio(ratios["babble"])
    yield (
        f"Homes: AUC on {EXCERPT_SECONDS} s excerpts",
        f"{roc_auc_score(is_cry, excerpt_scores):.3f}",
    )


def format_ratio(ratios: Sequence[Ratio]) -> str:
    """Return the pooled percentage, with its bootstrap confidence interval over the groups."""
    groups = np.unique([ratio[0] for ratio in ratios], return_inverse=True)[1]
    totals = np.array(
        [np.bincount(groups, [float(r[column]) for r in ratios]) for column in (1, 2)]
    )
    draws = np.random.default_rng(0).integers(totals.shape[1], size=(2000, totals.shape[1]))
    numerators, denominators = totals[:, draws].sum(axis=2)
    low, high = np.percentile(100 * numerators / np.maximum(denominators, 1e-9), [2.5, 97.5])
    return f"{100 * totals[0].sum() / totals[1].sum():.1f} % ({low:.1f}–{high:.1f})"


if __name__ == "__main__":
    main()
