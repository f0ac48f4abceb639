"""``cryctl monitor``."""

import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cryctl.cli import options
from cryctl.cli.printing import print_line

if TYPE_CHECKING:
    from cryctl.monitor.messages import Message

_METER_INTERVAL_S = 0.2
_METER_WIDTH = 16
_METER_FLOOR_DBFS = -80
_ERASE_LINE = "\r\x1b[K"


def _declare_seconds(help: str, **keywords: Any) -> Any:
    return typer.Option(metavar="SECONDS", help=help, **keywords)


def monitor(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            envvar="CRYCTL_SOURCE",
            help="- for standard input, a file, an rtsp:// or http(s):// URL, or a capture device "
            "such as alsa:default.",
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="An installed or trained model. [default: cry]"),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="LABEL", help="A class that counts as crying. Repeatable."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="The score that starts an event.")
    ] = None,
    alert_after: Annotated[float, _declare_seconds("Alert after this much crying...")] = 10,
    alert_window: Annotated[float, _declare_seconds("...within this sliding window.")] = 20,
    clear_after: Annotated[float, _declare_seconds("Clear after this long without crying.")] = 30,
    stall_timeout: Annotated[
        float, _declare_seconds("The stream is lost after this long without audio, or of zeros.")
    ] = 10,
    status_interval: Annotated[float, _declare_seconds("The time between status lines.")] = 5,
    mqtt: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="CRYCTL_MQTT", help="Publish to mqtt://HOST:PORT or mqtts://..."
        ),
    ] = None,
    mqtt_ca_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trust this authority for mqtts://.")
    ] = None,
    webhook: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="CRYCTL_WEBHOOK", help="POST each message as JSON."),
    ] = None,
    command: Annotated[
        str | None,
        typer.Option(
            "--exec",
            metavar="COMMAND",
            help="Run this, without a shell, with each message on its standard input.",
        ),
    ] = None,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The name in MQTT topics and clips.")
    ] = "nursery",
    save_clips: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Save the audio around each alert.")
    ] = None,
    save_limit: Annotated[
        float, typer.Option(metavar="MB", help="Delete the oldest saved clips above this size.")
    ] = 500,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="Standard input is raw mono 16-bit samples at this rate."),
    ] = None,
    channel: options.Channel = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON lines on a terminal too.")
    ] = False,
) -> None:
    """Alert while a baby is crying on a camera, microphone or other live stream.

    It prints JSON lines, or a level and score meter on a terminal. cryctl is not a safety device.

    \b
    Examples:
      cryctl monitor rtsp://camera.local/stream --mqtt mqtt://homeassistant.local
      cryctl monitor alsa:default --exec ./notify.sh --save-clips alerts/
      arecord -q -f S16_LE -r 16000 -t raw | cryctl monitor - --rate 16000
    """
    from cryctl.operations.monitor import run_monitor

    has_meter, stop = sys.stdout.isatty() and not as_json, Event()
    with ExitStack() as cleanup:
        for number in (signal.SIGINT, signal.SIGTERM):
            cleanup.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        if has_meter:
            cleanup.callback(print, _ERASE_LINE, end="", flush=True)
        run_monitor(
            source,
            model=model,
            classes=classes or (),
            threshold=threshold,
            rate=rate,
            channel=channel,
            alert_after=alert_after,
            alert_window=alert_window,
            clear_after=clear_after,
            stall_timeout=stall_timeout,
            status_interval=_METER_INTERVAL_S if has_meter else status_interval,
            name=name,
            mqtt=mqtt,
            mqtt_ca_file=mqtt_ca_file,
            webhook=webhook,
            command=command,
            save_clips=save_clips,
            save_limit=save_limit,
            on_message=_print_meter if has_meter else _print_json_line,
            stop=stop,
        )


def _print_json_line(message: Message) -> None:
    sys.stdout.write(f"{message.to_json()}\n")
    sys.stdout.flush()


def _print_meter(message: Message) -> None:
    details = message.details
    print(_ERASE_LINE, end="")
    if message.type != "status":
        note = details.get("reason") or (
            f"score {details['score']:.2f}" if "score" in details else ""
        )
        print_line(f"{message.time[11:19]}  {message.type.replace('_', ' ')}  {note}".rstrip())
    elif not details["available"] or details["level"] is None:
        print("UNAVAILABLE: the stream is lost", end="")
    else:
        level, score = details["level"], details["score"]
        state = "ALERT" if details["alert"] else "crying" if details["crying"] else "listening"
        level_bar, score_bar = _format_bar(1 - level / _METER_FLOOR_DBFS), _format_bar(score)
        print(f"level {level_bar} {level:4.0f} dB  score {score_bar} {score:.2f}  {state}", end="")
    sys.stdout.flush()


def _format_bar(fraction: float) -> str:
    return ("█" * round(min(max(fraction, 0), 1) * _METER_WIDTH)).ljust(_METER_WIDTH, "·")
