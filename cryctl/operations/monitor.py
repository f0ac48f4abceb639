"""``monitor``: alerts on a live stream while the crying is in progress."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from threading import Event
from typing import BinaryIO

from threadpoolctl import threadpool_limits

from cryctl.errors import UsageError
from cryctl.model.trained import ModelInput
from cryctl.monitor.alerts import AlertRule
from cryctl.monitor.clips import DEFAULT_LIMIT_MB, ClipRecorder
from cryctl.monitor.loop import iter_detections
from cryctl.monitor.messages import Message
from cryctl.monitor.mqtt import MqttSink
from cryctl.monitor.sinks import CallbackSink, CommandSink, Sink, WebhookSink
from cryctl.monitor.sources import resolve_source
from cryctl.monitor.stream_detector import (
    DEFAULT_STALL_TIMEOUT,
    DEFAULT_STATUS_INTERVAL,
    StreamDetector,
)


def run_monitor(
    source: str | PathLike[str] | BinaryIO,
    *,
    model: ModelInput | None = None,
    classes: str | Sequence[str] = (),
    threshold: float | None = None,
    rate: int | None = None,
    channel: int | None = None,
    alert_after: float = AlertRule.alert_after,
    alert_window: float = AlertRule.alert_window,
    clear_after: float = AlertRule.clear_after,
    stall_timeout: float = DEFAULT_STALL_TIMEOUT,
    status_interval: float = DEFAULT_STATUS_INTERVAL,
    name: str = "nursery",
    mqtt: str | None = None,
    mqtt_ca_file: str | PathLike[str] | None = None,
    webhook: str | None = None,
    command: str | Sequence[str] | None = None,
    save_clips: str | PathLike[str] | None = None,
    save_limit: float = DEFAULT_LIMIT_MB,
    on_message: Callable[[Message], None] | None = None,
    stop: Event | None = None,
) -> None:
    """Monitor a source until it ends or ``stop`` is set. Network sources and devices never end.

    Args:
        source: ``"-"``, a binary stream, a file, an RTSP or HTTP URL, or a capture device such as
            ``"alsa:default"``.
        model: A model's name, file or ``TrainedModel``; by default the built-in detector.
        classes: The classes that count as crying; by default those that ``detect`` reports.
        threshold: The score that starts an event; by default the model's.
        rate: The sample rate of a pipe of raw mono 16-bit samples, in Hz.
        channel: The channel to use, from 1; by default the mean of the channels.
        alert_after: The seconds of crying within ``alert_window`` that raise an alert.
        alert_window: The length of that sliding window, in seconds.
        clear_after: The seconds without crying that clear an alert.
        stall_timeout: The seconds without audio, or of digital silence, that lose the stream.
        status_interval: The seconds between ``status`` messages.
        name: The monitor's name, in MQTT topics and the names of saved clips.
        mqtt: The broker's ``mqtt://`` or ``mqtts://`` URL.
        mqtt_ca_file: The certificate of a private certificate authority, for ``mqtts://``.
        webhook: A URL to which every message but ``status`` is posted as JSON.
        command: A program that is run for every message but ``status``, as in ``--exec``.
        save_clips: A directory in which to save the audio around each alert.
        save_limit: The megabytes of clips above which the oldest are deleted.
        on_message: Called with every message; for a live source, on another thread.
        stop: An event that ends the run when it is set.
    """
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise UsageError(f"--name is '{name}'; expected up to 64 ASCII letters, digits, _ and -.")
    stop = stop or Event()
    detector = StreamDetector(
        model,
        classes=classes,
        threshold=threshold,
        alert_after=alert_after,
        alert_window=alert_window,
        clear_after=clear_after,
        stall_timeout=stall_timeout,
        status_interval=status_interval,
    )
    audio = resolve_source(source, rate, stall_timeout)
    with ExitStack() as resources:

        def open_sink[T: Sink | ClipRecorder](sink: T) -> T:
            return resources.enter_context(closing(sink))

        handlers, notifiers, recorder = [], [], None
        if on_message:
            # A file waits for a slow reader; live audio cannot.
            is_live = audio.is_live
            handlers.append(
                open_sink(CallbackSink(on_message, stop)).send if is_live else on_message
            )
        if webhook:
            notifiers.append(open_sink(WebhookSink(webhook)).send)
        if command is not None:
            notifiers.append(open_sink(CommandSink(command)).send)
        if save_clips is not None:
            recorder = open_sink(ClipRecorder(Path(save_clips), name, alert_window, save_limit))
        if mqtt:
            ca_file = None if mqtt_ca_file is None else Path(mqtt_ca_file)
            handlers.append(open_sink(MqttSink(mqtt, name, ca_file)).send)
        resources.enter_context(threadpool_limits(1))
        try:
            for samples, messages in iter_detections(
                audio,
                detector,
                stop,
                channel=detector.channel if channel is None else channel,
                stall_timeout=stall_timeout,
                status_interval=status_interval,
            ):
                if recorder:
                    recorder.push_samples(samples, messages)
                for message in messages:
                    for send in handlers if message.type == "status" else [*notifiers, *handlers]:
                        send(message)
        finally:
            # A remote receiver cannot see the process exit, and would assume a quiet baby.
            for message in (
                detector.report_stream_lost("the monitor stopped") if audio.is_live else ()
            ):
                for send in notifiers:
                    send(message)
