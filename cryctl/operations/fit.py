"""Fits a classifier and assembles the trained model, for ``train`` and for library callers."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from cryctl.corpus.options import ReadOptions
from cryctl.errors import DataError, UsageError
from cryctl.features.catalogue import StreamCatalogue
from cryctl.features.source import Data, Source, open_source
from cryctl.model.trained import Provenance, TrainedModel
from cryctl.operations.arguments import Names, check_seed, deduplicate_names
from cryctl.plugin.configuration import Configuration, ConfiguredPlugin
from cryctl.plugin.contracts import Classifier, Features, Run
from cryctl.progress import show_progress
from cryctl.training.dataset import UNLABELLED, Dataset
from cryctl.training.hashes import TrainingDataHashes
from cryctl.training.learner import LearnerRequest, Normalise
from cryctl.training.loading import build_dataset, check_trainable, load_dataset
from cryctl.training.partitions import exclude_test_partition
from cryctl.training.resolution import (
    Grid,
    LearnerResolver,
    check_disjoint_parameters,
    list_fixed_parameters,
    parse_grid,
)
from cryctl.training.sources import SourceGroup
from cryctl.training.trainer import Trainer, split_progress
from cryctl.training.tuning import fit_best_candidate, format_values
from cryctl.workers import Workers

_log = logging.getLogger(__name__)


def fit_model(
    data: Data | Features,
    labels: Sequence[str | None],
    groups: Sequence[object] | None = None,
    *,
    plugin: str | ConfiguredPlugin[Classifier] = "svm",
    features: Names = (),
    normalise: Normalise | None = None,
    select: int | None = None,
    calibrate: bool = False,
    augment: int | None = None,
    average: bool = False,
    tune: Grid | None = None,
    settings: Mapping[str, Any] | None = None,
    preset: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **reading: Unpack[ReadOptions],
) -> TrainedModel:
    """Fit a classifier to clips whose labels are given separately. Other options as in ``train``.

    Args:
        data: A list of sample arrays, any other DATA, or the ``Features`` of installed extractors.
        labels: Each clip's class, or ``None`` for an unlabelled clip.
        groups: Each clip's speaker. Inner splits keep a group whole.
        plugin: A classifier's name, or a configured classifier.
    """
    check_seed(seed)
    configuration = Configuration(settings, preset)
    if isinstance(data, Features):
        source = Source(pl.DataFrame({"label": [None] * len(data)}), "The features")
    else:
        source = open_source(data, reading)
    columns = {"label": labels} if groups is None else {"label": labels, "speaker": groups}
    for parameter, (name, values) in zip(("labels", "groups"), columns.items(), strict=False):
        if len(values) != source.clips.height:
            raise DataError(
                f"{parameter} has {len(values)} entries; expected {source.clips.height}, one per "
                "clip."
            )
        texts = pl.Series(name, [None if v is None else str(v) for v in values], pl.String)
        source = replace(source, clips=source.clips.with_columns(texts))
    request = build_request(
        settings, preset, features, normalise, select, calibrate, augment, average, tune
    )
    task = TrainingTask(SourceGroup([source]), plugin, request, configuration, seed)
    with Workers(jobs) as workers:
        return task.fit_features(data, workers) if isinstance(data, Features) else task.fit(workers)


def build_request(
    settings: Mapping[str, Any] | None,
    preset: str | None,
    features: Names,
    normalise: Normalise | None,
    select: int | None,
    calibrate: bool,
    augment: int | None,
    average: bool,
    tune: Grid | None,
) -> LearnerRequest:
    """Return the request of these options, refusing a parameter that is both fixed and tuned."""
    request = LearnerRequest(
        features=deduplicate_names(features),
        normalise=normalise,
        select=select,
        calibrate=calibrate,
        augment=augment,
        average=average,
        tune=parse_grid(tune, "--tune"),
        as_published=preset == "paper",
    )
    check_disjoint_parameters(request.tune, "--tune", list_fixed_parameters(request, settings))
    return request


class TrainingTask:
    """A request resolved against its sources. Construction validates it; ``fit`` does the work."""

    def __init__(
        self,
        group: SourceGroup,
        plugin: str | ConfiguredPlugin[Classifier],
        request: LearnerRequest,
        configuration: Configuration,
        seed: int,
    ):
        group.check_consistent()
        catalogue = StreamCatalogue(group.first, configuration)
        resolver = LearnerResolver(catalogue, configuration)
        name = plugin if isinstance(plugin, str) else resolver.add_classifier(plugin)
        self._group, self._request, self._seed = group, replace(request, plugin=name), seed
        self._candidates = resolver.resolve_candidates(self._request)
        resolver.check_all_used()
        self._learners = [candidate.learner for candidate in self._candidates]
        self._extraction = resolver.build_extraction(self._learners)
        self._identity = exclude_test_partition(group.identify_clips(), group.name)

    def fit(self, workers: Workers) -> TrainedModel:
        """Load or extract the features of the sources, and fit the model."""
        identity, dataset = load_dataset(
            self._group, self._identity, self._extraction, self._learners, workers, self._seed
        )
        labelled = identity.drop_nulls("label")
        durations = labelled["duration"].drop_nulls().to_numpy()
        median_duration = float(np.median(durations)) if durations.any() else None
        return replace(
            self._fit_dataset(dataset, labelled, workers),
            window=self._group.first.window or median_duration,
            seen=TrainingDataHashes.from_identity(labelled),
        )

    def fit_features(self, features: Features, workers: Workers) -> TrainedModel:
        """Fit the model to ``features`` that the caller extracted, one row per clip."""
        if any(learner.augment for learner in self._learners):
            raise UsageError("augment perturbs audio; expected sample arrays, not Features.")
        if missing := [s.name for s in self._extraction.streams if s not in features.streams]:
            raise UsageError(f"data lacks the stream {missing[0]} of {self._request.plugin}.")
        check_trainable(self._identity, self._learners, self._group.name)
        dataset = build_dataset(self._identity, features)
        return self._fit_dataset(dataset, self._identity.drop_nulls("label"), workers)

    def _fit_dataset(
        self, dataset: Dataset, labelled: pl.DataFrame, workers: Workers
    ) -> TrainedModel:
        with show_progress(f"Training {self._request.plugin}") as report:
            prepare_run, run = split_progress(Run(self._seed, workers.jobs, report), [1, 1])
            dataset = dataset.prepare_inputs(self._learners, prepare_run)
            trainer = Trainer(dataset, np.flatnonzero(dataset.labels != UNLABELLED), self._seed)
            fitted, tuning = fit_best_candidate(trainer, self._candidates, run)
        if tuning:
            _log.info(
                "Tuning chose %s, with an inner cross-validated UAR of %.1f %%.",
                format_values(self._candidates[tuning.best_index].values),
                100 * tuning.scores[tuning.best_index],
            )
        source = self._group.first
        return TrainedModel(
            classes=dataset.classes,
            extraction=self._extraction.select_streams(
                stream.name for stream in fitted.learner.get_all_streams()
            ),
            fitted=fitted,
            window=None,
            background=source.background if source.background in dataset.classes else None,
            provenance=Provenance(
                self._request,
                self._seed,
                windowed=source.window is not None,
                clips=dict(labelled["label"].value_counts().sort("label").rows()),
                speakers=labelled["speaker"].drop_nulls().n_unique(),
                channel=source.channel and int(source.channel),
            ),
        )
