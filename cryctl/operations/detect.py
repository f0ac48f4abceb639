"""``detect``: finds events in recordings of any length, or in a live stream."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from cryctl.annotations.writing import AnnotationDestination
from cryctl.audio.decoder import get_source_name
from cryctl.audio.samples import convert_array, convert_blocks, decode_blocks
from cryctl.corpus.options import PathInput
from cryctl.detection.blocks import iter_buffered_blocks
from cryctl.detection.bouts import BOUT_GAP, validate_bout_gap
from cryctl.detection.files import scan_array, scan_files
from cryctl.detection.recordings import (
    STREAM,
    RecordingData,
    RecordingSet,
    StartTimes,
    create_stream_recording,
    read_recordings,
)
from cryctl.detection.result import Detection
from cryctl.detection.scanning import Event, create_scanner
from cryctl.detection.summary import resolve_summary_columns
from cryctl.errors import UsageError
from cryctl.model.trained import TrainedModel
from cryctl.operations.arguments import Names, deduplicate_names
from cryctl.outputs import check_outputs
from cryctl.plugin.contracts import RATE
from cryctl.report import check_report
from cryctl.tables.table_io import check_table_suffix, write_table
from cryctl.workers import Workers


def detect(
    data: RecordingData | BinaryIO | NDArray[Any],
    *,
    model: PathInput | TrainedModel | None = None,
    classes: Names = (),
    threshold: float | None = None,
    release: float | None = None,
    min_length: float | None = None,
    merge_gap: float | None = None,
    hop: float | None = None,
    rate: int | None = None,
    channel: int | None = None,
    speaker: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    start_time: StartTimes = (),
    time_format: str | None = None,
    timezone: str | tzinfo | None = None,
    by: Names = (),
    bout_gap: float = BOUT_GAP,
    output: PathInput | None = None,
    format: str | None = None,
    summary: PathInput | None = None,
    scores: PathInput | bool = False,
    report: PathInput | None = None,
    on_event: Callable[[Event], None] | None = None,
    stop: threading.Event | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    skip_bad: bool = False,
) -> Detection:
    """Find events by sliding a model over audio, and summarise them.

    Args:
        data: Audio files, directories, manifests or frames; a binary stream of WAV or of raw 16-bit
            samples; or an array of samples.
        model: A model, its file, or the name of an installed one. The default is ``cry``.
        classes: The classes to report. The default is the model's.
        threshold: The score that an event must reach.
        release: The score down to which an event extends.
        min_length: The minimum duration of an event, in seconds.
        merge_gap: Events less than this many seconds apart are merged.
        hop: Seconds from one window to the next.
        rate: The sample rate of a raw stream, or of an array (16 000 by default).
        channel: The channel to use, from 1. By default the channels are averaged.
        speaker: A regular expression whose first group extracts the speaker from a file name.
        columns: The manifest's column for each role, such as ``{"speaker": "child_id"}``.
        start_time: The clock time at which every recording started, or one for each. A manifest's
            ``recorded_at`` and ``time_format`` take precedence.
        time_format: A ``strptime`` pattern that finds the start time in a file name.
        timezone: The time zone of the clock times, such as ``Europe/London``.
        by: The summary's grouping columns: the manifest's, ``path``, ``date`` or ``hour``.
        bout_gap: Events less than this many seconds apart belong to one bout.
        output: A file for the events, or a directory for one file per recording.
        format: The annotation format in an output directory.
        summary: A CSV, TSV or Parquet file for the summary.
        scores: ``True`` keeps the score at every hop. A file name also writes it.
        report: An HTML file for the report.
        on_event: Called with each event of a stream or an array, as soon as it ends.
        stop: Setting this ends a stream early: the open event is closed and outputs are written.
        jobs: The maximum thread count.
        scheduler: The address of a Dask cluster that scans the files.
        skip_bad: Skip unreadable files instead of raising.
    """
    validate_bout_gap(bout_gap)
    is_array, is_stream = isinstance(data, np.ndarray), hasattr(data, "read")
    if is_array or is_stream:
        if speaker is not None or time_format is not None or columns:
            raise UsageError(
                "--speaker, --column and --time-format need files; DATA is a stream or an array."
            )
        recordings = create_stream_recording(start_time, timezone)
    elif rate is not None:
        raise UsageError(
            f"--rate {rate} is for raw samples on standard input, as in: detect - < sound.raw"
        )
    else:
        recordings = read_recordings(
            cast("RecordingData", data),
            speaker=speaker,
            columns=columns,
            start_time=start_time,
            time_format=time_format,
            timezone=timezone,
        )
    summary_columns = resolve_summary_columns(deduplicate_names(by), recordings)
    scanner = create_scanner(
        model,
        classes=deduplicate_names(classes),
        threshold=threshold,
        release=release,
        min_length=min_length,
        merge_gap=merge_gap,
        hop=hop,
        keep_scores=bool(scores or report),
    )
    outputs = _DetectionOutputs(
        _plan_event_files(output, format, recordings),
        None if summary is None else Path(summary),
        None if isinstance(scores, bool) else Path(scores),
        None if report is None else Path(report),
    )
    outputs.check_paths([*recordings.input_paths, *filter(None, [scanner.model_path])])
    channel = scanner.model.resolve_channel(channel)

    with Workers(jobs, None if is_array or is_stream else scheduler) as workers:
        if isinstance(data, np.ndarray):
            samples = convert_array(data, RATE if rate is None else rate, channel=channel)
            results = [scan_array(scanner, STREAM, samples, workers, on_event)]
        elif is_stream:
            stream = cast("BinaryIO", data)
            blocks = iter_buffered_blocks(decode_blocks(stream, rate=rate), stop=stop)
            mono_blocks = convert_blocks(blocks, channel, get_source_name(stream))
            results = [scanner.scan(STREAM, mono_blocks, on_event)]
        else:
            paths = recordings.paths
            results = scan_files(scanner, paths, workers, channel=channel, skip_bad=skip_bad)
    detection = Detection(
        results,
        recordings,
        scanner.classes,
        "the built-in cry detector" if model is None else str(model),
        scanner.window,
        scanner.hop,
        scanner.hysteresis,
        summary_columns,
        bout_gap,
    )
    outputs.write_files(detection)
    return detection


@dataclass(frozen=True)
class _DetectionOutputs:
    """The files to write, which are checked before the scan."""

    events: AnnotationDestination | None
    summary: Path | None
    scores: Path | None
    report: Path | None

    def check_paths(self, input_paths: list[Path]) -> None:
        for table in filter(None, (self.summary, self.scores)):
            check_table_suffix(table)
        if self.report:
            check_report(self.report)
        event_files = dict.fromkeys(self.events.files.values() if self.events else ())
        other_files = filter(None, (self.summary, self.scores, self.report))
        check_outputs([*event_files, *other_files], input_paths)

    def write_files(self, detection: Detection) -> None:
        if self.events:
            self.events.write(detection.events, detection.to_annotations())
        if self.summary:
            write_table(detection.summary, self.summary)
        if self.scores:
            write_table(detection.scores, self.scores)
        if self.report:
            from cryctl.report.timeline import write_timeline_report

            write_timeline_report(detection, self.report)


def _plan_event_files(
    output: PathInput | None, format: str | None, recordings: RecordingSet
) -> AnnotationDestination | None:
    if output is None and format is not None:
        raise UsageError(f"--format {format} needs -o, with an output file or directory.")
    return None if output is None else AnnotationDestination.plan(output, format, recordings.paths)
