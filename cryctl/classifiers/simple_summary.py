"""Ruvolo's "Simple Summary": an SVM on frame means and standard deviations (2010, section 3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from cryctl.classifiers.class_splits import generate_class_splits
from cryctl.classifiers.logistic import Logistic
from cryctl.classifiers.svm import Svm, SvmModel
from cryctl.classifiers.svm_solvers import create_solver
from cryctl.classifiers.validation import check_array
from cryctl.plugin.contracts import (
    Classifier,
    Doubles,
    Features,
    Floats,
    Model,
    Run,
    State,
    Stream,
    TrainingSet,
    setting,
)

# Margins are of order 1, and highly correlated between the splits.
_RIDGE = 10.0


@dataclass(frozen=True)
class SimpleSummary(Classifier):
    """Summarises each column of the frames over the clip, then classifies the z-scores."""

    changes: bool = setting(
        True, "Add the standard deviation of frame-to-frame differences; the paper does not."
    )
    combination: Literal["multiclass", "logistic"] = setting(
        "multiclass",
        "One multiclass SVM, or an SVM for each split of the classes under a logistic regression.",
    )

    streams = ("timbral",)
    # The summaries are scaled instead of the frames, so that all folds can share them.
    normalised = False
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {"changes": False}}

    def get_preparation_key(self) -> object:
        return self.changes

    def prepare(self, features: Features, run: Run) -> Floats:
        return summarise_frames(features, self.changes)

    def fit(self, training: TrainingSet, run: Run) -> SummaryModel:
        summaries = training.features.prepared
        assert summaries is not None
        mean, deviation = summaries.mean(axis=0, dtype=float), summaries.std(axis=0, dtype=float)
        # A column that varies only by rounding error gets a scale of 0.
        is_variable = deviation > 1e-6 * np.abs(mean) + 1e-20
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=is_variable)
        stream = _create_summary_stream(training.features.streams, self.changes)
        scaled = replace(training, features=_to_features(stream, (summaries - mean) * scale))
        fit = Svm().fit if self.combination == "multiclass" else _fit_binary_svms
        return SummaryModel(self.changes, mean, scale, fit(scaled, run))

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> SummaryModel:
        stream = _create_summary_stream(streams, self.changes)
        shape = (len(stream.columns),)
        mean = check_array(state, "mean", np.float64, shape, limit=1e30)
        scale = check_array(state, "scale", np.float64, shape, limit=1e30)
        linear: SvmModel | Logistic
        if self.combination == "multiclass":
            linear = Svm().restore(state, [stream], class_count)
        else:
            linear = Logistic.restore(state, len(mean), class_count)
        return SummaryModel(self.changes, mean, scale, linear)


@dataclass(frozen=True)
class SummaryModel(Model):
    """The z-scores of the summaries, and the linear model over them."""

    changes: bool
    mean: Doubles
    scale: Doubles
    linear: SvmModel | Logistic

    def probabilities(self, features: Features) -> Doubles:
        summaries = features.prepared
        if summaries is None:
            summaries = summarise_frames(features, self.changes)
        scaled = (summaries - self.mean) * self.scale
        if isinstance(self.linear, Logistic):
            return self.linear.probabilities(scaled)
        stream = _create_summary_stream(features.streams, self.changes)
        return self.linear.probabilities(_to_features(stream, scaled))

    def state(self) -> State:
        return {"mean": self.mean, "scale": self.scale, **self.linear.state()}

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        if isinstance(self.linear, Logistic):
            return ()
        return self.linear.describe([_create_summary_stream(streams, self.changes)], classes)


def summarise_frames(features: Features, changes: bool) -> Floats:
    """Return one row per clip: the mean and SD of each column, and the SD of its differences."""

    def summarise_clip(frames: Floats) -> Doubles:
        parts = [frames.mean(axis=0, dtype=float), frames.std(axis=0, dtype=float)]
        if changes:
            differences = np.diff(frames, axis=0) if len(frames) > 1 else np.zeros_like(frames)
            parts.append(differences.std(axis=0, dtype=float))
        return np.concatenate(parts)

    by_stream = [
        list(map(summarise_clip, features.frames[stream.name])) for stream in features.streams
    ]
    return np.hstack(by_stream, dtype=np.float32)


def _create_summary_stream(streams: Sequence[Stream], changes: bool) -> Stream:
    statistics = ("mean", "std", "change_std") if changes else ("mean", "std")
    names = (
        f"{column}_{statistic}"
        for stream in streams
        for statistic in statistics
        for column in stream.columns
    )
    return Stream("summary", tuple(names))


def _to_features(stream: Stream, values: Doubles) -> Features:
    return Features((stream,), {stream.name: values.astype(np.float32)})


def _fit_binary_svms(training: TrainingSet, run: Run) -> Logistic:
    """Fit the binary SVMs and the regression over them. Both are linear, so return one map."""
    splits, hyperplanes = generate_class_splits(training.class_count, seed=run.seed), []
    for index, split in enumerate(splits):
        run.progress(index / len(splits), "binary SVMs")
        binary = replace(training, labels=split[training.labels].astype(np.intp), class_count=2)
        solver = create_solver(binary, run.seed)
        hyperplanes.append(solver.fit_hyperplanes(solver.costs[len(solver.costs) // 2])[0][0])
    weights = np.column_stack(hyperplanes)
    # The regression's intercept replaces the SVMs' intercepts.
    coefficients = Logistic.fit(
        training.features.matrix() @ weights,
        training.labels,
        training.class_count,
        ridge=_RIDGE,
        weights=training.balanced_weights(),
    ).coefficients
    return Logistic(np.vstack([weights @ coefficients[:-1], coefficients[-1]]))
