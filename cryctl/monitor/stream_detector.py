"""The push interface: from samples to messages.

Scores and level frames each become available at a fixed sample position. Processing them in the
order of those positions makes the messages independent of the chunk size.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cryctl.audio.conversion import SampleConverter
from cryctl.audio.scaling import has_int16_scale
from cryctl.detection.scanning import ScanUpdate, Transition, create_scanner
from cryctl.errors import DataError, UsageError
from cryctl.model.trained import ModelInput
from cryctl.monitor.alerts import AlertRule, AlertTracker, check_seconds
from cryctl.monitor.messages import Message, MessageType
from cryctl.plugin.contracts import RATE, Floats

DEFAULT_STALL_TIMEOUT = 10.0
DEFAULT_STATUS_INTERVAL = 5.0

_FRAME_SAMPLES = RATE // 10
_MAX_BATCH_SAMPLES = 30 * RATE
_MAX_CHANNELS = 64
_MIN_LEVEL_DBFS = -120.0
# A third of a 16-bit step, peak to peak. A dead A-law source sends a constant that is not zero.
_MAX_CONSTANT_RANGE = 1e-5
_TRANSITION, _STEP, _FRAME = range(3)


class StreamDetector:
    """Detects crying in audio that is pushed in chunks of any size, in constant memory.

    Its messages are those of ``cryctl monitor``, and its events are those of ``detect``. An
    instance is not thread-safe.

    Args:
        model: A model's name, file or ``TrainedModel``; by default the built-in detector.
        rate: The sample rate of the pushed audio, in Hz.
        classes: The classes that count as crying; by default those that ``detect`` reports.
        threshold: The score that starts an event; by default the model's.
        channel: The channel to use, from 1; by default the mean of the channels.
        alert_after: The seconds of crying within ``alert_window`` that raise an alert.
        alert_window: The length of that sliding window, in seconds.
        clear_after: The seconds without crying that clear an alert.
        stall_timeout: The seconds of digital silence after which the stream counts as lost.
        status_interval: The seconds of audio between ``status`` messages.
    """

    def __init__(
        self,
        model: ModelInput | None = None,
        rate: int = RATE,
        *,
        classes: str | Iterable[str] = (),
        threshold: float | None = None,
        channel: int | None = None,
        alert_after: float = AlertRule.alert_after,
        alert_window: float = AlertRule.alert_window,
        clear_after: float = AlertRule.clear_after,
        stall_timeout: float = DEFAULT_STALL_TIMEOUT,
        status_interval: float = DEFAULT_STATUS_INTERVAL,
    ) -> None:
        check_seconds("--stall-timeout", stall_timeout)
        check_seconds("--status-interval", status_interval)
        self._alerts = AlertTracker(AlertRule(alert_after, alert_window, clear_after))
        self._scanner = create_scanner(model, classes=classes, threshold=threshold)
        self.channel = self._scanner.model.resolve_channel(channel)
        self._rate, self._stall_timeout = rate, stall_timeout
        self._status_samples = round(status_interval * RATE)
        self._next_status = min(self._status_samples, RATE)
        self._position = 0
        self._open_events: dict[str, float] = {}
        self._lost_reason: str | None = None
        self._constant_frame_count = 0
        self._powers: list[float] = []
        self._peak_score: float | None = None
        self._last_score = 0.0
        self._messages: list[Message] = []
        self._open_stream()

    def push_samples(self, samples: ArrayLike) -> list[Message]:
        """Append audio, and return the messages that it makes certain.

        ``samples`` has the shape ``(n,)`` or ``(n, channels)``. Floats are within ±1, and integers
        are scaled by their type.
        """
        converted = self._converter.convert_block(_validate_block(samples))
        for start in range(0, len(converted), _MAX_BATCH_SAMPLES):
            self._process_samples(converted[start : start + _MAX_BATCH_SAMPLES])
        return self._take_messages()

    def flush(self) -> list[Message]:
        """End the stream, and any open event. Audio that is pushed later starts a new one."""
        self._process_samples(self._converter.flush())
        self._process_update(self._stream.flush(), [])
        self._open_stream()
        return self._take_messages()

    def report_stream_lost(self, reason: str) -> list[Message]:
        """Flush, and emit ``stream_lost`` unless the stream is lost already.

        An alert stays raised. The next audio that is not digital silence restores the stream.
        """
        self._messages = self.flush()
        self._set_lost(self._position, reason)
        return self._take_messages()

    def report_status(self) -> Message:
        """Return a ``status`` message now, for example while no audio arrives."""
        self._emit_status(self._position)
        return self._messages.pop()

    def _open_stream(self) -> None:
        self._converter = SampleConverter(self._rate, self.channel, "The stream")
        self._stream, self._origin = self._scanner.open_stream(), self._position
        self._partial_frame: Floats = np.empty(0, np.float32)

    def _process_samples(self, samples: Floats) -> None:
        first_position = self._position - len(self._partial_frame)
        self._position += len(samples)
        buffered = np.concatenate([self._partial_frame, samples])
        count = len(buffered) // _FRAME_SAMPLES
        frames = buffered[: count * _FRAME_SAMPLES].reshape(count, _FRAME_SAMPLES)
        self._partial_frame = buffered[count * _FRAME_SAMPLES :].copy()
        measures = zip(frames.var(axis=1).tolist(), np.ptp(frames, axis=1).tolist(), strict=True)
        items = [
            (first_position + index * _FRAME_SAMPLES, _FRAME, measure)
            for index, measure in enumerate(measures, 1)
        ]
        self._process_update(self._stream.push(samples), items)

    def _process_update(self, update: ScanUpdate, items: list[tuple[int, int, Any]]) -> None:
        layout, origin = self._scanner.layout, self._origin
        for transition in update.transitions:
            items.append((origin + round(transition.offset * RATE), _TRANSITION, transition))
        for index, scores in enumerate(update.scores.tolist(), update.first_step):
            position = min(origin + layout.count_required_samples(index), self._position)
            end = min(origin + (index + 1) * layout.step, self._position) / RATE
            items.append((position, _STEP, (end, scores)))
        for position, kind, item in sorted(items, key=lambda item: item[:2]):
            if kind == _TRANSITION:
                self._handle_transition(position, item)
            elif kind == _STEP:
                self._handle_step(position, *item)
            else:
                self._handle_frame(position, *item)

    def _handle_transition(self, position: int, transition: Transition) -> None:
        event, origin = transition.event, self._origin / RATE
        start, end = round(origin + event.start, 3), round(origin + event.end, 3)
        if transition.kind == "start":
            self._open_events[event.label] = start
            self._emit_message(
                "cry_start", position, label=event.label, start=start, score=event.score
            )
        else:
            del self._open_events[event.label]
            details = {"label": event.label, "start": start, "end": end, "score": event.score}
            self._emit_message("cry_end", position, **details)
        self._add_crying(position, start, end)

    def _handle_step(self, position: int, end: float, scores: list[float]) -> None:
        self._last_score = max(scores)
        self._peak_score = max(self._peak_score or 0.0, self._last_score)
        if self._open_events:
            for label, score in zip(self._scanner.classes, scores, strict=True):
                if label in self._open_events and score >= self._scanner.hysteresis.release:
                    self._add_crying(position, self._open_events[label], end)
        elif not self._lost_reason and self._alerts.add_quiet(end):
            self._emit_message("clear", position)

    def _handle_frame(self, position: int, power: float, value_range: float) -> None:
        if value_range <= _MAX_CONSTANT_RANGE:
            self._constant_frame_count += 1
            if self._constant_frame_count * _FRAME_SAMPLES >= self._stall_timeout * RATE:
                self._set_lost(position, f"digital silence for {self._stall_timeout:g} s")
        else:
            self._constant_frame_count = 0
            if self._lost_reason:
                self._lost_reason = None
                self._alerts.restart_quiet_period(position / RATE)
                self._emit_message("stream_restored", position)
        self._powers.append(power)
        if position >= self._next_status:
            self._next_status = (position // self._status_samples + 1) * self._status_samples
            self._emit_status(position)

    def _add_crying(self, position: int, start: float, end: float) -> None:
        if self._alerts.add_crying(start, end):
            seconds = round(self._alerts.measure_crying(end), 3)
            self._emit_message("alert", position, crying_seconds=seconds)

    def _set_lost(self, position: int, reason: str) -> None:
        if not self._lost_reason:
            self._emit_message("stream_lost", position, reason=reason)
        self._lost_reason = reason

    def _emit_status(self, position: int) -> None:
        level = score = None
        if self._powers:
            power = max(math.fsum(self._powers) / len(self._powers), 10 ** (_MIN_LEVEL_DBFS / 10))
            level = round(10 * math.log10(power), 1)
            score = self._last_score if self._peak_score is None else self._peak_score
        self._powers, self._peak_score = [], None
        self._emit_message(
            "status",
            position,
            level=level,
            score=score,
            threshold=self._scanner.hysteresis.threshold,
            crying=bool(self._open_events),
            crying_seconds=round(self._alerts.measure_crying(position / RATE), 3),
            alert=self._alerts.is_alerting,
            available=not self._lost_reason,
            **({"reason": self._lost_reason} if self._lost_reason else {}),
        )

    def _emit_message(self, message_type: MessageType, position: int, **details: Any) -> None:
        self._messages.append(Message(message_type, round(position / RATE, 3), details))

    def _take_messages(self) -> list[Message]:
        messages, self._messages = self._messages, []
        return messages


def _validate_block(samples: ArrayLike) -> NDArray[Any]:
    block = np.asarray(samples)
    block = block[:, None] if block.ndim == 1 else block
    if block.ndim != 2 or not 0 < block.shape[1] <= _MAX_CHANNELS:
        raise UsageError(f"samples has shape {block.shape}; expected (n,) or (n, channels).")
    is_wide_integer = block.dtype.kind != "f" and block.itemsize > 4
    if block.dtype.kind not in "fiu" or is_wide_integer:
        raise UsageError(f"samples has dtype {block.dtype}; expected floats, int16 or int32.")
    # Rescaling such a chunk would make the result depend on where the chunks end.
    if block.size and has_int16_scale([block], block.dtype):
        raise DataError(
            f"samples has dtype {block.dtype} but 16-bit values. Cast it to int16, or pass floats "
            "within ±1."
        )
    return block
