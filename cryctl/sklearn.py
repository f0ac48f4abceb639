"""scikit-learn estimators whose ``X`` is a sequence of sample arrays, one per clip.

Clips may differ in length. A two-dimensional ``X`` has one clip per row.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from cryctl.features.extraction import Extraction
from cryctl.operations.extract import extract
from cryctl.operations.fit import fit_model
from cryctl.operations.predict import predict
from cryctl.plugin.configuration import Configuration
from cryctl.plugin.contracts import RATE, Doubles, Floats
from cryctl.training.learner import Normalise

__all__ = ["AudioClassifier", "AudioFeatures"]


class _AudioEstimator(BaseEstimator):  # type: ignore[misc]
    takes_audio = True
    plugin: str
    settings: Mapping[str, Any] | None

    def _qualify_settings(self) -> dict[str, Any]:
        name = self.plugin.partition(":")[0]
        items = (self.settings or {}).items()
        return {key if "." in key else f"{name}.{key}": value for key, value in items}


class AudioClassifier(ClassifierMixin, _AudioEstimator):  # type: ignore[misc]
    """Any cryctl classifier, with its feature extraction, as a scikit-learn classifier.

    After ``fit``, ``classes_`` has the labels and ``model_`` the ``TrainedModel``, which can be
    saved.

    Args:
        plugin: The classifier, as in ``--plugin``: ``"stbf"`` or ``"svm:cry"``.
        settings: Plugin settings, as ``{"svm.cost": 1}`` or, for the classifier, ``{"cost": 1}``.
        rate: The sample rate of the clips, in Hz.
        preset: A named set of settings, such as ``"paper"``.
        normalise: ``"global"`` or ``"none"``; by default the classifier's own choice.
        select: The number of features to keep, by F-ratio.
        calibrate: Whether to weight the classes for UAR, by inner cross-validation.
        augment: The number of perturbed copies of each training clip.
        random_state: The seed.
        n_jobs: The maximum number of threads; by default all cores.
    """

    def __init__(
        self,
        plugin: str = "svm",
        *,
        settings: Mapping[str, Any] | None = None,
        rate: int = RATE,
        preset: str | None = None,
        normalise: Normalise | None = None,
        select: int | None = None,
        calibrate: bool = False,
        augment: int = 0,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.plugin = plugin
        self.settings = settings
        self.rate = rate
        self.preset = preset
        self.normalise = normalise
        self.select = select
        self.calibrate = calibrate
        self.augment = augment
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on the clips ``X``. ``groups`` names their speakers, for the inner splits."""
        clips, y = _list_clips(X), column_or_1d(y, warn=True)
        check_consistent_length(clips, y, groups)
        check_classification_targets(y)
        classes, indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has {len(classes)} class; expected at least 2.")
        self.model_ = fit_model(
            clips,
            classes.astype(str)[indices].tolist(),
            None if groups is None else column_or_1d(groups).astype(str).tolist(),
            plugin=self.plugin,
            settings=self._qualify_settings(),
            rate=self.rate,
            preset=self.preset,
            normalise=self.normalise,
            select=self.select,
            calibrate=self.calibrate,
            augment=self.augment,
            seed=self.random_state or 0,
            jobs=_resolve_jobs(self.n_jobs),
        )
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Doubles:
        """Return ``(clips, classes)``, in the order of ``classes_``."""
        check_is_fitted(self)
        jobs = _resolve_jobs(self.n_jobs)
        table = predict(_list_clips(X), model=self.model_, rate=self.rate, jobs=jobs)
        return np.column_stack([table[f"p_{name}"] for name in self.classes_.astype(str)])

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each clip."""
        indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[indices])


class AudioFeatures(TransformerMixin, _AudioEstimator):  # type: ignore[misc]
    """An extractor's vector streams as a stateless transformer: by default ComParE 2016.

    Args:
        plugin: The extractor, such as ``"compare"`` or ``"cry"``.
        settings: Its settings, as ``{"cry.floor_hz": 75}`` or ``{"floor_hz": 75}``.
        rate: The sample rate of the clips, in Hz.
        n_jobs: The maximum number of threads; by default all cores.
    """

    def __init__(
        self,
        plugin: str = "compare",
        *,
        settings: Mapping[str, Any] | None = None,
        rate: int = RATE,
        n_jobs: int | None = None,
    ) -> None:
        self.plugin = plugin
        self.settings = settings
        self.rate = rate
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Validate the parameters and ``X``. Nothing is learnt."""
        _list_clips(X)
        self._get_vector_columns()
        return self

    def transform(self, X: Any) -> Floats:
        """Return ``(clips, features)``."""
        names = self._get_vector_columns()
        table = extract(
            _list_clips(X),
            plugin=self.plugin,
            settings=self._qualify_settings(),
            rate=self.rate,
            jobs=_resolve_jobs(self.n_jobs),
        )
        return np.hstack([table[name].to_numpy() for name in names])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the name of each column of ``transform``."""
        return np.array([c for names in self._get_vector_columns().values() for c in names], object)

    def _get_vector_columns(self) -> dict[str, tuple[str, ...]]:
        configuration = Configuration(self._qualify_settings())
        extractor = configuration.build_plugin("extractor", self.plugin)
        configuration.check_all_used()
        streams = Extraction.from_extractors([extractor]).streams
        if not (columns := {stream.name: stream.columns for stream in streams if not stream.hop}):
            raise ValueError(f"plugin '{self.plugin}' has only frames; expected a vector stream.")
        return columns


def _list_clips(X: Any) -> list[NDArray[Any]]:
    is_ragged = isinstance(X, list | tuple) or (
        np.asarray(X).dtype == object and np.asarray(X).ndim == 1
    )
    if not is_ragged:
        return list(check_array(X, allow_nd=True, input_name="X"))
    if len(X) == 0 or any(np.ndim(clip) == 0 for clip in X):
        raise ValueError("X is empty or has scalar items; expected a sequence of sample arrays.")
    return [check_array(clip, ensure_2d=False, input_name="X") for clip in X]


def _resolve_jobs(n_jobs: int | None) -> int | None:
    """scikit-learn's negative values also mean all cores."""
    return n_jobs if n_jobs and n_jobs > 0 else None
