"""Extracts a source into a feature table, in memory or into a file."""

import logging
from functools import partial
from pathlib import Path

import polars as pl

from cryctl import __version__
from cryctl.features.batch import ClipBatch, group_by_size
from cryctl.features.batch_extraction import BatchExtractor
from cryctl.features.checkpoint import compute_clip_key, open_checkpoint
from cryctl.features.extraction import Extraction
from cryctl.features.provenance import build_provenance
from cryctl.features.recipe import Recipe
from cryctl.features.source import Source
from cryctl.features.table import build_table_rows, write_feature_table
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.table_io import make_paths_relative
from cryctl.workers import Workers

ROW_GROUP_BYTES = 2 << 20

_log = logging.getLogger(__name__)


def extract_table(source: Source, extraction: Extraction, workers: Workers) -> pl.DataFrame:
    """Return the feature table of the readable clips, in the source's order."""
    provenance = _get_provenance(source, None)
    clips = ClipBatch.concatenate(list(BatchExtractor(extraction).iter_batches(source, workers)))
    return build_table_rows(
        source.clips.drop(ROW_NUMBER, strict=False),
        provenance,
        _build_recipe(source, extraction),
        clips.take_clips(clips.rows.argsort()),
    )


def extract_to_file(source: Source, extraction: Extraction, workers: Workers, output: Path) -> int:
    """Write the feature table in constant memory, resuming from a checkpoint. Return its height."""
    if source.arrays is not None:
        table = extract_table(source, extraction, workers)
        write_feature_table(iter([table]), output)
        return table.height
    recipe = _build_recipe(source, extraction)
    versioned_recipe = __version__ + recipe.to_json()
    keys = [compute_clip_key(*segment, versioned_recipe) for segment in source.list_segments()]
    manifest = make_paths_relative(source.clips.drop(ROW_NUMBER, strict=False), output.parent)
    provenance = _get_provenance(source, output)
    with open_checkpoint(output) as checkpoint:
        sizes = checkpoint.read_sizes()
        pending_rows = [row for row, key in enumerate(keys) if key not in sizes]
        if completed_count := len(keys) - len(pending_rows):
            _log.info("Resuming: %d of %d clips are done.", completed_count, len(keys))
        for clips in BatchExtractor(extraction).iter_batches(
            source, workers, pending_rows, completed_count=completed_count
        ):
            checkpoint.write_batch(clips, keys)
            del clips  # Otherwise it stays in memory while the next batch is extracted.
        sizes = checkpoint.read_sizes()
        rows = [row for row, key in enumerate(keys) if key in sizes]
        row_groups = group_by_size(rows, lambda row: sizes[keys[row]], ROW_GROUP_BYTES)
        batches = (checkpoint.read_batch(group, keys, extraction.streams) for group in row_groups)
        build_rows = partial(build_table_rows, manifest, provenance, recipe)
        write_feature_table(workers.map_locally(build_rows, batches), output)
    return len(rows)


def _build_recipe(source: Source, extraction: Extraction) -> Recipe:
    records = [extractor.to_record() for extractor in extraction.extractors]
    return Recipe(records, source.channel, source.window, source.background)


def _get_provenance(source: Source, output: Path | None) -> pl.Series:
    if source.provenance is not None:
        return source.provenance
    return build_provenance(source.clips, source.listing, output)
