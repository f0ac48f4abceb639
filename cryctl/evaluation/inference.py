"""Runs a trained model over the clips of a source, in batches."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cryctl.errors import DataError
from cryctl.evaluation.prediction_tables import build_predictions_table
from cryctl.features.batch import ClipBatch
from cryctl.features.loading import iter_batches, load_features
from cryctl.features.source import Source
from cryctl.model.trained import TrainedModel
from cryctl.plugin.contracts import RATE, Doubles, Indices
from cryctl.training.augmentation import create_augmenter
from cryctl.training.normalisation import check_personal_clip_counts
from cryctl.training.sources import check_has_audio, fill_acoustic_fingerprints
from cryctl.workers import Workers

_MIN_CUT_WINDOWS = 1.5
"""A clip shorter than this many windows would yield only one, so it is scored whole."""

_log = logging.getLogger(__name__)


def predict_source(
    model: TrainedModel, source: Source, workers: Workers, *, acoustic_fingerprints: bool = False
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the predictions table of the readable clips, and their metadata with a ``row``."""
    learner, speakers = model.fitted.learner, None
    if augmenter := create_augmenter(learner.averaged_copies, model.provenance.seed):
        check_has_audio(source, model.extraction, "A model trained with --average")
    options: dict[str, Any] = {"perturb": augmenter, "acoustic_fingerprints": acoustic_fingerprints}
    if learner.personal:
        speakers = source.clips.get_column("speaker", default=pl.Series([None]))
        check_personal_clip_counts(speakers, source.name)
        batches = iter([load_features(source, model.extraction, workers, **options)])
    else:
        batches = iter_batches(source, model.extraction, workers, **options)

    def classify_batch(batch: ClipBatch) -> tuple[Indices, pl.DataFrame, Doubles]:
        names = None if speakers is None else speakers[batch.rows]
        probabilities = model.probabilities(batch.features, names, source.name, batch.copies)
        return batch.rows, batch.metadata, probabilities

    outputs = workers.map_locally(classify_batch, batches)
    batch_rows, batch_metadata, probabilities = zip(*outputs, strict=True)
    order = np.concatenate(batch_rows).argsort()
    rows, metadata = np.concatenate(batch_rows)[order], pl.concat(batch_metadata)[order]
    if acoustic_fingerprints:
        metadata = fill_acoustic_fingerprints(source, rows, metadata, workers)
    table = build_predictions_table(
        source.clips[rows], model.classes, np.concatenate(probabilities)[order]
    )
    return table, metadata.with_columns(row=rows)


def cut_long_clips(source: Source, window: float) -> Source:
    """Replace each long clip by its windows, which keep the clip's other columns."""
    from cryctl.corpus.windows import tile_range

    missing = (name for name in ("start", "end") if name not in source.clips)
    clips = source.clips.with_columns(pl.lit(None, pl.Float64).alias(name) for name in missing)
    durations = _get_durations(source)
    long_rows = np.flatnonzero(durations >= _MIN_CUT_WINDOWS * window)
    if not len(long_rows):
        return source
    _log.info("Cutting long clips into the model's training window of %g s.", window)
    ranges = list(clips.select("start", "end").to_numpy()[:, None])
    for row in long_rows:
        start = np.nan_to_num(ranges[row][0, 0])
        ranges[row] = tile_range(start, start + durations[row], window)
    rows = np.repeat(np.arange(clips.height), list(map(len, ranges)))
    starts, ends = np.concatenate(ranges).T
    windows = clips[rows].with_columns(
        pl.Series("start", starts, nan_to_null=True), pl.Series("end", ends, nan_to_null=True)
    )
    arrays = None
    if source.arrays is not None:
        windows = windows.with_columns(clip=rows)
        bounds = windows.select("clip", (pl.col("start", "end") * RATE).round().cast(pl.Int64))
        arrays = [source.arrays[row][first:last] for row, first, last in bounds.rows()]
    leading = [name for name in ("clip", "path", "start", "end") if name in windows]
    windows = windows.select(*leading, pl.exclude(leading))
    return replace(source, clips=windows, table=None, metadata=None, arrays=arrays, window=window)


def _get_durations(source: Source) -> Doubles:
    """Return each clip's duration in seconds; 0 for an unreadable file, which fails later."""
    from cryctl.audio.samples import get_duration

    if source.metadata is not None:
        return source.metadata["duration"].to_numpy()
    if source.arrays is not None:
        return np.array([len(samples) / RATE for samples in source.arrays])
    durations, get_file_duration = np.zeros(source.clips.height), cache(get_duration)
    for row, (path, start, end) in enumerate(source.list_segments()):
        with suppress(DataError):
            file_duration = get_file_duration(Path(path))
            durations[row] = min(file_duration, np.inf if end is None else end) - (start or 0)
    return durations
