"""Splices held-out recordings into one long recording with known cries.

It mixes waveforms and shares no code with the training scenes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cryctl.plugin.contracts import Doubles, Floats
from recipes.cry_detector.dataset import SAMPLE_RATE
from recipes.cry_detector.remixes import Sound
from recipes.cry_detector.signals import (
    count_samples,
    draw_item,
    generate_coloured_noise,
    normalise_rms,
    to_amplitude,
)

_CRY_LEVELS_DB = (-20, -35, -50)


class Splice(NamedTuple):
    samples: Floats
    cries: Doubles
    """The start and end of each cry in seconds."""


def splice_sounds(cries: Sequence[Sound], others: Sequence[Floats], seed: int = 0) -> Splice:
    """Concatenate ``cries`` and ``others`` in a random order, with pauses, over faint noise.

    Each cry is played twice, at different levels: alone, and 5 to 15 dB above one of ``others``.
    """
    rng = np.random.default_rng(seed)
    pieces = [(normalise_rms(other), np.empty((0, 2)), rng.uniform(-45, -18)) for other in others]
    for index, cry in enumerate(cries):
        samples, levels_db = normalise_rms(cry.samples), np.roll(_CRY_LEVELS_DB, index)
        background = normalise_rms(np.resize(draw_item(rng, others), len(samples)))
        mixture = samples + background * to_amplitude(-rng.uniform(5, 15))
        pieces += [
            (samples, cry.spans["cry"], levels_db[0]),
            (mixture, cry.spans["cry"], levels_db[1]),
        ]

    parts, spans, offset = [], [], 0
    for index in rng.permutation(len(pieces)).tolist():
        samples, piece_spans, level_db = pieces[index]
        # A cry's pause exceeds the scoring tolerance, so that an adjacent false alarm counts.
        pause = count_samples(rng.uniform(1.2, 2.5) if len(piece_spans) else rng.uniform(0.2, 0.8))
        part = np.pad(samples * to_amplitude(level_db), pause)
        part += generate_coloured_noise(rng, len(part)) * to_amplitude(
            level_db - rng.uniform(25, 50)
        )
        parts.append(np.clip(part, -1, 1))
        spans.append(piece_spans + (offset + pause) / SAMPLE_RATE)
        offset += len(part)
    return Splice(np.concatenate(parts), np.concatenate(spans))
