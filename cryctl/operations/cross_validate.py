"""The training operation of ``evaluate``: resolves the learners, plans the folds and runs them."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from cryctl.evaluation.cross_validation import CrossValidator
from cryctl.evaluation.folds import (
    FoldPlan,
    check_training_classes,
    plan_folds,
    resolve_scheme,
    warn_about_untrained_classes,
)
from cryctl.evaluation.leakage import check_no_shared_audio
from cryctl.evaluation.near_duplicates import exclude_near_duplicates
from cryctl.evaluation.results import Result
from cryctl.features.catalogue import StreamCatalogue
from cryctl.features.source import Source
from cryctl.model.trained import DEFAULT_MODEL_PATH, TrainedModel
from cryctl.plugin.configuration import Configuration
from cryctl.training.learner import LearnerRequest
from cryctl.training.loading import check_trainable, load_dataset
from cryctl.training.partitions import exclude_test_partition
from cryctl.training.resolution import LearnerResolver, expand_grid
from cryctl.training.sources import SourceGroup
from cryctl.training.tuning import Candidate, format_values
from cryctl.workers import Workers

_log = logging.getLogger(__name__)


def cross_validate(
    group: SourceGroup,
    plugins: Sequence[Any],
    request: LearnerRequest,
    variants: Mapping[str, Sequence[str]],
    configuration: Configuration,
    workers: Workers,
    *,
    cv: str | int,
    seed: int,
    allow_seen: bool,
) -> tuple[list[Result], str]:
    """Return the unscored results of each plugin with each of ``variants``, and the protocol."""

    def plan_checked_folds(identity: pl.DataFrame) -> FoldPlan:
        check_no_shared_audio(identity.drop_nulls("label"), group.name)
        return plan_folds(identity, scheme, group.name, seed=seed, allow_seen=allow_seen)

    group.check_consistent()
    resolver = LearnerResolver(StreamCatalogue(group.first, configuration), configuration)
    searches = _resolve_searches(resolver, plugins, request, variants)
    learners = [candidate.learner for search in searches.values() for candidate in search]
    extraction = resolver.build_extraction(learners)

    identity = group.identify_clips()
    scheme = resolve_scheme(cv, identity)
    if scheme != "partition":
        identity = exclude_test_partition(identity, group.name)
    # Fail before extraction, and check again once copies and unreadable files are known.
    check_trainable(identity, learners, group.name)
    warn_about_untrained_classes(identity, plan_checked_folds(identity))
    identity, dataset = load_dataset(group, identity, extraction, learners, workers, seed)
    plan = _remove_near_duplicates(plan_checked_folds(identity), identity, group.name)

    clips = group.clips[identity["row"]]
    validator = CrossValidator(clips, identity, dataset, extraction, plan, workers, seed)
    results = [
        result
        for name, candidates in searches.items()
        for result in validator.evaluate_candidates(name, candidates)
    ]
    return results, plan.protocol


def inherit_recipe(
    model: TrainedModel,
    request: LearnerRequest,
    overridden_parameters: Collection[str],
    configuration: Configuration,
) -> LearnerRequest:
    """Return the model's request, with the options that ``request`` gives in place of its own.

    A tuned model is tuned again in each fold, since its values were chosen on all the speakers.
    """
    stored = model.provenance.request
    classifiers = [each.classifier.to_record() for each in model.fitted.learner.iter_learners()]
    for record in classifiers + model.extraction.to_record()["extractors"]:
        configuration.set_stored_settings(record["name"], record["settings"])
    tune = {key: values for key, values in stored.tune.items() if key not in overridden_parameters}
    return LearnerRequest(
        stored.plugin.partition(":")[0] if request.features else stored.plugin,
        request.features or stored.features,
        request.normalise or stored.normalise,
        stored.select if request.select is None else request.select,
        request.calibrate or stored.calibrate,
        stored.augment if request.augment is None else request.augment,
        request.average or stored.average,
        {**tune, **request.tune},
        as_published=request.as_published or stored.as_published,
    )


def log_recipe(request: LearnerRequest, source: Source) -> None:
    """Log an inherited recipe as command-line options."""
    options = {
        "features": ",".join(request.features),
        "target": request.target,
        "normalise": request.normalise,
        "select": request.select,
        "augment": request.augment,
        "window": source.window,
        "background": source.background,
        "channel": source.channel,
    }
    words = [request.plugin, *(f"--{name} {value}" for name, value in options.items() if value)]
    words += (f"--tune {name}={','.join(values)}" for name, values in request.tune.items())
    words += ["--calibrate"] * request.calibrate + ["--average"] * request.average
    _log.info("Cross-validating the recipe of %s: %s.", DEFAULT_MODEL_PATH, " ".join(words))


def _resolve_searches(
    resolver: LearnerResolver,
    plugins: Sequence[Any],
    request: LearnerRequest,
    variants: Mapping[str, Sequence[str]],
) -> dict[str, tuple[Candidate, ...]]:
    """Return the tuning candidates behind each result, by the result's name."""
    searches = {}
    for plugin in plugins:
        name = plugin.strip() if isinstance(plugin, str) else resolver.add_classifier(plugin)
        for values in expand_grid(variants):
            candidates = resolver.resolve_candidates(replace(request, plugin=name), values)
            applied = {key: text for key, text in candidates[0].values.items() if key in values}
            searches[f"{name} {format_values(applied)}".strip()] = tuple(
                replace(c, values={k: text for k, text in c.values.items() if k not in values})
                for c in candidates
            )
    resolver.check_all_used()
    return searches


def _remove_near_duplicates(plan: FoldPlan, identity: pl.DataFrame, source: str) -> FoldPlan:
    fingerprints = identity.select(
        pl.when(pl.col("label").is_not_null()).then("acoustic_fingerprint")
    ).to_series()
    if not fingerprints.count():
        return plan
    folds = exclude_near_duplicates(plan.folds, fingerprints)
    if any(fold.near_duplicates for fold in folds):
        check_training_classes(identity, folds, source, " and the near-duplicates of its clips")
    return replace(plan, folds=folds)
