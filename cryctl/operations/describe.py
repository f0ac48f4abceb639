"""``describe``: a corpus's composition, and its cry measures by class or by any columns."""

import logging
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from cryctl.corpus.grouping import resolve_grouping_columns
from cryctl.corpus.options import PathInput, ReadOptions
from cryctl.description.analysis import analyse_measures
from cryctl.description.flat_tables import TABLE_BUILDERS
from cryctl.description.groups import build_grouping
from cryctl.description.measures import MeasuredStream
from cryctl.description.result import Description
from cryctl.description.typical import TypicalExcerpt, crop_typical_excerpt, find_typical_rows
from cryctl.detection.clock import shift_event_times, split_time_column
from cryctl.errors import DataError, UsageError, format_list
from cryctl.features.batch_extraction import map_clips
from cryctl.features.catalogue import StreamCatalogue
from cryctl.features.extraction import Extraction
from cryctl.features.loading import load_features
from cryctl.features.source import Data, Source, open_source
from cryctl.operations.arguments import Names, deduplicate_names
from cryctl.outputs import check_outputs
from cryctl.plugin.configuration import Configuration
from cryctl.plugin.contracts import RATE
from cryctl.plugin.settings import get_settings
from cryctl.report import check_report, check_report_extra
from cryctl.report.paths import make_path_shortener
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import check_table_suffix, write_table
from cryctl.workers import Workers

DEFAULT_STREAM = "cry"

_log = logging.getLogger(__name__)


def describe(
    data: Data | None = None,
    *,
    by: Names | None = None,
    features: Names = (),
    output: PathInput | None = None,
    cries: PathInput | bool = False,
    figures: PathInput | None = None,
    report: PathInput | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Description:
    """Count the clips of DATA, measure their cries, and test the differences between groups.

    Args:
        data: Audio, a manifest, events, a feature table or arrays of samples.
        by: The grouping columns; ``label`` by default. A numeric one also gets a slope.
        features: One vector stream, or another tool's columns; ``cry`` by default.
        output: A directory for all the tables, or a file for the statistics of each group.
        cries: ``True`` measures each single cry. A file name also writes that table.
        figures: A directory for the figures, as SVG files.
        report: An HTML file for the report.
        settings: The extractor's settings, such as ``{"cry.floor_hz": 75}``.
        jobs: The maximum thread count.
        scheduler: The address of a Dask cluster that measures the clips.
        **reading: The options for reading ``data``, as in ``ReadOptions``.
    """
    unused_roles = dict.fromkeys(["predicted", "label"] if by else ["predicted"])
    reading["columns"] = {**unused_roles, **(reading.get("columns") or {})}
    source = open_source(data, reading)
    keys, columns = _resolve_grouping(source.clips, by)
    build_grouping(keys, columns, source.name)  # Reports misspelt groups before the extraction.
    extraction = _build_extraction(source, deduplicate_names(features), settings)
    stream = MeasuredStream(extraction.streams[0], next(iter(extraction.extractors), None))
    if cries and stream.measure_segments(np.zeros(RATE, np.float32)) is None:
        raise UsageError(f"--cries needs a stream with segments; '{stream.stream.name}' has none.")
    table_paths = _plan_table_files(output)
    cries_path = None if isinstance(cries, bool) else Path(cries)
    _check_output_paths(source, [*table_paths.values(), cries_path], figures, report)

    with Workers(jobs, scheduler) as workers:
        batch = load_features(source, extraction, workers, acoustic_fingerprints=False)
        values = batch.features.vectors[stream.stream.name]
        grouping = build_grouping(keys[batch.rows], columns, source.name)
        clips = stream.build_clip_table(
            source.clips[batch.rows], grouping.groups, batch.metadata["duration"], values
        )
        analysis = analyse_measures(clips, stream.measures, grouping)
        rows = batch.rows.tolist()
        description = Description(
            source.name,
            clips,
            stream.measures,
            grouping,
            analysis.group_tests,
            analysis.term_tests,
            [*stream.diagnose_values(values), *grouping.notes, *analysis.notes],
            get_settings(stream.extractor.plugin) if stream.extractor else {},
            _measure_cries(source, rows, clips, stream, workers) if cries else None,
        )
        for name, path in table_paths.items():
            write_table(TABLE_BUILDERS[name](description), path)
        if cries_path and description.cries is not None:
            write_table(description.cries, cries_path)
        if report is not None or figures is not None:
            _write_figures(description, source, rows, stream, workers, report, figures)
    return description


def _resolve_grouping(clips: pl.DataFrame, by: Names | None) -> tuple[pl.DataFrame, Sequence[str]]:
    """Return ``clips`` with any ``date`` and ``hour`` and short paths, and the columns ``by``."""
    if "time" in clips.columns:
        derived = split_time_column(clips["time"])
        clips = clips.with_columns(c for c in derived if c.name not in clips and c.count())
    available = [name for name in clips.columns if name != ROW_NUMBER]
    columns = resolve_grouping_columns(deduplicate_names(by or ()), available)
    if not columns and "label" in clips and clips["label"].count():
        columns = ("label",)
    if "path" in columns:
        paths = clips["path"].drop_nulls().unique()
        shorten_path = make_path_shortener(paths)
        clips = clips.with_columns(pl.col("path").replace(paths, [*map(shorten_path, paths)]))
    return clips, columns


def _build_extraction(
    source: Source, features: Sequence[str], settings: Mapping[str, Any] | None
) -> Extraction:
    configuration = Configuration(settings)
    catalogue = StreamCatalogue(source, configuration)
    if features:
        streams = [stream for stream in catalogue.resolve_streams(features) if not stream.hop]
    else:
        streams = [catalogue.get_default_stream(DEFAULT_STREAM)]
    if len(streams) != 1:
        raise UsageError(
            f"--features {format_list(features)} names {len(streams)} streams with one vector per "
            "clip; expected 1."
        )
    extraction = catalogue.build_extraction(streams)
    configuration.check_all_used()
    return extraction


def _plan_table_files(output: PathInput | None) -> dict[str, Path]:
    if output is None:
        return {}
    path = Path(output)
    if str(output).endswith(("/", os.sep)) or path.is_dir() or not path.suffix:
        return {name: path / f"{name}.csv" for name in TABLE_BUILDERS}
    return {"groups": path}


def _check_output_paths(
    source: Source,
    tables: Sequence[Path | None],
    figures: PathInput | None,
    report: PathInput | None,
) -> None:
    paths = [path for path in tables if path is not None]
    for path in paths:
        check_table_suffix(path)
    if report is not None:
        check_report(Path(report))
        paths.append(Path(report))
    if figures is not None:
        if Path(figures).suffix.lower() == ".svg":
            raise UsageError(f"--figures is {figures}; expected a directory, such as figures/.")
        check_report_extra("--figures")
        paths.append(Path(figures, "figure.svg"))
    if paths:
        check_outputs(paths, source.list_input_paths())


def _measure_cries(
    source: Source,
    rows: Sequence[int],
    clips: pl.DataFrame,
    stream: MeasuredStream,
    workers: Workers,
) -> pl.DataFrame:
    """Return a row per single cry. ``clips`` has the ``rows`` of ``source``."""
    indices = {row: index for index, row in enumerate(rows)}
    segments = map_clips(source, stream.list_segment_rows, workers, rows)
    table = stream.build_segment_table(clips, {indices[row]: each for row, each in segments})
    if table.schema.get("time") != pl.String:
        return table
    offsets = table["start"] - clips["start"].gather(table["clip"]).fill_null(0)
    return table.with_columns(shift_event_times(table["time"], offsets))


def _write_figures(
    description: Description,
    source: Source,
    rows: Sequence[int],
    stream: MeasuredStream,
    workers: Workers,
    report: PathInput | None,
    figures: PathInput | None,
) -> None:
    from cryctl.report.description import save_figures, write_description_report
    from cryctl.report.description_charts import build_charts, select_drawn_groups

    typical_rows = find_typical_rows(description.clips, description.measures)
    indices = [typical_rows[group] for group in select_drawn_groups(description)]
    excerpts: dict[int, TypicalExcerpt] = {}
    try:  # A feature table may have been moved away from its audio.
        crop, selected = partial(crop_typical_excerpt, stream), [rows[i] for i in indices]
        excerpts.update(map_clips(source, crop, workers, selected))
    except DataError as error:
        _log.warning("Omitting %d spectrograms. %s", len(indices) - len(excerpts), error)
    charts = build_charts(
        description, {i: excerpts[rows[i]] for i in indices if rows[i] in excerpts}
    )
    if report is not None:
        write_description_report(description, charts, Path(report))
    if figures is not None:
        save_figures(charts, Path(figures))
