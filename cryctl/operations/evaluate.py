"""``evaluate``: cross-validates classifiers, or scores a trained model or saved predictions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.errors import UsageError
from cryctl.evaluation.bootstrap import score_results
from cryctl.evaluation.model_scoring import predict_test_clips, read_saved_predictions
from cryctl.evaluation.prediction_tables import has_predictions
from cryctl.evaluation.results import Evaluation
from cryctl.model.trained import (
    DEFAULT_MODEL_PATH,
    ModelInput,
    TrainedModel,
    resolve_model,
    resolve_model_path,
)
from cryctl.operations.arguments import Names, check_seed, deduplicate_names
from cryctl.operations.cross_validate import cross_validate, inherit_recipe, log_recipe
from cryctl.operations.fit import build_request
from cryctl.operations.sources import (
    DataArguments,
    add_target,
    get_target,
    inherit_target,
    open_sources,
)
from cryctl.outputs import check_output
from cryctl.plugin.configuration import Configuration, ConfiguredPlugin
from cryctl.plugin.contracts import Evaluator
from cryctl.report import check_report
from cryctl.tables.table_io import check_table_suffix, write_table
from cryctl.training.learner import LearnerRequest, Normalise
from cryctl.training.resolution import (
    Grid,
    check_disjoint_parameters,
    list_fixed_parameters,
    parse_grid,
)
from cryctl.training.sources import SourceGroup
from cryctl.workers import Workers

DEFAULT_METRICS = ("uar", "accuracy")

_log = logging.getLogger(__name__)


def evaluate(
    data: DataArguments | None = None,
    *,
    plugin: Names | Any = (),
    features: Names = (),
    target: str | None = None,
    metric: Names = (),
    model: ModelInput | None = None,
    cv: str | int = "auto",
    allow_seen_speakers: bool = False,
    normalise: Normalise | None = None,
    select: int | None = None,
    calibrate: bool = False,
    augment: int | None = None,
    average: bool = False,
    tune: Grid | None = None,
    compare: Grid | None = None,
    settings: Mapping[str, Any] | None = None,
    preset: str | None = None,
    predictions: PathInput | None = None,
    report: PathInput | None = None,
    command: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Evaluation:
    """Score classifiers on speakers that they were not trained on.

    Each ``plugin`` is cross-validated on the same folds. A ``model`` is scored as it is, and so
    is a table of predictions.

    Args:
        data: A path or table, or a list of them. By default ``features.parquet``, or else the
            working directory.
        plugin: One or more classifier names or scikit-learn classifiers. By default the recipe
            of ``./model.cry``, or else ``svm``.
        features: Streams, or columns from another tool, in place of the classifier's defaults.
        target: The class column, where it is not ``label``.
        metric: One or more evaluators; the first ranks the classifiers. By default ``uar`` and
            ``accuracy``.
        model: A model file, the name of an installed model, or a trained model, to score.
        cv: ``"auto"``, ``"loso"``, ``"fold"``, ``"files"``, ``"partition"`` or a fold count.
        allow_seen_speakers: Accept test speakers and recordings that were trained on.
        normalise: ``"global"``, ``"personal"`` (per speaker) or ``"none"``.
        select: The number of features to keep, by F-ratio.
        calibrate: Weight the classes to maximise the inner cross-validated UAR.
        augment: The number of perturbed copies to add for each training clip.
        average: With ``augment``, average each prediction over as many perturbed copies.
        tune: The values to search within each fold, as in ``{"svm.cost": [1e-5, 1e-3]}``. A
            parameter is a classifier's setting, ``select``, ``normalise`` or ``augment``.
        compare: Values as for ``tune``, each combination of which gets its own result.
        settings: Plugin settings, as in ``{"svm.cost": 1e-3}``.
        preset: A named set of settings; ``"paper"`` is the published method.
        predictions: The file to write the held-out predictions to.
        report: The HTML report to write.
        command: The command line that the report quotes.
        seed: The random seed.
        jobs: The maximum thread count; by default, all cores.
        scheduler: The address of a Dask scheduler to run on.
        **reading: The options for reading DATA.
    """
    check_seed(seed)
    configuration = Configuration(settings, preset)
    evaluators = _build_evaluators(metric, configuration)
    plugins = _list_plugins(plugin)
    request = build_request(
        settings, preset, features, normalise, select, calibrate, augment, average, tune
    )
    variants = parse_grid(compare, "--compare")
    fixed_parameters = list_fixed_parameters(request, settings)
    check_disjoint_parameters(variants, "--compare", [*fixed_parameters, *request.tune])
    has_training_options = bool(plugins or variants) or cv != "auto" or request != LearnerRequest()
    if model is not None and has_training_options:
        raise UsageError(
            "--model is scored as it was trained, so it cannot be used with --plugin, --features, "
            "--cv, --normalise, --select, --calibrate, --augment, --tune, --compare or --preset."
        )
    if not plugins and (model is not None or DEFAULT_MODEL_PATH.exists()):
        trained = resolve_model(DEFAULT_MODEL_PATH if model is None else model)
    else:
        trained = None
    group, reading = _open_data(data, add_target(reading, target), trained, cv)
    model_path = resolve_model_path(model) if isinstance(model, str | Path) else DEFAULT_MODEL_PATH
    _check_outputs(predictions, report, [*group.list_input_paths(), model_path])

    if model is None and not (plugins or features) and _has_saved_predictions(group):
        if has_training_options:
            raise UsageError(
                f"{group.name} holds predictions, which are scored as they are. To cross-validate "
                "on its audio instead, name a classifier with --plugin."
            )
        configuration.check_all_used()
        results, protocol = read_saved_predictions(group), "saved predictions"
    elif trained and model is not None:
        configuration.check_all_used()
        with Workers(jobs, scheduler) as workers:
            results = predict_test_clips(trained, group, workers, allow_seen=allow_seen_speakers)
        protocol = "a trained model, on clips that it has not seen"
    else:
        if trained:
            overridden = [*fixed_parameters, *variants]
            request = inherit_recipe(trained, request, overridden, configuration)
            log_recipe(replace(request, target=get_target(reading)), group.first)
        elif not plugins:
            _log.info(
                "Cross-validating svm, as there is no --plugin and no %s.", DEFAULT_MODEL_PATH
            )
        with Workers(jobs, scheduler) as workers:
            results, protocol = cross_validate(
                group,
                plugins or [request.plugin],
                request,
                variants,
                configuration,
                workers,
                cv=cv,
                seed=seed,
                allow_seen=allow_seen_speakers,
            )
    if allow_seen_speakers:
        protocol += "; speakers may have been seen in training"
    evaluation = Evaluation(
        score_results([result for result in results if result.clips], evaluators, seed),
        protocol,
        seed,
        command,
        unscored=[result for result in results if not result.clips],
    )
    _write_outputs(evaluation, predictions, report)
    return evaluation


def _build_evaluators(
    metric: Names, configuration: Configuration
) -> list[ConfiguredPlugin[Evaluator]]:
    """Build the evaluators; an optimistic one is always accompanied by ``uar``."""
    names = deduplicate_names(metric) or DEFAULT_METRICS
    if any(configuration.build_plugin("evaluator", name).plugin.optimistic for name in names):
        names = deduplicate_names([*names, "uar"])
    return [configuration.build_plugin("evaluator", name) for name in names]


def _list_plugins(plugin: Names | Any) -> list[Any]:
    # A scikit-learn Pipeline or ensemble supports len and iteration, but is not a Sequence.
    is_list = isinstance(plugin, Sequence) and not isinstance(plugin, str)
    return list(dict.fromkeys(plugin)) if is_list else [] if plugin is None else [plugin]


def _has_saved_predictions(group: SourceGroup) -> bool:
    return all(not source.recipes and has_predictions(source.clips) for source in group.sources)


def _open_data(
    data: DataArguments | None, reading: ReadOptions, model: TrainedModel | None, cv: str | int
) -> tuple[SourceGroup, ReadOptions]:
    """Open DATA with the model's target, channel and windows, unless DATA has its own."""
    infer_partitions = str(cv).strip().lower() == "partition"
    if model is None:
        return open_sources(data, reading, infer_partitions=infer_partitions), reading
    group, reading = inherit_target(model, data, reading, infer_partitions=infer_partitions)
    inherited: ReadOptions = {}
    if model.provenance.channel and group.first.channel is None:
        inherited["channel"] = model.resolve_channel(None)
    if model.provenance.windowed and group.first.window is None:
        inherited |= {"window": model.window, "background": model.background}
    if not inherited or _has_saved_predictions(group):
        return group, reading
    return open_sources(data, reading | inherited, infer_partitions=infer_partitions), reading


def _check_outputs(
    predictions: PathInput | None, report: PathInput | None, inputs: list[Path]
) -> None:
    if predictions is not None:
        check_table_suffix(Path(predictions))
        check_output(Path(predictions), inputs)
    if report is not None:
        check_report(Path(report))
        check_output(Path(report), inputs)


def _write_outputs(
    evaluation: Evaluation, predictions: PathInput | None, report: PathInput | None
) -> None:
    for partition in dict.fromkeys(result.partition for result in evaluation.unscored):
        advice = "" if predictions else " Pass --predictions FILE to save them."
        _log.info(
            "The %s partition has no labels, so it is predicted but not scored.%s",
            partition,
            advice,
        )
    if predictions is not None:
        write_table(evaluation.predictions, Path(predictions))
    if report is not None and not evaluation.results:
        _log.warning("Not writing %s, since no clip was scored.", report)
    elif report is not None:
        from cryctl.report.evaluation import write_evaluation_report

        write_evaluation_report(evaluation, Path(report))
