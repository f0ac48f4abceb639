"""``extract``: from audio to a feature table."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack, overload

import polars as pl

from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.errors import UsageError
from cryctl.features.extraction import Extraction
from cryctl.features.source import Data, Source, open_source
from cryctl.features.table_building import extract_table, extract_to_file
from cryctl.operations.arguments import Names, deduplicate_names
from cryctl.outputs import check_output
from cryctl.plugin.configuration import Configuration
from cryctl.workers import Workers

DEFAULT_EXTRACTORS = ("compare", "auditory")

_log = logging.getLogger(__name__)


@overload
def extract(
    data: Data = ...,
    *,
    plugin: Names = ...,
    output: None = None,
    settings: Mapping[str, Any] | None = ...,
    preset: str | None = ...,
    jobs: int | None = ...,
    scheduler: str | None = ...,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame: ...
@overload
def extract(
    data: Data = ...,
    *,
    plugin: Names = ...,
    output: PathInput,
    settings: Mapping[str, Any] | None = ...,
    preset: str | None = ...,
    jobs: int | None = ...,
    scheduler: str | None = ...,
    **reading: Unpack[ReadOptions],
) -> Path: ...
def extract(
    data: Data = ".",
    *,
    plugin: Names = (),
    output: PathInput | None = None,
    settings: Mapping[str, Any] | None = None,
    preset: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> pl.DataFrame | Path:
    """Run extractors over every clip of DATA.

    Args:
        data: An audio file, directory, manifest, annotation file, data frame or sample arrays.
        plugin: The names of the extractors; by default ``compare`` and ``auditory``.
        output: A ``.parquet`` file to write in constant memory. An interrupted run resumes.
        settings: Values by ``"PLUGIN.SETTING"``.
        preset: The name of a preset of the extractors' settings.
        jobs: The maximum number of threads; by default one per core.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        The feature table or, with ``output``, its path.
    """
    configuration = Configuration(settings, preset)
    names = deduplicate_names(plugin) or DEFAULT_EXTRACTORS
    extraction = Extraction.from_extractors(
        configuration.build_plugin("extractor", name) for name in names
    )
    configuration.check_all_used()
    source = open_source(data, reading)
    if output is not None:
        _check_output(Path(output), source)
    with Workers(jobs, scheduler) as workers:
        if output is None:
            return extract_table(source, extraction, workers)
        clip_count = extract_to_file(source, extraction, workers, Path(output))
    _log.info("Wrote %d clips to %s.", clip_count, output)
    return Path(output)


def _check_output(output: Path, source: Source) -> None:
    if output.suffix.lower() != ".parquet":
        raise UsageError(
            f"output is {output}; expected a .parquet file. For CSV or ARFF, extract first and "
            f"then run: cryctl export features.parquet -o {output.stem}.csv"
        )
    check_output(output, source.list_input_paths())
    grouping_columns = (name for name in ("speaker", "fold", "partition") if name in source.clips)
    if not any(source.clips[name].count() for name in grouping_columns):
        _log.warning(
            "No speakers are known, so eval will stop. Add a 'speaker' column or --speaker REGEX; "
            "or, if every file comes from a different source, give eval --cv files."
        )
