"""Fits learners to one training set. Nothing here reads a label outside that set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from cryctl.calibration import maximise_uar
from cryctl.plugin.contracts import Doubles, Features, Indices, Run, Split, TrainingSet
from cryctl.training.dataset import Dataset, expand_rows, prepare_features
from cryctl.training.fitted import (
    FittedLearner,
    append_member_streams,
    average_copies,
    get_model_streams,
)
from cryctl.training.learner import Learner
from cryctl.training.normalisation import Scaling
from cryctl.training.selection import Selection, compute_mean_ranks
from cryctl.training.splits import make_inner_splits


class Trainer:
    """Fits learners to the labelled ``clips`` of a prepared ``dataset``.

    The learners of one trainer share their scaling, feature ranks and fitted members. A fitted
    learner has one class for each entry of ``class_indices``, the classes present in ``clips``.
    """

    def __init__(self, dataset: Dataset, clips: Indices, seed: int):
        self._dataset, self._clips, self._seed = dataset, clips, seed
        self.class_indices, self.labels = np.unique(dataset.labels[clips], return_inverse=True)
        self._speakers = np.unique(dataset.speakers[clips], return_inverse=True)[1]
        self._normalised: dict[object, tuple[Scaling | None, Features]] = {}
        self._ranks: dict[object, Doubles] = {}
        self._members: list[tuple[FittedLearner, Doubles]] = []

    @cached_property
    def splits(self) -> list[Split]:
        """The inner splits, as indices into ``clips``."""
        recordings = self._dataset.recordings[self._clips]
        return make_inner_splits(self.labels, self._speakers, recordings, self._seed)

    def fit(self, learner: Learner, run: Run, held_out: Doubles | None = None) -> FittedLearner:
        """Fit ``learner``. Calibration reuses ``held_out``, from ``predict_held_out``, if given."""
        if not learner.calibrate:
            return self._fit_uncalibrated(learner, run)
        if held_out is None:
            inner_run, run = split_progress(run, [len(self.splits), 1])
            [held_out] = self.predict_held_out([learner], inner_run)
        calibration = maximise_uar(held_out, self.labels)
        return replace(self._fit_uncalibrated(learner, run), calibration=calibration)

    def predict_held_out(self, learners: Sequence[Learner], run: Run) -> list[Doubles]:
        """Return each learner's uncalibrated ``(clips, classes)`` from inner cross-validation."""
        copy_counts = [learner.averaged_copies for learner in learners]
        outputs = self._predict_held_out_rows(learners, copy_counts, run)
        return [average_copies(rows, len(self._clips)) for rows in outputs]

    def _predict_held_out_rows(
        self, learners: Sequence[Learner], copy_counts: Sequence[int], run: Run
    ) -> list[Doubles]:
        """The only clip of a class is never held out, and keeps uniform probabilities."""
        clip_count, class_count = len(self._clips), len(self.class_indices)
        outputs = [
            np.full(((1 + copy_count) * clip_count, class_count), 1 / class_count)
            for copy_count in copy_counts
        ]
        runs = iter(split_progress(run, [1] * len(self.splits) * len(learners)))
        for train, test in self.splits:
            trainer = Trainer(self._dataset, self._clips[train], self._seed)
            for learner, copy_count, output in zip(learners, copy_counts, outputs, strict=True):
                fitted = trainer._fit_uncalibrated(learner, next(runs))
                output[expand_rows(test, clip_count, copy_count)] = fitted.predict_rows(
                    partial(
                        self._dataset.get_inputs, clips=self._clips[test], copy_count=copy_count
                    )
                )
        return outputs

    def _fit_uncalibrated(self, learner: Learner, run: Run) -> FittedLearner:
        member_weights = [1 + len(self.splits)] * len(learner.members)
        *member_runs, run = split_progress(run, [*member_weights, 1])
        members = list(map(self._fit_member, learner.members, member_runs, strict=True))
        scaling, features = self._normalise_inputs(learner)
        selection, splits = self._select_features(learner, features)
        if selection:
            features = selection.transform(features)
        class_count, clip_count = len(self.class_indices), len(self._clips)
        streams = get_model_streams(learner, selection, class_count)
        features = append_member_streams(features, streams, [output for _, output in members])
        if not learner.has_shared_inputs:
            features = prepare_features(learner, features, run)
        # A copy has the label and speaker of its clip, and is on the same side of every split.
        training = TrainingSet(
            features,
            np.tile(self.labels, 1 + learner.augment),
            class_count,
            np.tile(self._speakers, 1 + learner.augment),
            [
                (
                    expand_rows(train, clip_count, learner.augment),
                    expand_rows(test, clip_count, learner.augment),
                )
                for train, test in splits
            ],
        )
        with learner.classifier.entry.wrap_plugin_errors():
            model = learner.classifier.plugin.fit(training, run)
        fitted_members = tuple(fitted for fitted, _ in members)
        return FittedLearner(learner, class_count, model, scaling, selection, fitted_members)

    def _fit_member(self, member: Learner, run: Run) -> tuple[FittedLearner, Doubles]:
        """Return the fitted member, and its held-out probabilities for every training row."""
        for fitted, held_out in self._members:
            if fitted.learner == member:
                return fitted, held_out
        inner_run, run = split_progress(run, [len(self.splits), 1])
        [held_out] = self._predict_held_out_rows([member], [member.augment], inner_run)
        self._members.append((self._fit_uncalibrated(member, run), held_out))
        return self._members[-1]

    def _normalise_inputs(self, learner: Learner) -> tuple[Scaling | None, Features]:
        if learner.normalise != "global":
            return None, self._dataset.get_inputs(learner, self._clips, learner.augment)
        key = _get_feature_key(learner)
        if key not in self._normalised:
            features = self._dataset.get_inputs(learner, self._clips, learner.augment)
            scaling = Scaling.fit(features)
            self._normalised[key] = scaling, scaling.transform(features, learner.max_z_score)
        return self._normalised[key]

    def _select_features(
        self, learner: Learner, features: Features
    ) -> tuple[Selection | None, Sequence[Split]]:
        """Return the selection, and the inner splits whose held-out labels it did not read.

        The classifier receives one feature matrix, so the selection cannot be repeated inside each
        split. It is learnt on the training side of one split, which is then the only valid one.
        """
        if not learner.select:
            return None, self.splits
        column_count = sum(len(stream.columns) for stream in learner.streams if not stream.hop)
        if learner.select >= column_count:
            ranks, splits = np.zeros(column_count), self.splits
        else:
            clips, splits = np.arange(len(self._clips)), []
            if self.splits and not learner.as_published:
                splits = [max(self.splits, key=lambda split: len(set(self.labels[split[1]])))]
                clips = splits[0][0]
            key = _get_feature_key(learner)
            if key not in self._ranks:
                self._ranks[key] = compute_mean_ranks(
                    features.matrix()[clips], self.labels[clips], self._speakers[clips]
                )
            ranks = self._ranks[key]
        return Selection.from_ranks(learner.streams, ranks, learner.select), splits


def split_progress(run: Run, weights: Sequence[float]) -> list[Run]:
    """Return one run per consecutive step, each reporting its share of the progress of ``run``."""

    def make_step(start: float, weight: float) -> Run:
        def report_progress(done: float, note: str) -> None:
            run.progress((start + done * weight) / total, note)

        return replace(run, progress=report_progress)

    total = sum(weights)
    return list(map(make_step, accumulate(weights, initial=0), weights, strict=False))


def _get_feature_key(learner: Learner) -> object:
    stream_names = tuple(stream.name for stream in learner.streams)
    return stream_names, learner.normalise, learner.as_published, learner.augment
