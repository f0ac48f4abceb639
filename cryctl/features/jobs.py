"""Splits a source's clips into jobs that workers decode and process, and reports bad clips."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from cryctl.audio.failures import FailureReport
from cryctl.audio.segments import TimeRange, read_segments
from cryctl.errors import DataError, translate_os_errors
from cryctl.features.hashing import hash_file
from cryctl.features.source import Source
from cryctl.plugin.contracts import Floats
from cryctl.progress import show_progress
from cryctl.tables.headers import ROW_NUMBER
from cryctl.workers import Workers

# Long enough to amortise a job's overhead, which holds the GIL; short enough to balance the load.
_TARGET_JOB_S = 0.2
_MAX_CLIPS_PER_JOB = 64
_MAX_FILE_BYTES_PER_JOB = 2 << 20
_MAX_SEGMENTS_DECODED_IN_JOB = 8


class DecodedClip(NamedTuple):
    """The samples of the clip at ``row``, and the hash of its file if it has one."""

    row: int
    samples: Floats
    recording_hash: str | None


class _ReadFailure(NamedTuple):
    rows: Sequence[int]
    cause: str


type _Job = Sequence[Iterable[DecodedClip | _ReadFailure]]


@dataclass(frozen=True)
class _RecordingClips:
    """Decodes the clips of one file, on whichever thread or machine iterates over it."""

    path: str
    rows: Sequence[int]
    ranges: Sequence[TimeRange]
    channel: int | None

    def __iter__(self) -> Iterator[DecodedClip | _ReadFailure]:
        recording_hash, pending_rows = None, dict(enumerate(self.rows))
        try:
            for index, result in read_segments(self.path, self.ranges, channel=self.channel):
                if isinstance(result, DataError):
                    yield _ReadFailure([pending_rows.pop(index)], str(result))
                    continue
                if recording_hash is None:
                    with translate_os_errors(self.path):
                        recording_hash = hash_file(self.path)
                yield DecodedClip(pending_rows.pop(index), result, recording_hash)
        except DataError as error:
            yield _ReadFailure(list(pending_rows.values()) or self.rows, str(error))


def run_jobs[Result](
    source: Source,
    process_clips: Callable[[Iterable[DecodedClip]], Result],
    workers: Workers,
    rows: Sequence[int] | None = None,
    *,
    completed_count: int = 0,
    title: str = "Extracting",
) -> Iterator[Result]:
    """Yield ``process_clips`` of each group of readable clips, then report the unreadable ones.

    Each of ``rows``, by default all, is in one group, in any order. A group may be empty.
    ``completed_count`` is the number of other clips that an earlier run has processed.
    """
    rows = range(source.clips.height) if rows is None else rows
    failures = FailureReport("clips", completed_count + len(rows), source.skip_bad)
    max_clip_count = max(1, min(_MAX_CLIPS_PER_JOB, len(rows) // (4 * workers.jobs)))
    target_clip_count, clip_count = 1, 0
    jobs = _iter_jobs(source, rows, lambda: target_clip_count)
    with show_progress(title) as report_progress:
        for result, job_size, job_failures, seconds in workers.map(
            partial(_run_job, process_clips), jobs
        ):
            for failed_rows, cause in job_failures:
                message = _format_row_prefix(source, failed_rows[0]) + cause
                failures.add_failure(message, count=len(failed_rows), index=failed_rows[0])
                clip_count += len(failed_rows)
            affordable_count = round(job_size * _TARGET_JOB_S / max(seconds, 1e-6))
            target_clip_count = max(1, min(affordable_count, max_clip_count))
            clip_count += job_size
            yield result
            report_progress(min(clip_count / len(rows), 1), f"{clip_count} of {len(rows)} clips")
    failures.report_failures()


def _iter_jobs(
    source: Source, rows: Iterable[int], get_clip_count: Callable[[], int]
) -> Iterator[_Job]:
    if (arrays := source.arrays) is not None:
        yield from _group_decoded((DecodedClip(r, arrays[r], None) for r in rows), get_clip_count)
        return
    segments, rows_by_path = source.list_segments(), defaultdict(list)
    for row in rows:
        rows_by_path[segments[row][0]].append(row)
    job: list[_RecordingClips] = []
    clip_count = file_bytes = 0
    for path, file_rows in rows_by_path.items():
        ranges = [segments[row][1:] for row in file_rows]
        recording = _RecordingClips(path, file_rows, ranges, source.channel)
        size = _get_file_size(path)
        if len(file_rows) > _MAX_SEGMENTS_DECODED_IN_JOB and (
            size > _MAX_FILE_BYTES_PER_JOB // 8 or len(rows_by_path) < _MAX_CLIPS_PER_JOB
        ):
            # Decoded once, on this thread, so that all workers can share its clips.
            yield from _group_decoded(iter(recording), get_clip_count)
            continue
        job.append(recording)
        clip_count, file_bytes = clip_count + len(file_rows), file_bytes + size
        if clip_count >= get_clip_count() or file_bytes >= _MAX_FILE_BYTES_PER_JOB:
            yield job
            job, clip_count, file_bytes = [], 0, 0
    if job:
        yield job


def _group_decoded(
    clips: Iterator[DecodedClip | _ReadFailure], get_clip_count: Callable[[], int]
) -> Iterator[_Job]:
    while group := list(islice(clips, min(get_clip_count(), 2 * _MAX_SEGMENTS_DECODED_IN_JOB))):
        yield [group]


def _get_file_size(path: str) -> int:
    with suppress(OSError, ValueError):  # Decoding reports the cause.
        return os.stat(path).st_size  # noqa: PTH116 (a Path costs 5 µs a clip)
    return 0


def _run_job[Result](
    process_clips: Callable[[Iterable[DecodedClip]], Result], job: _Job
) -> tuple[Result, int, list[_ReadFailure], float]:
    """Return the result, the number of clips processed, the failures and the elapsed seconds."""
    failures, clip_count, start = [], 0, time.perf_counter()

    def iter_readable_clips() -> Iterator[DecodedClip]:
        nonlocal clip_count
        for item in chain.from_iterable(job):
            if isinstance(item, _ReadFailure):
                failures.append(item)
            else:
                clip_count += 1
                yield item

    result = process_clips(iter_readable_clips())
    return result, clip_count, failures, time.perf_counter() - start


def _format_row_prefix(source: Source, row: int) -> str:
    number = source.clips[ROW_NUMBER][row] if ROW_NUMBER in source.clips else None
    return "" if number is None else f"{source.name}, row {number}: "
