"""``adapt``: from reviewed windows to a detector adapted to the study."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from cryctl.adaptation.assembly import AdaptationTask
from cryctl.adaptation.result import Adaptation
from cryctl.adaptation.windows import assign_classes, merge_reviews
from cryctl.audio.formats import AUDIO_SUFFIXES
from cryctl.corpus.options import PathInput
from cryctl.detection.scanning import DEFAULT_DETECTOR, resolve_classes
from cryctl.errors import DataError, UsageError, format_list
from cryctl.features.catalogue import StreamCatalogue
from cryctl.features.extraction import Extraction
from cryctl.features.source import Source
from cryctl.model.trained import ModelInput, TrainedModel, resolve_model, resolve_model_path
from cryctl.operations.arguments import Names, check_seed, deduplicate_names
from cryctl.outputs import check_output
from cryctl.plugin.configuration import Configuration
from cryctl.plugin.registry import get_registry
from cryctl.review import columns
from cryctl.review.labels import get_review_name, normalise_label, read_review_labels
from cryctl.tables.cells import parse_numbers
from cryctl.tables.frames import DataFrameInput
from cryctl.tables.table_io import TABLE_SUFFIXES
from cryctl.training.learner import Learner, LearnerRequest
from cryctl.training.resolution import LearnerResolver
from cryctl.workers import Workers

DEFAULT_PLUGIN = "stbf"
_DEFAULT_PLUGIN_SETTINGS = {"pool": 4096, "rounds": 400}
"""Enough for a few hundred windows, at a quarter of the cost."""

type _Review = tuple[Path | DataFrameInput, pl.DataFrame]

_log = logging.getLogger(__name__)


def adapt_detector(
    reviews: PathInput | DataFrameInput | Sequence[PathInput | DataFrameInput],
    *,
    model: ModelInput | None = None,
    output: PathInput | None = None,
    target: str | None = None,
    plugin: str = DEFAULT_PLUGIN,
    features: Names = (),
    settings: Mapping[str, Any] | None = None,
    channel: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Adaptation:
    """Train a second-stage classifier for a detector on reviewed windows, and cross-validate it.

    Where the second stage does not help, the returned model keeps the base detector's decisions.

    Args:
        reviews: One or more reviews, or tables with ``path``, ``start``, ``end`` and ``label``.
        model: The base detector: a name, a file or a model. By default, the one that drew the last
            review, or else the built-in detector. Of an adapted model, the base is used.
        output: The model file to write.
        target: The class to adapt. By default, the review's class, or else the detector's.
        plugin: The second stage's classifier.
        features: The streams to use instead of the classifier's defaults.
        settings: Plugin settings, as in ``{"stbf.rounds": 1000}``.
        channel: The 1-based audio channel. By default, the review's, or else the detector's.
        seed: The random seed.
        jobs: The maximum thread count; by default, all cores.
    """
    check_seed(seed)
    items = reviews if isinstance(reviews, Sequence) and not isinstance(reviews, str) else [reviews]
    sources = [Path(item) if isinstance(item, str | PathLike) else item for item in items]
    if not sources:
        raise UsageError("reviews is empty; expected at least one review.")
    tables = [(source, read_review_labels(source)) for source in sources]
    name = " + ".join(map(get_review_name, sources))
    model = _find_review_detector(tables) if model is None else model
    base, base_name = _load_base(model)
    target = _resolve_target(base, target, tables)
    learner, extraction = _resolve_second_stage(base, plugin, features, settings)
    channel = base.resolve_channel(_find_review_channel(tables) if channel is None else channel)
    windows = assign_classes(merge_reviews([table for _, table in tables], name), target, name)
    if output is not None:
        if Path(output).suffix.lower() in (*AUDIO_SUFFIXES, *TABLE_SUFFIXES, ".onnx"):
            raise UsageError(f"{output}: adapt writes a model; expected a name such as model.cry.")
        inputs = [source for source in sources if isinstance(source, Path)]
        inputs += [] if isinstance(model, TrainedModel) else [resolve_model_path(model)]
        check_output(Path(output), [*inputs, *map(Path, windows["path"].unique())])
    task = AdaptationTask(base, base_name, target, learner, extraction, channel, seed)
    with Workers(jobs) as workers:
        adaptation = task.fit_windows(windows, workers)
    if output is not None:
        adaptation.model.save(output)
    return adaptation


def _list_values(table: pl.DataFrame, column: str) -> list[str]:
    return table[column].cast(pl.String).drop_nulls().to_list() if column in table else []


def _find_review_detector(reviews: Sequence[_Review]) -> str | Path:
    for source, table in reversed(reviews):
        for name in _list_values(table, columns.DETECTOR)[:1]:
            if get_registry().find_model_path(name):
                return name
            directory = source.parent if isinstance(source, Path) else Path()
            if path := next((p for p in (directory / name, Path(name)) if p.is_file()), None):
                return path
            raise DataError(
                f"{get_review_name(source)} was drawn with the detector {name}, which is neither a "
                "file nor an installed model. Name the base detector with --model."
            )
    return DEFAULT_DETECTOR


def _find_review_channel(reviews: Sequence[_Review]) -> int | None:
    channels: set[float | None] = set()
    for source, table in reviews:
        if _list_values(table, columns.CHANNEL):
            rows = table.drop_nulls(columns.CHANNEL)
            channels.update(parse_numbers(rows, [columns.CHANNEL], get_review_name(source)).ravel())
        elif columns.DETECTOR in table:
            channels.add(None)
    if len(channels) > 1:
        names = sorted("the mean" if each is None else f"{each:g}" for each in channels)
        raise DataError(
            f"The reviews were labelled on different channels: {format_list(names)}; expected one. "
            "Select it with --channel."
        )
    return next((int(each) for each in channels if each is not None), None)


def _load_base(model: ModelInput) -> tuple[TrainedModel, str]:
    base, name = resolve_model(model), str(model)
    if base.cascade is None:
        return base, name
    _log.info("%s is already adapted, so its second stage is replaced. Pass its reviews too.", name)
    return base.cascade.base, f"the base of {name}"


def _resolve_target(base: TrainedModel, target: str | None, reviews: Sequence[_Review]) -> str:
    classes = {normalise_label(name): name for name in base.classes}
    if target is not None:
        return resolve_classes(base, [classes.get(normalise_label(target), target)])[0]
    for _, table in reversed(reviews):
        for label in map(normalise_label, _list_values(table, columns.DETECTOR_CLASS)[:1]):
            if label in classes:
                return classes[label]
    if len(reported := resolve_classes(base, ())) > 1 and "cry" not in reported:
        raise UsageError(
            f"The base detector reports {format_list(reported)}; expected one class to adapt. "
            "Select it with --class."
        )
    return reported[0] if len(reported) == 1 else "cry"


def _resolve_second_stage(
    base: TrainedModel, plugin: str, features: Names, settings: Mapping[str, Any] | None
) -> tuple[Learner, Extraction]:
    configuration = Configuration(settings)
    configuration.set_stored_settings(DEFAULT_PLUGIN, _DEFAULT_PLUGIN_SETTINGS)
    base_records = {
        extractor.name: extractor.to_record() for extractor in base.extraction.extractors
    }
    for name, record in base_records.items():
        configuration.set_stored_settings(name, record["settings"])
    catalogue = StreamCatalogue(Source(pl.DataFrame(), "The reviewed windows"), configuration)
    resolver = LearnerResolver(catalogue, configuration)
    (candidate,) = resolver.resolve_candidates(LearnerRequest(plugin, deduplicate_names(features)))
    extraction = resolver.build_extraction([candidate.learner])
    resolver.check_all_used()
    for extractor in extraction.extractors:
        if base_records.get(extractor.name, record := extractor.to_record()) != record:
            raise UsageError(
                f"--set changes the extractor {extractor.name}, which the base detector also uses; "
                f"expected its settings, {base_records[extractor.name]['settings']}."
            )
    return candidate.learner, extraction
