"""Results that need no training: those of a trained model, and of saved predictions."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.errors import DataError, format_list
from cryctl.evaluation.inference import predict_source
from cryctl.evaluation.leakage import check_no_shared_audio, check_unseen, find_seen_values
from cryctl.evaluation.near_duplicates import find_training_duplicates
from cryctl.evaluation.prediction_tables import parse_predictions
from cryctl.evaluation.results import Result
from cryctl.model.trained import TrainedModel
from cryctl.plugin.contracts import Predictions
from cryctl.tables.columns import normalise_spelling
from cryctl.training.hashes import TrainingDataHashes
from cryctl.training.identity import add_fingerprints, identify_clips
from cryctl.training.partitions import PARTITIONS, TEST, TRAIN, parse_partitions
from cryctl.training.sources import SourceGroup
from cryctl.workers import Workers

_log = logging.getLogger(__name__)


def predict_test_clips(
    model: TrainedModel, group: SourceGroup, workers: Workers, *, allow_seen: bool
) -> list[Result]:
    """Return the unscored result of ``model`` on each partition that it was not trained on."""

    def check_test_clips(identity: pl.DataFrame) -> None:
        if not identity["label"].count():
            raise DataError(f"{group.name} has no labels to score against. Use predict instead.")
        check_unseen(model.seen, identity.drop_nulls("label"), group.name, allow_seen=allow_seen)

    identity = group.identify_clips()
    if identity["partition"].n_unique() == 1:
        check_test_clips(identity)
    table, identity = _predict_group(model, group, identity, workers)
    is_test = ~_find_training_partitions(model.seen, identity)
    table, identity = table.filter(is_test), identity.filter(is_test)
    check_test_clips(identity)
    check_no_shared_audio(identity, group.name)
    _warn_about_limitations(model, identity)

    is_duplicate = _mark_near_duplicates(model.seen, identity, group.name)
    results = []
    for partition in [name for name in (None, *PARTITIONS) if name in set(identity["partition"])]:
        is_scored, duplicate_count = identity["partition"].eq_missing(partition), None
        if is_duplicate is not None:
            duplicate_count = int((is_scored & is_duplicate).sum())
            is_scored &= ~is_duplicate
        result = _build_result(
            model, table.filter(is_scored), identity.filter(is_scored), group.name
        )
        results.append(replace(result, partition=partition, near_duplicates=duplicate_count))
    return results


def read_saved_predictions(group: SourceGroup) -> list[Result]:
    """Return the unscored result of each plugin and partition in each predictions table."""
    results = []
    for source in group.sources:
        identity = identify_clips(source.clips)
        partitions = parse_partitions(identity["partition"])
        # Predictions for the train partition come from cross-validation, and are pooled.
        is_partitioned = not partitions.has_nulls() and TRAIN not in partitions
        default_name = Path(source.name).stem if len(group.sources) == 1 else source.name
        plugins = pl.lit(default_name)
        if "plugin" in source.clips:
            plugins = pl.lit(source.clips["plugin"].cast(pl.String).fill_null("unnamed"))
        identity = identity.with_columns(
            plugin=plugins,
            partition=partitions if is_partitioned else pl.lit(None, pl.String),
        )
        has_labels = identity["label"].count()
        groups = identity.group_by("plugin", "partition", maintain_order=True)
        for (plugin, partition), rows in groups:
            if rows["label"].count() or not (is_partitioned and has_labels):
                result = parse_predictions(plugin, source.clips[rows["row"]], rows, source.name)
                results.append(replace(result, partition=partition))
    return sorted(results, key=lambda result: result.partition == TEST)


def _predict_group(
    model: TrainedModel, group: SourceGroup, identity: pl.DataFrame, workers: Workers
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the predictions table of the readable clips, and their completed identity."""
    tables, metadata, offset = [], [], 0
    for source in group.sources:
        table, source_metadata = predict_source(
            model, source, workers, acoustic_fingerprints=bool(model.seen.acoustic_fingerprints)
        )
        tables.append(table)
        metadata.append(source_metadata.with_columns(pl.col("row") + offset))
        offset += source.clips.height
    rows = pl.concat(metadata)
    return pl.concat(tables, how="diagonal_relaxed"), add_fingerprints(identity[rows["row"]], rows)


def _build_result(
    model: TrainedModel, table: pl.DataFrame, identity: pl.DataFrame, source: str
) -> Result:
    learner = model.fitted.learner
    if not identity["label"].count():
        no_clips = np.empty(0, np.intp)
        predictions = Predictions(no_clips, no_clips, np.empty((0, len(model.classes))))
        return Result(learner.name, model.classes, table, predictions, no_clips)
    return replace(
        parse_predictions(learner.name, table, identity, source, model.classes),
        folds=1,
        recipe=learner.build_recipe(model.extraction),
        streams=learner.get_all_streams(),
        regions=model.fitted.regions(),
        description=model.describe(),
    )


def _find_training_partitions(seen: TrainingDataHashes, identity: pl.DataFrame) -> pl.Series:
    """Mark the clips of a train or devel partition that the model was trained on."""
    partitions = set(identity["partition"].drop_nulls().unique())
    trained = [
        name
        for name in PARTITIONS
        if name in partitions - {TEST}
        and find_seen_values(seen, identity.filter(partition=name), "sound")
    ]
    if len(trained) == len(partitions):
        trained = []
    if trained:
        _log.info("Not scoring %s, which the model was trained on.", " and ".join(trained))
    return identity["partition"].is_in(trained).fill_null(False)


def _mark_near_duplicates(
    seen: TrainingDataHashes, identity: pl.DataFrame, source: str
) -> pl.Series | None:
    """Mark the labelled near-duplicates of training clips, or return ``None`` if unknown."""
    if not (seen.acoustic_fingerprints and identity["acoustic_fingerprint"].count()):
        return None
    fingerprints = identity["acoustic_fingerprint"].to_list()
    is_labelled = identity["label"].is_not_null()
    is_duplicate = is_labelled & pl.Series(
        find_training_duplicates(fingerprints, seen.acoustic_fingerprints)
    )
    if is_duplicate.sum() == is_labelled.sum():
        raise DataError(
            f"Every labelled clip of {source} is a near-duplicate of a clip that the model was "
            f"trained on: {format_list(identity['name'].filter(is_duplicate))}. Score it on other "
            "data."
        )
    return is_duplicate


def _warn_about_limitations(model: TrainedModel, identity: pl.DataFrame) -> None:
    if identity["speaker"].has_nulls() or not model.provenance.speakers:
        _log.warning("Some speakers are unnamed, so nothing shows that they are new to the model.")
    classes = set(map(normalise_spelling, model.classes))
    labels = identity["label"].drop_nulls().unique().sort()
    if unknown := [label for label in labels if normalise_spelling(label) not in classes]:
        _log.warning("The model has no class %s, so their recall is 0.", format_list(unknown))
