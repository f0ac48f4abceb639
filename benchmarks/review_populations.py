"""Recordings with known crying for the simulated reviews, spliced from the corpora.

Crying is Donate-a-cry's timed cries and the ``homebank`` segments that LENA's automatic labels
call crying. A window is a cry if crying fills at least half of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.audio.samples import read_audio
from cryctl.plugin.contracts import RATE, Doubles, Floats
from cryctl.spans import merge_spans, sum_durations

_EXCERPT_SECONDS = 8
_MAX_EXCERPTS = 250
_MAX_PAUSE_SECONDS = 1.0


@dataclass(frozen=True)
class AnnotatedExcerpt:
    """A few seconds of audio, with the spans in which an infant cries."""

    samples: Floats
    cry_spans: Doubles


def read_excerpts(corpora: Path) -> tuple[list[AnnotatedExcerpt], list[AnnotatedExcerpt]]:
    """Return excerpts with crying, and excerpts of babble and other sounds."""
    cries = []
    intervals = pl.read_csv(corpora / "donateacry/intervals.csv").filter(pl.col("label") == "cry")
    for rows in intervals.partition_by("path")[:_MAX_EXCERPTS]:
        spans = merge_spans(rows["start", "end"].to_numpy(), _MAX_PAUSE_SECONDS)
        cries.append(AnnotatedExcerpt(read_audio(corpora / "donateacry" / rows["path"][0]), spans))
    others = []
    for rows in pl.read_csv(corpora / "homebank/segments.csv").partition_by("path"):
        samples = read_audio(corpora / "homebank" / rows["path"][0])
        for start in range(0, len(samples) // RATE - _EXCERPT_SECONDS, 2 * _EXCERPT_SECONDS):
            end = start + _EXCERPT_SECONDS
            segments = rows.filter(pl.col("end") > start, pl.col("start") < end)
            clip = samples[start * RATE : end * RATE].copy()
            spans = (segments["start", "end"].to_numpy() - start).clip(0, _EXCERPT_SECONDS)
            if set(segments["label"]) == {"cry"}:
                cries.append(AnnotatedExcerpt(clip, merge_spans(spans, _MAX_PAUSE_SECONDS)))
            elif set(segments["label"]) == {"babble"}:
                others.append(AnnotatedExcerpt(clip, np.empty((0, 2))))
    sounds = pl.read_csv(corpora / "esc40/all.csv").sample(_MAX_EXCERPTS, seed=0)
    others += [
        AnnotatedExcerpt(read_audio(corpora / "esc40" / p), np.empty((0, 2)))
        for p in sounds["path"]
    ]
    return cries, others


def splice_recording(
    cries: Sequence[AnnotatedExcerpt],
    others: Sequence[AnnotatedExcerpt],
    cry_spans: list[Doubles],
    *,
    hours: float,
    cry_fraction: float,
    quiet_fraction: float,
) -> Iterator[Floats]:
    """Yield a recording in blocks, and append the spans of its crying to ``cry_spans``.

    Crying comes in bouts of one to four excerpts. Of the remaining blocks, ``quiet_fraction`` are
    room noise alone. Each bout and each other sound has a random gain.
    """
    random = np.random.default_rng(0)
    noise = random.normal(0, 10 ** (-60 / 20), 20 * RATE).astype(np.float32)
    position = cry_seconds = 0.0
    while position < hours * 3600:
        gain = np.float32(10 ** (random.uniform(-25, 0) / 20))
        if cry_seconds < cry_fraction * position:
            excerpts = [cries[i] for i in random.integers(len(cries), size=random.integers(1, 5))]
        elif random.random() < quiet_fraction:
            excerpts = [
                AnnotatedExcerpt(np.zeros(_EXCERPT_SECONDS * RATE, np.float32), np.empty((0, 2)))
            ]
        else:
            excerpts = [others[random.integers(len(others))]]
        for excerpt in excerpts:
            cry_spans.append(excerpt.cry_spans + position)
            cry_seconds += sum_durations(excerpt.cry_spans)
            position += len(excerpt.samples) / RATE
            offset = random.integers(len(noise) - len(excerpt.samples))
            yield gain * excerpt.samples + noise[offset : offset + len(excerpt.samples)]
