"""Loads the clips of one or more sources as a dataset, refusing those that cannot be trained on."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from cryctl.errors import DataError, format_list
from cryctl.features.batch import ClipBatch, concatenate_features
from cryctl.features.extraction import Extraction
from cryctl.features.loading import load_features
from cryctl.plugin.contracts import Features
from cryctl.training.augmentation import create_augmenter
from cryctl.training.dataset import MAX_CLASSES, UNLABELLED, Dataset
from cryctl.training.identity import (
    add_fingerprints,
    encode_categories,
    encode_speakers,
)
from cryctl.training.learner import Learner
from cryctl.training.normalisation import check_personal_clip_counts
from cryctl.training.sources import SourceGroup, check_has_audio, fill_acoustic_fingerprints
from cryctl.workers import Workers

MAX_NUMERIC_CLASSES = 20

_log = logging.getLogger(__name__)


def load_dataset(
    group: SourceGroup,
    identity: pl.DataFrame,
    extraction: Extraction,
    learners: Sequence[Learner],
    workers: Workers,
    seed: int,
) -> tuple[pl.DataFrame, Dataset]:
    """Return the readable clips of ``identity``, with their fingerprints, and their dataset."""
    check_trainable(identity, learners, group.name)
    augmenter = create_augmenter(max(learner.augment for learner in learners), seed)
    requested_rows, offset, batches = identity["row"].to_numpy(), 0, []
    for source in group.sources:
        start, offset = offset, offset + source.clips.height
        rows = requested_rows[(start <= requested_rows) & (requested_rows < offset)] - start
        if len(rows):
            if augmenter:
                check_has_audio(source, extraction, "--augment")
            batch = load_features(
                source, extraction, workers, rows=rows.tolist(), perturb=augmenter
            )
            metadata = fill_acoustic_fingerprints(source, batch.rows, batch.metadata, workers)
            batches.append(replace(batch, rows=start + batch.rows, metadata=metadata))
    batch = ClipBatch.concatenate(batches)
    identity = add_fingerprints(identity[requested_rows.searchsorted(batch.rows)], batch.metadata)
    if identity.height < len(requested_rows):
        check_trainable(identity, learners, group.name)
    features = batch.features
    if batch.copies:
        features = concatenate_features([features, *batch.copies])
    return identity, build_dataset(identity, features)


def build_dataset(identity: pl.DataFrame, features: Features) -> Dataset:
    """Encode the labels, speakers and recordings of ``identity``."""
    classes = tuple(identity["label"].drop_nulls().unique().sort())
    if unlabelled_count := identity["label"].null_count():
        _log.info(
            "%d of %d clips have no label and are not trained on.", unlabelled_count, len(identity)
        )
    labels = identity["label"].replace_strict(classes, range(len(classes)), default=UNLABELLED)
    return Dataset(
        features,
        classes,
        labels.to_numpy().astype(np.intp),
        encode_speakers(identity),
        encode_categories(identity["recording"]),
    )


def check_trainable(identity: pl.DataFrame, learners: Sequence[Learner], source: str) -> None:
    """Refuse labels that form no classification task, and speakers too small to normalise."""
    classes = identity["label"].drop_nulls().unique().sort()
    if len(classes) < 2:
        actual = f"only the label '{classes[0]}'" if len(classes) else "no labels"
        if len(classes) and (unlabelled_count := identity["label"].null_count()):
            actual += f" and {unlabelled_count} clips whose label is blank"
        raise DataError(
            f"{source} has {actual}, and training needs two classes. Give it a 'label' column or "
            "a subdirectory for each class, name the class column with --target COLUMN, or "
            "extract the label from the file names with --label REGEX. For annotated recordings, "
            "name each annotation, and use --window SECONDS --background LABEL."
        )
    numbers = classes.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    numbers = numbers.drop_nulls().sort()
    # A few placeholders such as "unknown" do not make a numeric column categorical.
    if len(numbers) > max(MAX_NUMERIC_CLASSES, len(classes) / 2):
        raise DataError(
            f"{source}: the class column holds {len(numbers)} distinct numbers, from "
            f"{numbers[0]:g} to {numbers[-1]:g}; expected at most {MAX_NUMERIC_CLASSES}, "
            "since cryctl classifies and does not regress. Bin the values into named classes, "
            "or prefix class IDs with a letter."
        )
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"{source} has {len(classes)} labels ({format_list(classes, 3)}), and the limit is "
            f"{MAX_CLASSES}. Check that 'label' names classes rather than clips."
        )
    for classifier in (each.classifier for learner in learners for each in learner.iter_learners()):
        if len(classes) > (max_classes := classifier.plugin.max_classes or MAX_CLASSES):
            raise DataError(
                f"{source} has {len(classes)} classes, and {classifier.name} takes at most "
                f"{max_classes}. Merge classes, or choose another --plugin."
            )
    if any(learner.personal for learner in learners):
        check_personal_clip_counts(identity["speaker"], source)
