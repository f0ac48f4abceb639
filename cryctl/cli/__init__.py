"""The command line. It only parses and prints; each command imports its operation when it runs."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from cryctl import __version__
from cryctl.cli import (
    adapt,
    demo,
    describe,
    detect,
    estimate,
    evaluate,
    export,
    extract,
    inspect,
    monitor,
    plugins,
    predict,
    review,
    train,
)
from cryctl.cli.parsing import StrictCommand
from cryctl.errors import CryctlError, redact_credentials

_LIBRARY_ENVIRONMENT = {
    # BLAS would start one thread per core on import, and the workers use none of them.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # Otherwise polars queues batches and keeps freed ones for each thread, so memory is not flat.
    "POLARS_INFLIGHT_SINK_MORSEL_LIMIT": "1",
    "_RJEM_MALLOC_CONF": "narenas:1",
    # polars panics on some damaged Parquet files, which are reported as bad data.
    "RUST_BACKTRACE": "0",
}

# Plain help, since Rich's takes twice as long to start.
app = typer.Typer(
    name="cryctl",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "detect": detect.detect,
    "review": review.review,
    "estimate": estimate.estimate,
    "adapt": adapt.adapt,
    "monitor": monitor.monitor,
    "extract": extract.extract,
    "train": train.train,
    "eval": evaluate.evaluate,
    "predict": predict.predict,
    "describe": describe.describe,
    "inspect": inspect.inspect,
    "export": export.export,
    "plugins": plugins.plugins,
    "demo": demo.demo,
}
for name, function in _COMMANDS.items():
    app.command(name, cls=StrictCommand)(function)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"cryctl {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find, classify and measure infant cries and other vocal sounds.

    \b
    Minutes of crying in long recordings, corrected by listening to a sample:
      cryctl detect recordings/
      cryctl review recordings/
      cryctl estimate review.csv
    An alert from a camera or microphone:
      cryctl monitor rtsp://camera.local/stream --mqtt mqtt://homeassistant.local
    A classifier, in a directory whose manifest.csv names labels and speakers:
      cryctl extract
      cryctl train --plugin stbf
      cryctl eval --metric uarmax
    """


def main() -> None:
    """Run a command. The exit status is 0 on success, 1 for bad data and 2 for bad usage."""
    os.environ.update(_LIBRARY_ENVIRONMENT)
    # Imports make many objects and no garbage; by default, collecting takes a tenth of their time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Freeing one large block raises glibc's mmap and trim thresholds, so that arrays reuse pages.
    bytes(30 << 20)
    logger = logging.getLogger("cryctl")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, _exit_on_signal)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as cryctl reads it back, whatever the locale
    try:
        app(prog_name="cryctl", windows_expand_args=False)
    except CryctlError as error:
        _exit_with_error(error, error.exit_status)
    except MemoryError:
        _exit_with_error("Out of memory. Use fewer --jobs, or fewer or shorter clips.", 1)
    except OSError as error:  # such as a full disk behind standard output
        _exit_with_error(error, 1)


def _exit_on_signal(signal_number: int, frame: object) -> NoReturn:
    """Unwind as for Ctrl-C, so that temporary files are removed."""
    sys.exit(128 + signal_number)


def _exit_with_error(message: object, status: int) -> NoReturn:
    typer.echo(redact_credentials(f"Error: {message}"), err=True)
    sys.exit(status)
