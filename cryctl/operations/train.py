"""``train``: fits a classifier to labelled clips."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from cryctl.audio.formats import AUDIO_SUFFIXES
from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.errors import UsageError
from cryctl.model.trained import TrainedModel
from cryctl.operations.arguments import Names, check_seed
from cryctl.operations.fit import TrainingTask, build_request
from cryctl.operations.sources import DataArguments, add_target, get_target, open_sources
from cryctl.outputs import check_output
from cryctl.plugin.configuration import Configuration
from cryctl.tables.table_io import TABLE_SUFFIXES
from cryctl.training.learner import Normalise
from cryctl.training.resolution import Grid
from cryctl.workers import Workers


def train(
    data: DataArguments | None = None,
    *,
    plugin: str = "svm",
    features: Names = (),
    target: str | None = None,
    output: PathInput | None = None,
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
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> TrainedModel:
    """Fit a classifier to all labelled clips, except those of the test partition.

    Args:
        data: A path or table, or a list of them. By default ``features.parquet``, or else the
            working directory.
        plugin: The classifier, optionally with its streams, as in ``"svm:compare+cry"``.
        features: Streams, or columns from another tool, in place of the classifier's defaults.
        target: The class column, where it is not ``label``.
        output: The model file to write.
        normalise: ``"global"``, ``"personal"`` (per speaker) or ``"none"``.
        select: The number of features to keep, by F-ratio.
        calibrate: Weight the classes to maximise the inner cross-validated UAR.
        augment: The number of perturbed copies to add for each training clip.
        average: With ``augment``, average each prediction over as many perturbed copies.
        tune: The values to search for each parameter, as in ``{"svm.cost": [1e-5, 1e-3]}``. A
            parameter is a classifier's setting, ``select``, ``normalise`` or ``augment``.
        settings: Plugin settings, as in ``{"svm.cost": 1e-3}``.
        preset: A named set of settings; ``"paper"`` is the published method.
        seed: The random seed.
        jobs: The maximum thread count; by default, all cores.
        scheduler: The address of a Dask scheduler to extract features on.
        **reading: The options for reading DATA.
    """
    check_seed(seed)
    if not isinstance(plugin, str):
        raise UsageError(
            f"plugin is {plugin!r}; expected one classifier's name. Only evaluate takes several, "
            "or a scikit-learn estimator, which a model file cannot hold."
        )
    configuration = Configuration(settings, preset)
    request = build_request(
        settings, preset, features, normalise, select, calibrate, augment, average, tune
    )
    reading = add_target(reading, target)
    group = open_sources(data, reading)
    task = TrainingTask(
        group, plugin, replace(request, target=get_target(reading)), configuration, seed
    )
    if output is not None:
        check_output(Path(output), group.list_input_paths())
        if Path(output).suffix.lower() in (*AUDIO_SUFFIXES, *TABLE_SUFFIXES, ".onnx"):
            raise UsageError(f"{output}: train writes a model; expected a name such as model.cry.")
    with Workers(jobs, scheduler) as workers:
        model = task.fit(workers)
    if output is not None:
        model.save(output)
    return model
