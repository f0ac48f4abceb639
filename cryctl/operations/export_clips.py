"""``export`` to a directory: each row of a table of clips as a WAV file."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from cryctl.annotations.dialects.native import ORIGIN_COLUMNS
from cryctl.audio.samples import write_wav
from cryctl.corpus.clips import is_export, read_clips
from cryctl.corpus.directory import resolve_manifest
from cryctl.corpus.options import PathInput
from cryctl.errors import DataError, UsageError
from cryctl.features.jobs import DecodedClip, run_jobs
from cryctl.features.recipe import drop_metadata_columns, read_recipes
from cryctl.features.source import Source
from cryctl.features.staleness import check_table_is_current
from cryctl.outputs import check_outputs
from cryctl.tables.frames import DataFrameInput, convert_pandas
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import make_paths_relative, write_table
from cryctl.workers import Workers

_MAX_NAME_PART_BYTES = 90

_log = logging.getLogger(__name__)


def export_clips(
    table: PathInput | DataFrameInput,
    folder: PathInput,
    *,
    columns: Mapping[str, str] | None = None,
    channel: int | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
) -> pl.DataFrame:
    """Write each clip as a WAV file, and a ``manifest.csv`` that gives each one's origin.

    Args:
        table: Any table of clips, such as events.
        folder: The output directory.
        columns: Maps a role, such as ``label``, to the column that has it.
        channel: The 1-based channel; by default a feature table's own, or else the average.
        skip_bad: Skip unreadable clips instead of raising an error.
        jobs: The maximum number of threads; by default one per core.

    Returns:
        The manifest.
    """
    source = _open_clips(convert_pandas(table), columns, channel, skip_bad)
    directory = Path(folder)
    manifest_path, resolved_directory = directory / "manifest.csv", directory.resolve()
    paths = [resolved_directory / name for name in _build_file_names(source.clips)]
    if manifest_path.is_file() and not is_export(manifest_path):
        raise UsageError(f"{manifest_path} would be overwritten. Export to another directory.")
    check_outputs([manifest_path, *paths], source.list_input_paths())

    def write_clips(clips: Iterable[DecodedClip]) -> list[int]:
        rows = []
        for clip in clips:
            write_wav(paths[clip.row], clip.samples)
            rows.append(clip.row)
        return rows

    with Workers(jobs) as workers:
        groups = run_jobs(source, write_clips, workers, title="Exporting")
        written_rows = sorted(row for rows in groups for row in rows)
    manifest = _build_manifest(source.clips, paths, directory)[written_rows]
    write_table(manifest, manifest_path)
    _log.info("Wrote %d clips to %s.", manifest.height, directory)
    return manifest


def _open_clips(
    table: PathInput | pl.DataFrame,
    columns: Mapping[str, str] | None,
    channel: int | None,
    skip_bad: bool,
) -> Source:
    """Like ``open_source``, but a table may be empty, as the events of a quiet night are."""
    data = table if isinstance(table, pl.DataFrame) else Path(table)
    file = None if isinstance(data, pl.DataFrame) else resolve_manifest(data)
    name = str(file or "The table")
    clips = read_clips(data, columns=columns, keep_empty=True)
    if "path" not in clips.columns:
        raise DataError(f"{name}: has no 'path' column, so there is no audio to export.")
    check_table_is_current(clips, file)
    if channel is None and len(channels := {r.channel for r in read_recipes(clips, name)}) == 1:
        channel = channels.pop()
    if "start" in clips.columns and "end" in clips.columns:
        # A row with only a path stands for a recording that has no events.
        clips = clips.filter(pl.any_horizontal(pl.exclude("path", ROW_NUMBER).is_not_null()))
    clips = drop_metadata_columns(clips).with_columns(
        pl.lit(None, pl.Float64).alias(column) for column in ORIGIN_COLUMNS if column not in clips
    )
    return Source(clips, name, channel, skip_bad, [file] if file else [])


def _build_manifest(clips: pl.DataFrame, paths: Sequence[Path], directory: Path) -> pl.DataFrame:
    carried = clips.drop(ROW_NUMBER, "duration", *ORIGIN_COLUMNS.values(), strict=False)
    manifest = make_paths_relative(carried, directory).rename(ORIGIN_COLUMNS)
    return manifest.insert_column(0, pl.Series("path", map(str, paths), pl.String))


def _build_file_names(clips: pl.DataFrame) -> list[str]:
    """Name each clip by its recording, start and label, so that names sort by time."""
    label_column = next((name for name in ("label", "predicted") if name in clips.columns), None)
    labels = clips[label_column] if label_column else [None] * len(clips)
    names, stem_counts = [], Counter[str]()
    for path, start, label in zip(clips["path"], clips["start"], labels, strict=True):
        parts = Path(path).stem, None if start is None else f"{start:09.3f}", label
        stem = "_".join(_sanitise_name_part(str(part)) for part in parts if part)
        stem_counts[stem.casefold()] += 1
        count = stem_counts[stem.casefold()]
        # A sanitised part has no tilde, so a numbered name cannot collide with another clip's.
        names.append(f"{stem}~{count}.wav" if count > 1 else f"{stem}.wav")
    return names


def _sanitise_name_part(text: str) -> str:
    sanitised = re.sub(r"^\.|[^\w.-]+", "-", text)
    return sanitised.encode()[:_MAX_NAME_PART_BYTES].decode(errors="ignore")
