"""Wraps trained weights as a model file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cryctl.classifiers.cnn.conversion import convert_weights
from cryctl.classifiers.cnn.network import Weights
from cryctl.extractors.spectrogram import HOP
from cryctl.model.trained import Provenance, TrainedModel
from cryctl.plugin.contracts import RATE
from recipes.cry_detector.configuration import DetectorConfig
from recipes.cry_detector.dataset import Recording


def create_model(
    config: DetectorConfig,
    weights: Weights,
    initial_model: TrainedModel,
    recordings: Sequence[Recording],
) -> TrainedModel:
    """Return the model, which records its training ``recordings`` so that ``eval`` refuses them."""
    stage, (kernel, bias) = config.stage, weights["classes"]
    offsets = np.eye(len(bias), dtype=np.float32)[0] * np.float32(config.logit_offset)
    weights = weights | {"classes": (kernel, bias + offsets)}
    network = convert_weights(stage.architecture, weights, is_gated=True)
    hashes = pl.DataFrame({"recording": [recording.source_hash for recording in recordings]})
    identity = hashes.with_columns(sound=pl.lit(None, pl.String), speaker=pl.lit(None, pl.String))
    clip_counts = {
        label: sum(label in recording.spans for recording in recordings) for label in stage.classes
    }
    clip_counts[stage.classes[-1]] = sum(not recording.spans for recording in recordings)
    return replace(
        initial_model,
        classes=stage.classes,
        fitted=replace(initial_model.fitted, class_count=len(stage.classes), model=network),
        window=network.span * HOP / RATE,
        background=stage.classes[-1],
        seen=initial_model.seen.add_identity(identity),
        provenance=Provenance(
            initial_model.provenance.request,
            windowed=True,
            clips=clip_counts,
            speakers=len({recording.group for recording in recordings}),
        ),
        hysteresis=config.hysteresis,
        default_classes=stage.classes[:1],
        licence=config.licence,
    )
