"""Standard input, signals and incremental output for ``cryctl detect -``."""

import io
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cryctl.cli.detection_tables import format_offset
from cryctl.cli.printing import print_line
from cryctl.detection.recordings import RecordingSet
from cryctl.detection.result import build_event_table
from cryctl.detection.scanning import Event
from cryctl.tables.table_io import format_csv

_DUPLICATE_SIGNAL_SECONDS = 1.0
"""`timeout` and `uv run` deliver one interruption twice: to the process, and to its group."""


class LiveSession:
    """Prints each event as it ends, and turns an interruption into the end of the stream."""

    def __init__(self, recordings: RecordingSet) -> None:
        self.stop = threading.Event()
        self.event_count = 0
        self.exit_status = 0
        """128 plus the number of the signal that stopped the stream, or 1 for a closed pipe."""
        self._recordings = recordings

    def open_input(self) -> io.BufferedReader:
        """Open standard input anew: Python aborts on exit if a thread is reading its buffer."""
        raw = io.FileIO(sys.stdin.fileno(), closefd=False)
        raw.name = "standard input"
        return io.BufferedReader(raw)

    @contextmanager
    def handle_signals(self) -> Iterator[None]:
        """Set ``stop`` on SIGINT or SIGTERM. A later signal aborts the run."""
        abort_after = math.inf

        def request_stop(number: int, frame: object) -> None:
            nonlocal abort_after
            self.exit_status = 128 + number
            if time.monotonic() > abort_after:
                sys.exit(self.exit_status)
            abort_after = min(abort_after, time.monotonic() + _DUPLICATE_SIGNAL_SECONDS)
            self.stop.set()

        with ExitStack() as handlers:
            for number in signal.SIGINT, signal.SIGTERM:
                handlers.callback(signal.signal, number, signal.signal(number, request_stop))
            yield

    def print_event(self, event: Event) -> None:
        table = build_event_table([event], self._recordings)
        try:
            if sys.stdout.isatty():
                span = f"{format_offset(event.start)} to {format_offset(event.end)}"
                clock = f"  {table['time'].item()}" if "time" in table.columns else ""
                print_line(f"{span}  {event.label}  {event.score:.2f}{clock}")
            else:
                sys.stdout.write(format_csv(table, header=not self.event_count))
            sys.stdout.flush()
        except BrokenPipeError:
            # Ctrl-C also ends the next process of a pipeline. The output files are still due.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self.exit_status = self.exit_status or 1
            self.stop.set()
        self.event_count += 1
