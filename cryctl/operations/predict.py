"""``predict``: classifies clips with a trained model."""

import logging
from pathlib import Path
from typing import Unpack

import polars as pl

from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.evaluation.inference import cut_long_clips, predict_source
from cryctl.model.trained import (
    DEFAULT_MODEL_PATH,
    ModelInput,
    TrainedModel,
    resolve_model,
    resolve_model_path,
)
from cryctl.operations.sources import DataArguments, inherit_target
from cryctl.outputs import check_output
from cryctl.tables.table_io import check_table_suffix, write_table
from cryctl.workers import Workers

_MAX_DURATION_RATIO = 10
_MIN_WARNING_SECONDS = 30

_log = logging.getLogger(__name__)


def predict(
    data: DataArguments | None = None,
    *,
    model: ModelInput = DEFAULT_MODEL_PATH,
    output: PathInput | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Return the predictions table: the manifest's columns, ``predicted`` and ``p_<class>``.

    A model that was trained on windows cuts longer clips into windows of the same length, and
    the table has one row per window.

    Args:
        data: A path, table or array of samples, or a list of them. By default
            ``features.parquet``, or else the working directory.
        model: A model file, the name of an installed model, or a trained model.
        output: The ``.csv``, ``.tsv`` or ``.parquet`` file to write.
        jobs: The maximum thread count; by default, all cores.
        scheduler: The address of a Dask scheduler to extract features on.
        **reading: The options for reading DATA.
    """
    trained = resolve_model(model)
    # Prediction reads neither role, so a column that resembles one is not ambiguous.
    columns = {"label": None, "predicted": None, **(reading.get("columns") or {})}
    channel = trained.resolve_channel(reading.get("channel"))
    reading = {**reading, "columns": columns, "channel": channel}
    group, _ = inherit_target(trained, data, reading)
    if output is not None:
        check_table_suffix(Path(output))
        model_paths = [] if isinstance(model, TrainedModel) else [resolve_model_path(model)]
        check_output(Path(output), model_paths + group.list_input_paths())
    tables = []
    with Workers(jobs, scheduler) as workers:
        for source in group.sources:
            if trained.window and trained.provenance.windowed and source.window is None:
                source = cut_long_clips(source, trained.window)
            table, metadata = predict_source(trained, source, workers)
            _warn_about_long_clips(metadata["duration"], trained)
            tables.append(table)
    table = pl.concat(tables, how="diagonal_relaxed")
    if output is not None:
        write_table(table, Path(output))
    return table


def _warn_about_long_clips(durations: pl.Series, model: TrainedModel) -> None:
    if model.window is None:
        return
    max_duration = max(_MAX_DURATION_RATIO * model.window, _MIN_WARNING_SECONDS)
    if long_count := (durations > max_duration).sum():
        _log.warning(
            "%d of %d clips are longer than %.0f s, but the model was trained on clips of about "
            "%.1f s. Pass --window SECONDS to classify their parts, or use detect.",
            long_count,
            len(durations),
            max_duration,
            model.window,
        )
