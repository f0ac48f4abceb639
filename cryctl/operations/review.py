"""``review``: draws, extends or copies a sample of windows, and serves the labelling page."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from os import PathLike
from pathlib import Path

import polars as pl

from cryctl.corpus.grouping import resolve_grouping_columns
from cryctl.corpus.options import PathInput
from cryctl.detection.files import scan_files
from cryctl.detection.recordings import RecordingData, RecordingSet, StartTimes, read_recordings
from cryctl.detection.scanning import DEFAULT_DETECTOR, Scanner, ScanResult, create_scanner
from cryctl.errors import DataError, UsageError
from cryctl.model.trained import ModelInput, TrainedModel
from cryctl.operations.arguments import Names, check_seed, deduplicate_names
from cryctl.outputs import check_output
from cryctl.review.columns import ORDER, SAMPLE_FRAME, STRATUM, TOTAL_WINDOWS
from cryctl.review.extension import copy_review, extend_review
from cryctl.review.frame import (
    SampleDesign,
    SamplingFrame,
    build_frame,
    list_clock_columns,
    list_manifest_columns,
    read_frame,
)
from cryctl.review.grid import WINDOW_SECONDS, build_grid, flag_trained_windows
from cryctl.review.labels import resolve_page_labels
from cryctl.review.table import ReviewTable, check_review_suffix, read_review, write_review
from cryctl.tables.headers import make_column_key
from cryctl.tables.table_io import READABLE_SUFFIXES, read_table
from cryctl.workers import Workers

DEFAULT_COUNT = 200
MAX_COUNT = 100_000
_DEFAULT_OUTPUT = Path("review.csv")
_MAX_SILENT_REMAINDER_FRACTION = 0.01

_log = logging.getLogger(__name__)


def create_review(
    data: RecordingData,
    *,
    output: PathInput | None = None,
    model: ModelInput | None = None,
    count: int | None = None,
    by: str | None = None,
    seed: int | None = None,
    detector_class: str | None = None,
    speaker: str | None = None,
    columns: Mapping[str, str] | None = None,
    start_time: StartTimes = (),
    time_format: str | None = None,
    timezone: str | tzinfo | None = None,
    channel: int | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    serve: bool = False,
    labels: Names = (),
    port: int = 0,
    open_browser: bool = True,
) -> pl.DataFrame:
    """Draw a stratified random sample of two-second windows to be labelled.

    Labels are never replaced. If ``output`` holds a review of the same recordings, it is kept,
    and extended if ``count`` is larger.

    Args:
        data: Recordings, directories, manifests or data frames. Or an existing review, which is
            resumed or, with another ``output``, copied without its labels for a second listener.
        output: The CSV file to write; ``review.csv`` by default. The sampling frame is written
            beside it.
        model: The detector whose scores define the strata: a name, a file or a trained model.
        count: The number of windows; 200 for a new review.
        by: A manifest column, ``path``, ``date`` or ``hour``, whose groups get equal shares.
        seed: The random seed; 0 for a new review.
        detector_class: The model's class to stratify by; by default the first that it reports.
        speaker: A regular expression whose first group extracts the speaker from a file name.
        columns: Maps a role, such as ``"path"``, to the manifest's column for it.
        start_time: The clock time at which all recordings start, or one for each.
        time_format: A ``strptime`` pattern that extracts the start time from a file name.
        timezone: The IANA time zone of the start times.
        channel: The 1-based channel index; by default the channels are averaged.
        skip_bad: Skip unreadable recordings.
        jobs: The maximum thread count.
        scheduler: The address of a Dask scheduler to scan on.
        serve: Serve the labelling page on the loopback interface, until it is closed with its
            Finish button or by Ctrl-C. Needs the ``review`` extra.
        labels: The labels that the page offers beside ``unsure``.
        port: The page's TCP port; by default any free one.
        open_browser: Open the page in the default browser.

    Returns:
        The review's rows.
    """
    if count is not None and not 1 <= count <= MAX_COUNT:
        raise UsageError(f"--count is {count}; expected 1 to {MAX_COUNT}.")
    check_seed(seed or 0)
    page_labels = resolve_page_labels(deduplicate_names(labels))
    if serve:
        # Imported now, so that a missing extra is reported before the scan.
        from cryctl.review.server import serve_review
    request = _SampleRequest(model, detector_class, by, seed, channel)
    source = _find_review_path(data)
    path = Path(output) if output is not None else source or _DEFAULT_OUTPUT
    check_review_suffix(path)
    if source:
        if speaker or columns or start_time or time_format or timezone:
            raise UsageError(
                f"{source} is a review, so --speaker, --column, --start-time, --time-format and "
                "--timezone have no effect; expected them with recordings."
            )
        _resume_review(source, path, request, count)
    else:
        recordings = read_recordings(
            data,
            speaker=speaker,
            columns=columns,
            start_time=start_time,
            time_format=time_format,
            timezone=timezone,
        )
        check_output(path, recordings.input_paths)
        existing = _read_existing_review(path)
        if existing and existing.rows["label"].count():
            extend_review(existing, _check_same_sample(existing, recordings, request), path, count)
        else:
            with Workers(jobs, scheduler) as workers:
                scan = partial(
                    scan_files, paths=recordings.paths, workers=workers, skip_bad=skip_bad
                )
                _draw_review(path, recordings, request, count or DEFAULT_COUNT, scan, existing)
    if serve:
        serve_review(path, labels=page_labels, port=port, open_browser=open_browser)
    review = read_review(path)
    if review.frame_path is None:
        return review.rows
    # Like the recordings' paths, so that the data frame is valid in any working directory.
    return review.rows.with_columns(pl.lit(str(review.frame_path.resolve())).alias(SAMPLE_FRAME))


@dataclass(frozen=True)
class _SampleRequest:
    """The options that determine a sample; ``None`` where they were not given."""

    model: ModelInput | None
    detector_class: str | None
    by: str | None
    seed: int | None
    channel: int | None

    @property
    def detector(self) -> str | None:
        """The model's name, as a review records it."""
        if isinstance(self.model, TrainedModel):
            return repr(self.model)
        return None if self.model is None else Path(self.model).as_posix()

    def list_conflicts(self, design: SampleDesign) -> list[str]:
        """Describe each given option that differs from ``design``."""
        pairs = {
            "--model": (self.detector, design.detector),
            "--class": (self.detector_class, design.detector_class),
            "--by": (self.by and self.by.casefold(), design.by and design.by.casefold()),
            "--seed": (self.seed, design.seed),
            "--channel": (self.channel, design.channel),
        }
        return [
            f"{option} was {'not given' if stored is None else stored}, not {given}"
            for option, (given, stored) in pairs.items()
            if given not in (None, stored)
        ]


def _find_review_path(data: RecordingData) -> Path | None:
    """Return the path of ``data`` if it is a review, and ``None`` if it lists recordings."""
    items = list(data) if isinstance(data, list | tuple) else [data]
    paths = [Path(item) for item in items if isinstance(item, str | PathLike)]
    reviews = [path for path in paths if _is_review(path)]
    if reviews and len(items) > 1:
        raise UsageError(f"{reviews[0]} is a review; expected it alone, or with -o after DATA.")
    return reviews[0] if reviews else None


def _is_review(path: Path) -> bool:
    if path.suffix.lower() not in READABLE_SUFFIXES or not path.is_file():
        return False
    names = set(map(make_column_key, read_table(path, arrays=False).columns))
    return not names.isdisjoint({ORDER, STRATUM})


def _resume_review(source: Path, path: Path, request: _SampleRequest, count: int | None) -> None:
    review = read_review(source)
    frame = read_frame(review)
    if frame and (conflicts := request.list_conflicts(frame.design)):
        raise _make_conflict_error(source, conflicts)
    if path.exists() and path.samefile(source):
        extend_review(review, frame, path, count)
    else:
        copy_review(review, frame, path, count)


def _read_existing_review(path: Path) -> ReviewTable | None:
    if not path.is_file() or not path.stat().st_size:
        return None
    if not _is_review(path):
        raise UsageError(f"{path} exists, and is not a review. Choose another output with -o.")
    return read_review(path)


def _check_same_sample(
    review: ReviewTable, recordings: RecordingSet, request: _SampleRequest
) -> SamplingFrame:
    """Return the review's frame, unless the request would have drawn another sample."""
    frame = read_frame(review)
    if frame is None:
        name = review.get_design_value(SAMPLE_FRAME)
        raise _make_conflict_error(review.name, [f"its sampling frame {name} is missing"])
    conflicts = request.list_conflicts(frame.design)
    if frame.design.recordings_digest != _compute_digest(recordings):
        conflicts.append("the recordings' names or sizes differ")
    if conflicts:
        raise _make_conflict_error(review.name, conflicts)
    return frame


def _make_conflict_error(path: object, conflicts: Sequence[str]) -> UsageError:
    return UsageError(
        f"{path} already holds a review, and {'; '.join(conflicts)}. Resume it with "
        f"'cryctl review {path}', or draw a new sample from the recordings into another file."
    )


def _draw_review(
    path: Path,
    recordings: RecordingSet,
    request: _SampleRequest,
    count: int,
    scan: Callable[..., list[ScanResult]],
    unlabelled: ReviewTable | None,
) -> None:
    """Scan the recordings, and write a review in place of the ``unlabelled`` one, if any."""
    manifest_columns = list_manifest_columns(recordings)
    by = None
    if request.by is not None:
        choices = ("path", *manifest_columns, *list_clock_columns(recordings))
        by, *others = resolve_grouping_columns([request.by], choices)
        if others:
            raise UsageError(f"--by is '{request.by}'; expected one column.")
    classes = () if request.detector_class is None else [request.detector_class]
    scanner = create_scanner(request.model, classes=classes, keep_scores=True)
    label = min(scanner.classes, key=lambda name: not name.lower().startswith("cry"))
    design = SampleDesign(
        detector=request.detector or DEFAULT_DETECTOR,
        detector_class=label,
        detector_threshold=scanner.hysteresis.threshold,
        seed=request.seed or 0,
        initial_count=count,
        by=by,
        channel=request.channel,
        recordings_digest=_compute_digest(recordings),
        manifest_columns=manifest_columns,
    )
    # With the same strata as before, a larger count extends the sample instead of redrawing it.
    if unlabelled and (previous := read_frame(unlabelled)):
        initial_count = min(count, previous.design.initial_count)
        if replace(previous.design, initial_count=count) == design:
            design = replace(design, initial_count=initial_count)
    results = scan(scanner, channel=scanner.model.resolve_channel(request.channel))
    frame = build_frame(recordings, _build_grids(scanner, results, label), design, count)
    rows = frame.select_review_rows(count, frame.write(path))
    write_review(rows, path)
    _log.info("Sampled %d of %d windows into %s.", rows.height, rows[TOTAL_WINDOWS][0], path)


def _build_grids(
    scanner: Scanner, results: Sequence[ScanResult], label: str
) -> dict[str, pl.DataFrame]:
    grids = {result.path: build_grid(scanner, result, label) for result in results}
    grids = {
        path: flag_trained_windows(grid, scanner.model, Path(path))
        for path, grid in grids.items()
        if grid.height
    }
    if not grids:
        longest = max(results, key=lambda result: result.seconds)
        raise DataError(
            f"The longest recording, {longest.path}, lasts {longest.seconds:.2f} s; expected at "
            f"least one window of {WINDOW_SECONDS} s."
        )
    recorded_seconds = sum(result.recorded_seconds for result in results)
    remainder = recorded_seconds - WINDOW_SECONDS * sum(grid.height for grid in grids.values())
    if remainder > _MAX_SILENT_REMAINDER_FRACTION * recorded_seconds:
        _log.warning(
            "The ends of the recordings that do not fill a window are outside the review and its "
            "estimates: %.1f of %.1f s.",
            remainder,
            recorded_seconds,
        )
    return grids


def _compute_digest(recordings: RecordingSet) -> str:
    entries = []
    for path in recordings.paths:
        with suppress(OSError):  # The scan reports it.
            entries.append((path.name, path.stat().st_size))
    return hashlib.sha256(ascii(sorted(entries)).encode()).hexdigest()[:16]
