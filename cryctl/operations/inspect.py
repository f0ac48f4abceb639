"""``inspect``: the contents and provenance of a table or model."""

import logging
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from cryctl.corpus.options import PathInput
from cryctl.features.recipe import FORMAT_VERSION
from cryctl.features.source import Source, open_source
from cryctl.model.trained import TrainedModel, load
from cryctl.plugin.registry import get_registry
from cryctl.tables.frames import DataFrameInput
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import TABLE_SUFFIXES

_NON_MODEL_SUFFIXES = (".xlsx", ".ods", ".numbers", *TABLE_SUFFIXES)
"""Spreadsheets are zip archives too."""

_log = logging.getLogger(__name__)


def inspect(
    file: PathInput | TrainedModel | DataFrameInput, *, columns: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Describe a model or a table of clips, as a dictionary that JSON can represent.

    Args:
        file: A model file, the name of an installed model, a model, or any table of clips.
        columns: For a table, the name of the column for each role, as ``--column`` gives it.
    """
    if isinstance(file, TrainedModel):
        return _describe_model(file)
    if isinstance(file, str | PathLike) and is_model(Path(file)):
        return _describe_model(load(Path(file)))
    return _describe_table(
        open_source(file, {"columns": columns} if columns else {}, allow_stale=True)
    )


def is_model(path: Path) -> bool:
    """Return whether ``path`` is a model file, or an installed model's name and not a path."""
    if get_registry().find_model_path(str(path)):
        if not path.exists():
            return True
        _log.info("Reading ./%s, not the installed model of that name.", path)
    suffix = path.suffix.lower()
    return suffix == ".cry" or (suffix not in _NON_MODEL_SUFFIXES and zipfile.is_zipfile(path))


def _describe_model(model: TrainedModel) -> dict[str, Any]:
    provenance = model.provenance
    return {
        "kind": "model",
        "format": model.format_version,
        "cryctl": provenance.cryctl,
        "licence": model.licence,
        "classes": list(model.classes),
        "default_classes": list(model.default_classes),
        "clips": dict(provenance.clips),
        "speakers": provenance.speakers,
        "window": model.window,
        "background": model.background,
        "event_settings": model.hysteresis and asdict(model.hysteresis),
        "channel": provenance.channel,
        "seed": provenance.seed,
        "recipe": model.fitted.learner.build_recipe(model.extraction),
        "adaptation": model.cascade
        and asdict(model.cascade.config) | {"base": _describe_model(model.cascade.base)},
        "description": model.describe(),
    }


def _describe_table(source: Source) -> dict[str, Any]:
    clips = source.clips
    kinds = {
        "features": bool(source.recipes),
        "predictions": "predicted" in clips,
        "events": all(column in clips for column in ("start", "end", "score")),
    }
    labels = clips["label"].drop_nulls().value_counts().sort("label") if "label" in clips else None
    return {
        "kind": next((kind for kind, matches in kinds.items() if matches), "manifest"),
        "clips": clips.height,
        "seconds": None if source.metadata is None else source.metadata["duration"].sum(),
        "speakers": clips["speaker"].drop_nulls().n_unique() if "speaker" in clips else 0,
        "classes": {} if labels is None else dict(labels.rows()),
        "columns": [column for column in clips.columns if column != ROW_NUMBER],
        "streams": {name: _format_shape(t) for name, t in source.get_array_schema().items()},
        "recipes": [{"format": FORMAT_VERSION} | asdict(recipe) for recipe in source.recipes],
    }


def _format_shape(dtype: Any) -> str:
    if isinstance(dtype, pl.Array):
        return f"{dtype.size} values a clip"
    if isinstance(dtype, pl.List) and isinstance(dtype.inner, pl.Array):
        return f"{dtype.inner.size} values a frame"
    return str(dtype)
