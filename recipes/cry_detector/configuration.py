"""The training stages and the release settings of the two detectors."""

from dataclasses import dataclass, replace

from cryctl.classifiers.cnn.architecture import Architecture, ReceptiveField
from cryctl.model.hysteresis_config import HysteresisConfig
from recipes.cry_detector import categories
from recipes.cry_detector.training import Round, Stage


@dataclass(frozen=True)
class DetectorConfig:
    """A detector's last stage, and the settings that its model file stores."""

    stage: Stage
    logit_offset: float
    """Added to the logit of ``cry``, so that the chosen operating point is a threshold of 0.5."""
    hysteresis: HysteresisConfig
    licence: str


CLIPS_PER_SHARE = 160

_SHARED_CATEGORIES = (
    *categories.CRIES,
    *categories.REAL_SOUNDS,
    *categories.REMIXES,
    categories.UPLOADS,
)

BASE_STAGE = Stage(
    "validation",
    Architecture(),
    ("cry", "other"),
    (*_SHARED_CATEGORIES, *categories.SIMULATED_BABBLE),
    (Round(1500, 0.003), Round(3000, 0.0025), Round(3500, 0.002)),
)

_FINAL_SHARES = {"animal": 14, "tonal": 8, "cat": 7}
"""The base stage's false alarms are of these categories. A new share also renders new clips."""

CRY = DetectorConfig(
    replace(
        BASE_STAGE,
        name="cry",
        categories=(
            *(replace(c, share=_FINAL_SHARES.get(c.name, c.share)) for c in BASE_STAGE.categories),
            *categories.SYNTHETIC_SOUNDS,
        ),
        rounds=(Round(2000, 0.002), Round(2500, 0.0015)),
        base_fraction=0.15,
    ),
    logit_offset=-1.7,
    hysteresis=HysteresisConfig(threshold=0.5, release=0.05, min_length=0.2, merge_gap=0.4),
    licence="CC BY-SA 4.0",
)

VALIDATION = replace(CRY, stage=BASE_STAGE, logit_offset=-1.5)

HOMEBANK = DetectorConfig(
    Stage(
        "homebank",
        # Longer context, since a bout separates crying from babble and latency does not matter.
        Architecture(context_field=ReceptiveField(71, 24)),
        ("cry", "babble", "other"),
        (*_SHARED_CATEGORIES, *categories.HOMEBANK),
        (Round(800, 0.0015),),
    ),
    logit_offset=-1.0,
    hysteresis=CRY.hysteresis,
    licence="CC BY-NC-SA 3.0",
)
