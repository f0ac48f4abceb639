"""Coverage: the time ranges of each recording that were annotated.

Time outside the coverage is unknown, so it is neither truth nor background.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.annotations.matching import UNNAMED, match_recordings
from cryctl.errors import DataError, format_list
from cryctl.plugin.contracts import Doubles
from cryctl.spans import merge_spans, to_spans

type Coverage = dict[str, Doubles]
"""Maps a recording's path to its annotated spans. A recording with no entry is fully annotated."""

WHOLE_RECORDING = to_spans([0, np.inf])
NO_SPANS = to_spans([])


def select_spans(table: pl.DataFrame) -> pl.DataFrame:
    """Return ``path``, ``start`` and ``end``, with 0 and infinity for missing times."""
    edges = (
        pl.col(name).fill_null(default) if name in table else pl.lit(default).alias(name)
        for name, default in (("start", 0.0), ("end", np.inf))
    )
    return table.select("path", *edges)


def build_coverage(table: pl.DataFrame) -> Coverage:
    """Return the union of the rows of ``table`` for each recording."""
    groups = select_spans(table).group_by("path", maintain_order=True).agg(pl.all())
    return {path: merge_spans(np.transpose(times)) for path, *times in groups.iter_rows()}


def merge_coverages(coverages: Iterable[Coverage]) -> Coverage:
    """Return the union of the spans of each recording."""
    parts: dict[str, list[Doubles]] = {}
    for coverage in coverages:
        for path, spans in coverage.items():
            parts.setdefault(path, []).append(spans)
    return {path: merge_spans(np.concatenate(spans)) for path, spans in parts.items()}


def align_coverage(coverage: Coverage, recordings: Collection[str], source: object) -> Coverage:
    """Key ``coverage`` by ``recordings``. An unlisted recording has no annotated time."""
    matches = match_recordings(recordings, coverage)
    if len(coverage) == len(recordings) == 1 and any(
        Path(p).name == UNNAMED for p in (*coverage, *recordings)
    ):
        matches = dict(zip(recordings, coverage, strict=True))
    if recordings and not matches:
        raise DataError(
            f"{source}: has ranges for {format_list(coverage) or 'no recording'}; expected ranges "
            f"for {format_list(recordings)}."
        )
    return {path: coverage[matches[path]] if path in matches else NO_SPANS for path in recordings}
