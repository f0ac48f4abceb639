"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type ProgressCallback = Callable[[float, str], None]
"""Takes the fraction completed, and a short note."""

_LOG_INTERVAL_S = 30
_log = logging.getLogger(__name__)


@contextmanager
def show_progress(title: str) -> Iterator[ProgressCallback]:
    """Show the progress of the block. The yielded callback is thread-safe."""
    with (_show_bar if sys.stderr.isatty() else _show_log_lines)(title) as report_progress:
        yield report_progress


@contextmanager
def _show_bar(title: str) -> Iterator[ProgressCallback]:
    from rich import progress as columns
    from rich.console import Console

    with columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.TaskProgressColumn(),
        columns.TimeRemainingColumn(),
        columns.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(title, total=1, note="")
        yield lambda fraction, note: bar.update(task, completed=fraction, note=note)


@contextmanager
def _show_log_lines(title: str) -> Iterator[ProgressCallback]:
    next_log_time = time.monotonic() + _LOG_INTERVAL_S

    def report_progress(fraction: float, note: str) -> None:
        nonlocal next_log_time
        if time.monotonic() >= next_log_time:
            next_log_time = time.monotonic() + _LOG_INTERVAL_S
            _log.info("%s: %.0f %% %s", title, 100 * fraction, note)

    yield report_progress
