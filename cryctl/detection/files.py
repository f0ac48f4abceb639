"""Scans files and arrays in parallel: short files in batches, and long ones in sections.

Batches and sections depend only on the input, so the output is the same for any ``--jobs``.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, groupby
from pathlib import Path

from cryctl.audio.failures import FailureReport
from cryctl.detection.blocks import BLOCK_SAMPLES
from cryctl.detection.file_sections import (
    FileSection,
    SectionScores,
    plan_sections,
    score_sections,
    split_blocks,
)
from cryctl.detection.scanning import Event, EventDecoder, Scanner, ScanResult, ScanResultBuilder
from cryctl.errors import DataError
from cryctl.plugin.contracts import RATE, Floats
from cryctl.progress import ProgressCallback, show_progress
from cryctl.workers import Workers

_MAX_SMALL_FILE_BYTES = 2**20
_MAX_BATCH_FILES = 32
_MIN_BATCH_COUNT = 64
"""Small files are batched only as far as this many tasks remain for the workers."""


def scan_files(
    scanner: Scanner,
    paths: Sequence[Path],
    workers: Workers,
    *,
    channel: int | None,
    skip_bad: bool,
) -> list[ScanResult]:
    """Return the results in the order of ``paths``. All unreadable files are reported together.

    Large files are opened before any scan, and scanned last, so that errors are reported early.
    """
    sizes = {path: _get_file_size(path) for path in paths}
    indices = {path: index for index, path in enumerate(sizes)}
    failures = FailureReport("files", len(sizes), skip_bad)

    def plan_readable_files(paths: Iterable[Path]) -> Iterator[list[FileSection]]:
        for path in paths:
            try:
                yield plan_sections(path, sizes[path], scanner.layout)
            except DataError as error:
                failures.add_failure(error, index=indices[path])

    is_small = {path: 0 < size <= _MAX_SMALL_FILE_BYTES for path, size in sizes.items()}
    small = [path for path in sizes if is_small[path]]
    plans = list(plan_readable_files(path for path in sizes if not is_small[path]))
    if len(small) + len(plans) < len(sizes):
        small = [sections[0].path for sections in plan_readable_files(small)]
    batch_size = min(len(small) // _MIN_BATCH_COUNT + 1, _MAX_BATCH_FILES)
    phases: list[list[tuple[FileSection, ...]]] = [
        list(batched((FileSection(path, sizes[path]) for path in small), batch_size, strict=False)),
        list(batched(chain.from_iterable(plans), 1, strict=True)),
    ]

    results = {}
    with show_progress("Detecting") as report:
        progress = _ScanProgress(sum(sizes.values()), report, workers)
        on_progress = None if workers.remote else progress.update_position
        for tasks in filter(None, phases):
            failures.raise_unless_skipping()
            thread_count = 1 if workers.remote else workers.jobs // len(tasks)
            score_task = partial(score_sections, scanner, channel, thread_count, on_progress)
            scores = progress.track_sections(workers.map(score_task, tasks))
            for path, sections in groupby(scores, lambda each: each.section.path):
                outcome = _decode_sections(scanner, str(path), sections)
                if isinstance(outcome, DataError):
                    failures.add_failure(outcome, index=indices[path])
                else:
                    results[path] = outcome
    failures.report_failures()
    return [results[path] for path in sizes if path in results]


def scan_array(
    scanner: Scanner,
    name: str,
    samples: Floats,
    workers: Workers,
    on_event: Callable[[Event], None] | None = None,
) -> ScanResult:
    """Scan ``samples`` on the local workers, and call ``on_event`` for each event in order."""
    blocks = (samples[start:][:BLOCK_SAMPLES] for start in range(0, len(samples), BLOCK_SAMPLES))
    decoder, builder = EventDecoder(scanner, name), ScanResultBuilder(scanner, name, on_event)
    groups = ([chunk] for chunk in split_blocks(scanner.layout, blocks))
    for (scored,) in workers.map_locally(scanner.score_chunks, groups):
        builder.add_update(decoder.decode_chunk(scored))
    return builder.build_result(len(samples) / RATE)


def _decode_sections(
    scanner: Scanner, name: str, sections: Iterable[SectionScores]
) -> ScanResult | DataError:
    """Convert one file's sections to events. Sections after its actual end are ignored."""
    decoder, builder = EventDecoder(scanner, name), ScanResultBuilder(scanner, name)
    gaps: list[tuple[float, float]] = []
    for scores in sections:
        if scores.error:
            return scores.error
        gaps += scores.gaps
        for chunk in scores.chunks:
            builder.add_update(decoder.decode_chunk(chunk))
            if chunk.duration is not None:
                return builder.build_result(chunk.duration, gaps)
    raise AssertionError("the last section of a file ends with a final chunk")


class _ScanProgress:
    """Reports the fraction of bytes scanned. Worker threads update their positions."""

    def __init__(self, total_bytes: int, report: ProgressCallback, workers: Workers) -> None:
        self._report, self._workers = report, workers
        self._total_bytes, self._finished_bytes = total_bytes, 0.0
        self._partial_bytes: dict[FileSection, float] = {}

    def update_position(self, section: FileSection, seconds: float) -> None:
        self._workers.check_stopped()
        if section.seconds:
            self._partial_bytes[section] = section.byte_count * min(seconds / section.seconds, 1)
            self._report_fraction(section)

    def track_sections(self, tasks: Iterable[list[SectionScores]]) -> Iterator[SectionScores]:
        for results in tasks:
            for result in results:
                self._partial_bytes.pop(result.section, None)
                self._finished_bytes += result.section.byte_count
            self._report_fraction(results[-1].section)
            yield from results

    def _report_fraction(self, section: FileSection) -> None:
        scanned_bytes = self._finished_bytes + sum(self._partial_bytes.copy().values())
        self._report(scanned_bytes / self._total_bytes, section.path.name)


def _get_file_size(path: Path) -> int:
    """Return 0 for a file that is missing or inaccessible; opening it reports the cause."""
    try:
        return path.stat().st_size
    except OSError:
        return 0
