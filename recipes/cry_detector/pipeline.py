"""Chains the training stages, and caches each result in the dataset's directory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jax
import numpy as np

import cryctl
from cryctl.classifiers.cnn.model import CnnModel
from cryctl.classifiers.cnn.network import Weights
from recipes.cry_detector.bank import load_bank
from recipes.cry_detector.categories import UPLOADS
from recipes.cry_detector.configuration import BASE_STAGE, CLIPS_PER_SHARE
from recipes.cry_detector.dataset import PreparedDataset, Recording
from recipes.cry_detector.effects import compute_levels
from recipes.cry_detector.training import Stage, train_stage
from recipes.cry_detector.warm_start import convert_released_weights

_MAX_UPLOAD_SCORE = 0.3


@dataclass(frozen=True)
class Pipeline:
    """Trains from ``initial_model_path``, the detector of cryctl 0.1.0."""

    dataset: PreparedDataset
    initial_model_path: Path

    def train_base(self) -> Weights:
        """Return the weights from which both detectors start. They never saw ``validation``."""
        return self._train_cached(
            BASE_STAGE.name,
            BASE_STAGE,
            lambda: convert_released_weights(self.initial_model_path),
            lambda recording: recording.partition == "validation",
        )

    def fine_tune(self, stage: Stage, held_out_infant: str | None = None) -> Weights:
        """Continue on all recordings, or else without one infant and ``validation``."""

        def is_held_out(recording: Recording) -> bool:
            is_validation = recording.partition == "validation"
            return bool(held_out_infant) and (is_validation or recording.group == held_out_infant)

        name = f"{stage.name}-{held_out_infant}" if held_out_infant else stage.name
        weights = self._train_cached(name, stage, self.train_base, is_held_out)
        if fraction := stage.base_fraction:
            del weights["auxiliary"]  # its categories differ between the stages
            base_weights = {layer: self.train_base()[layer] for layer in weights}
            weights = jax.tree.map(lambda a, b: a + fraction * (b - a), weights, base_weights)
        return weights

    def _train_cached(
        self,
        name: str,
        stage: Stage,
        get_initial_weights: Callable[[], Weights],
        is_held_out: Callable[[Recording], bool],
    ) -> Weights:
        path = self.dataset.directory / f"weights-{name}.npz"
        if not path.exists():
            recordings = self.dataset.list_recordings()
            excluded = [index for index, one in enumerate(recordings) if is_held_out(one)]
            bank = load_bank(self.dataset, stage.categories, CLIPS_PER_SHARE)
            excluded += self._uploads_with_crying
            _save_weights(path, train_stage(stage, bank, get_initial_weights(), excluded))
        return _load_weights(path)

    @cached_property
    def _uploads_with_crying(self) -> list[int]:
        model = cryctl.load(self.initial_model_path).fitted.model
        assert isinstance(model, CnnModel)
        return [
            index
            for index, recording in enumerate(self.dataset.list_recordings())
            if recording.category == UPLOADS.name
            and model.score_clip(compute_levels(self.dataset.read_samples(recording)))[:, 0].max()
            > _MAX_UPLOAD_SCORE
        ]


def _save_weights(path: Path, weights: Weights) -> None:
    arrays = {
        f"{name}.{i}": array for name, pair in weights.items() for i, array in enumerate(pair)
    }
    np.savez(path, allow_pickle=False, **arrays)


def _load_weights(path: Path) -> Weights:
    with np.load(path) as arrays:
        names = dict.fromkeys(key.partition(".")[0] for key in arrays)
        return {name: (arrays[f"{name}.0"], arrays[f"{name}.1"]) for name in names}
