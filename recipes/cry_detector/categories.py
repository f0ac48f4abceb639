"""The kinds of sound that the detectors train on."""

from collections.abc import Callable
from functools import partial

from numpy.random import Generator

from cryctl.plugin.contracts import Floats
from recipes.cry_detector import synthesis
from recipes.cry_detector.bank import Category, FrameLabel
from recipes.cry_detector.remixes import (
    Sound,
    perturb_excerpt,
    remix_laughter,
    resequence_calls,
    reverse_excerpt,
)

_CRIES = "phone_cry clean_cry online_cry"


def _create_category(
    name: str,
    share: float,
    sources: str = "",
    transform: Callable[..., Sound] = perturb_excerpt,
    label: FrameLabel = FrameLabel.OTHER,
    background_share: float = 0,
    is_ambiguous: bool = False,
    **ranges: object,
) -> Category:
    """Create a category from the space-separated ``sources``, by default those called ``name``."""
    source_names = tuple((sources or name).split())
    return Category(
        name,
        share,
        source_names,
        partial(transform, **ranges),
        label,
        background_share,
        is_ambiguous,
    )


def _create_synthetic(
    name: str, share: float, synthesise: Callable[[Generator], Floats]
) -> Category:
    return Category(name, share, (), lambda rng, source: Sound(synthesise(rng)))


_create_cries = partial(_create_category, label=FrameLabel.CRY)

CRIES = (
    _create_cries("phone_cry", 17),
    _create_cries("clean_cry", 8),
    _create_cries("online_cry", 5),
)

REAL_SOUNDS = (
    _create_category(
        "speech", 1.5, "acted_speech read_speech", background_share=1, speed=(0.9, 1.2)
    ),
    _create_category("raised_speech", 3, "acted_speech", speed=(1.15, 1.8), stretch=(1.1, 3)),
    _create_category(
        "child_speech", 2.5, background_share=0.5, speed=(0.9, 1.2), stretch=(0.8, 1.6)
    ),
    _create_category("cat", 6, speed=(0.65, 1.4), stretch=(0.6, 1.7), formants=(0.8, 1.25)),
    _create_category(
        "resequenced_cat",
        5,
        "cat",
        resequence_calls,
        speed=(0.6, 1.4),
        stretch=(0.6, 1.8),
        formants=(0.8, 1.3),
        pause_s=(0.15, 1.5),
        bend=0.09,
    ),
    _create_category("laughter", 1.5),
    _create_category(
        "raised_laughter", 4, "laughter", speed=(1.15, 2), stretch=(1, 2.2), formants=(0.75, 1.1)
    ),
    _create_category("animal", 8, speed=(0.65, 1.7), stretch=(0.6, 2), formants=(0.8, 1.25)),
    _create_category("human", 2.5, speed=(0.8, 1.7), stretch=(0.8, 2)),
    _create_category("tonal", 4, background_share=0.5, speed=(0.6, 1.7), stretch=(0.6, 1.8)),
    _create_category("noise", 2.5, background_share=4, speed=(0.7, 1.5)),
    _create_category("music", 2, background_share=1, speed=(0.8, 2), stretch=(0.8, 2)),
    _create_category("sample", 1, background_share=0.5, speed=(0.6, 2.5), stretch=(0.8, 2)),
)

REMIXES = (
    _create_category("reversed_cry", 2, _CRIES, reverse_excerpt, is_ambiguous=True),
    _create_category("infant_laughter", 2, _CRIES, remix_laughter, speed=(0.85, 1.3)),
)

SIMULATED_BABBLE = (
    _create_category(
        "raised_child", 3, "child_speech", speed=(1.15, 1.7), stretch=(1.1, 3), formants=(0.8, 1.1)
    ),
    _create_category(
        "child_syllables",
        3,
        "child_speech",
        resequence_calls,
        speed=(1.1, 1.7),
        stretch=(1.2, 3.5),
        formants=(0.8, 1.1),
        pause_s=(0.2, 2),
        max_call_s=(0.25, 1.5),
        bend=0.12,
    ),
    _create_category(
        "softened_cry",
        3,
        _CRIES,
        resequence_calls,
        is_ambiguous=True,
        speed=(0.68, 0.95),
        stretch=(0.7, 1.2),
        formants=(0.85, 1.2),
        pause_s=(0.3, 2),
        max_call_s=(0.2, 0.9),
        cutoff_hz=(500, 1500),
        bend=0.1,
    ),
)

SYNTHETIC_SOUNDS = (
    _create_synthetic("synthetic_meows", 3, synthesis.synthesise_meows),
    _create_synthetic("synthetic_bleats", 2, synthesis.synthesise_bleats),
    _create_synthetic("synthetic_calls", 4, synthesis.synthesise_calls),
    _create_synthetic("synthetic_creaks", 3, synthesis.synthesise_creaks),
    _create_synthetic("synthetic_siren", 1.5, synthesis.synthesise_siren),
)

UPLOADS = _create_category("phone_other", 6, is_ambiguous=True)
"""Donate-a-cry's rejected uploads. Some hold crying, so the initial detector screens them."""

HOMEBANK = tuple(
    _create_category(
        f"home_{label.name.lower()}",
        4,
        "homebank",
        label=label,
        anchor=label.name.lower(),
        speed=(0.86, 1.16),
        stretch=(0.85, 1.2),
        formants=(0.9, 1.1),
        seconds=20,
    )
    for label in (FrameLabel.CRY, FrameLabel.BABBLE)
)
