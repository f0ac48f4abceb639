"""``eval --events``: scores found events against annotations."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from cryctl.annotations.provenance import is_detector_output
from cryctl.annotations.reading import AnnotationReader, read_coverage
from cryctl.corpus.options import PathInput
from cryctl.detection.result import Detection
from cryctl.errors import DataError
from cryctl.evaluation.event_classes import assign_classes
from cryctl.evaluation.event_scores import EventScores, compute_event_scores, pair_recordings
from cryctl.evaluation.event_tables import (
    check_complete_truth,
    check_unmapped_labels,
    load_found_events,
    load_true_events,
)
from cryctl.operations.arguments import Names, deduplicate_names
from cryctl.tables.frames import DataFrameInput, convert_pandas

_log = logging.getLogger(__name__)


def score_events(
    truth: PathInput | DataFrameInput,
    found: PathInput | DataFrameInput | Detection,
    *,
    classes: Names = (),
    columns: Mapping[str, str] | None = None,
    coverage: PathInput | DataFrameInput | None = None,
) -> EventScores:
    """Score found events against annotations, by class and pooled.

    Args:
        truth: An annotation file, a directory of them, or a table of segments.
        found: The same for the found events, or the result of ``detect``.
        classes: The labels of the truth that count, each as ``LABEL`` or ``LABEL=CLASS``. By
            default they are the classes that were searched for.
        columns: Maps a role, such as ``label``, to the column that has it, in either table.
        coverage: The annotated time ranges, as a UEM file, an annotation file or a table; or
            ``"all"``. It replaces any coverage that the files state.
    """
    # "ROLE=" describes the truth. For the found events it must not hide a standard column.
    found_columns = {role: name or None for role, name in (columns or {}).items()}
    true_reader = AnnotationReader(columns, need_audio=False)
    found_reader = AnnotationReader(found_columns, need_audio=False)
    found_source = load_found_events(_convert_source(found), found_reader)
    true_source = load_true_events(_convert_source(truth), found_source, true_reader)
    true_reader.check_columns_found(found_reader)

    pairs = pair_recordings(true_source, found_source)
    if coverage is None:
        check_complete_truth(true_source, {pair.path: pair.found_events for pair in pairs})
    else:
        ranges = read_coverage(coverage, [pair.path for pair in pairs])
        pairs = [replace(pair, ranges=ranges[pair.path]) for pair in pairs]
    if pairs and not (pairs := [pair for pair in pairs if len(pair.ranges)]):
        raise DataError("The truth covers no time: no window is labelled, or no range is listed.")

    assignment = assign_classes(
        {row.label for pair in pairs for row in pair.true_events if row.label},
        {row.label for pair in pairs for row in pair.found_events if row.label},
        found.classes if isinstance(found, Detection) else found_source.list_searched_classes(),
        deduplicate_names(classes),
    )
    if "label" not in (columns or {}):
        check_unmapped_labels(true_source, assignment.classes)
    if count := sum(not row.label for pair in pairs for row in pair.found_events):
        _log.warning("Skipped %d found events without a label, because others have one.", count)
    scores = compute_event_scores(pairs, assignment)
    if any(each.path and is_detector_output(each.path) for each in true_source.sets):
        _log.warning(
            "%s is detect's unedited output, so these scores are agreement between two runs, not "
            "accuracy.",
            truth,
        )
        return replace(scores, truth_is_detector_output=True)
    return scores


def _convert_source(source: PathInput | DataFrameInput | Detection) -> Path | pl.DataFrame:
    if isinstance(source, Detection):
        return source.events
    converted = convert_pandas(source)
    return converted if isinstance(converted, pl.DataFrame) else Path(converted)
