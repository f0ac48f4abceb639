"""Saves the audio around each alert, under a size limit."""

import logging
import re
from collections import deque
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from cryctl.audio.samples import encode_wav
from cryctl.errors import CryctlError, UsageError
from cryctl.monitor.messages import Message
from cryctl.monitor.sinks import BackgroundQueue
from cryctl.outputs import check_output, write_atomically
from cryctl.plugin.contracts import RATE, Floats

DEFAULT_LIMIT_MB = 500.0

_MARGIN_S = 10
_MAX_WINDOW_S = 120
_TIME_FORMAT = "%Y%m%d-%H%M%S"

_log = logging.getLogger(__name__)


class ClipRecorder(BackgroundQueue[tuple[str, Floats]]):
    """Keeps a ring buffer, and writes the alert window with a margin on each side as a WAV file."""

    def __init__(self, directory: Path, name: str, alert_window: float, limit_mb: float) -> None:
        self._directory, self._monitor_name = directory, name
        self._samples_before = round((min(alert_window, _MAX_WINDOW_S) + _MARGIN_S) * RATE)
        clip_mb = (2 * (self._samples_before + _MARGIN_S * RATE) + 44) / 1e6
        if not limit_mb >= clip_mb:
            raise UsageError(
                f"--save-limit is {limit_mb:g}; expected at least one clip, {clip_mb:.2f} MB."
            )
        self._limit_bytes = limit_mb * 1e6
        self._blocks: deque[Floats] = deque()
        self._start = self._end = 0
        self._pending: deque[tuple[str, int, int]] = deque()
        check_output(directory / f"{name}.wav")
        super().__init__(f"Saving clips in {directory}", max_items=20)

    def push_samples(self, samples: Floats, messages: Iterable[Message]) -> None:
        """Append audio at ``RATE``, with the messages that it produced."""
        if len(samples):
            self._blocks.append(samples)
            self._end += len(samples)
        for message in messages:
            if message.type == "alert":
                position = round(message.offset * RATE)
                start = max(position - self._samples_before, self._start)
                time = datetime.now() - timedelta(seconds=(position - start) / RATE)
                name = f"{self._monitor_name}_{time:{_TIME_FORMAT}}_{round(message.offset):08}.wav"
                self._pending.append((name, start, position + _MARGIN_S * RATE))
            elif message.type == "stream_lost":
                self._save_pending(until=round(message.offset * RATE) + _MARGIN_S * RATE)
        self._save_pending(until=self._end)
        keep_from = self._pending[0][1] if self._pending else self._end - self._samples_before
        while self._blocks and self._start + len(self._blocks[0]) <= keep_from:
            self._start += len(self._blocks.popleft())

    def close(self, timeout: float | None = None) -> None:
        self._save_pending(until=self._end + _MARGIN_S * RATE + RATE)
        super().close(timeout)

    def _save_pending(self, until: int) -> None:
        while self._pending and self._pending[0][2] <= until:
            name, start, end = self._pending.popleft()
            samples = np.concatenate(self._blocks)[start - self._start : end - self._start]
            self.send((name, samples.copy()))

    def _deliver_item(self, item: tuple[str, Floats]) -> None:
        name, content = item[0], encode_wav(item[1])
        try:
            self._delete_oldest_clips(self._limit_bytes - len(content))
            with write_atomically(self._directory / name) as temporary:
                temporary.write_bytes(content)
        except (CryctlError, OSError) as error:
            _log.warning("The clip %s was not saved: %s", name, error)

    def _delete_oldest_clips(self, max_bytes: float) -> None:
        """Delete only files that are named as this monitor's clips are."""
        pattern = re.compile(rf"{re.escape(self._monitor_name)}_\d{{8}}-\d{{6}}_\d{{8,}}\.wav")
        paths = [path for path in self._directory.glob("*.wav") if pattern.fullmatch(path.name)]
        total_bytes = 0
        for path in sorted(paths, key=lambda p: (p.stat().st_mtime_ns, p.name), reverse=True):
            total_bytes += path.stat().st_size
            if total_bytes > max_bytes:
                path.unlink()
