"""The labelling page's HTTP server.

Recordings of children are private. The server listens on the loopback interface, every URL starts
with a random token, and ``Host`` and ``Origin`` are checked against DNS rebinding and cross-site
requests. Audio is addressed by its row in the review, never by a path or a time.
"""

import logging
import os
import secrets
import shlex
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from cryctl.audio.samples import encode_wav
from cryctl.errors import CryctlError, DataError, UsageError, format_list, require_extra
from cryctl.plugin.contracts import Floats
from cryctl.review import excerpts
from cryctl.review.columns import CHANNEL
from cryctl.review.grid import WINDOW_SECONDS
from cryctl.review.label_store import LabelStore
from cryctl.review.labels import UNSURE_LABEL, assign_label_keys

with require_extra("review", "The labelling page (or pass --no-serve)"):
    import flask
    from werkzeug.serving import WSGIRequestHandler, make_server

_LOOPBACK_ADDRESS = "127.0.0.1"
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MAX_REQUEST_BYTES = 4096
_SHUTDOWN_POLL_SECONDS = 0.1

_log = logging.getLogger(__name__)


class _SilentRequestHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """Log nothing: every request line contains the token."""


class ReviewServer:
    """Serves one review. The port is bound on construction and released by ``close``."""

    def __init__(self, path: Path, labels: Sequence[str], port: int = 0) -> None:
        self.store = LabelStore(path)
        paths = dict.fromkeys(window.path for window in self.store.windows.values())
        if missing := [name for name in paths if not Path(name).is_file()]:
            raise DataError(
                f"{path}: {len(missing)} recordings do not exist: {format_list(missing, 3)}. "
                "Paths are relative to the review; move it with the recordings."
            )
        self._labels = labels
        self._loader = excerpts.ExcerptLoader(self.store.review.get_design_value(CHANNEL))
        self._token = secrets.token_urlsafe(24)
        self._launch_token: str | None = None
        try:
            # Bound here, since Werkzeug would exit the process if the port were in use.
            listener = socket.create_server((_LOOPBACK_ADDRESS, port))
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot listen on --port {port}: {error}.") from error
        self.app = self._create_app()
        with listener:
            self._server = make_server(
                _LOOPBACK_ADDRESS,
                port,
                self.app,
                threaded=True,
                request_handler=_SilentRequestHandler,
                fd=listener.fileno(),
            )
        self._origin = f"http://{_LOOPBACK_ADDRESS}:{self._server.port}"
        self.url = f"{self._origin}/{self._token}/"

    def create_launch_url(self) -> str:
        """Return a URL that redirects to ``url`` once.

        A browser's command line is visible to other users, so it must not contain the token.
        """
        self._launch_token = secrets.token_urlsafe(24)
        return f"{self._origin}/{self._launch_token}/"

    def serve_forever(self) -> None:
        """Handle requests until ``shutdown`` or Ctrl-C."""
        self._server.serve_forever(_SHUTDOWN_POLL_SECONDS)

    def shutdown(self) -> None:
        """Stop ``serve_forever`` from another thread."""
        self._server.shutdown()

    def close(self) -> None:
        """Release the port and the recordings."""
        self._server.server_close()
        self._loader.close()

    def _create_app(self) -> flask.Flask:
        prefix = f"/{self._token}"
        app = flask.Flask(__name__, static_url_path=f"{prefix}/static")
        app.config.update(
            TRUSTED_HOSTS=[_LOOPBACK_ADDRESS, "localhost"], MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES
        )
        app.before_request(self._authorise_request)
        app.after_request(_add_security_headers)
        app.register_error_handler(CryctlError, lambda error: ({"error": str(error)}, 409))
        routes: dict[tuple[str, str], Callable[..., Any]] = {
            ("GET", "/"): lambda: app.send_static_file("index.html"),
            ("GET", "/review"): self._get_review,
            ("GET", "/windows/<int:order>/audio"): self._get_audio,
            ("GET", "/windows/<int:order>/spectrogram"): self._get_spectrogram,
            ("PUT", "/windows/<int:order>/label"): self._put_label,
            ("POST", "/finish"): self._finish_review,
        }
        for (method, rule), view in routes.items():
            app.add_url_rule(prefix + rule, rule, view, methods=[method])
        return app

    def _authorise_request(self) -> Any:
        request = flask.request
        # Reading `host` checks it against TRUSTED_HOSTS. The port may differ behind an SSH tunnel.
        if request.origin not in (None, f"http://{request.host}"):
            flask.abort(403, "The request's Origin is another site.")
        token = request.path.split("/")[1].encode(errors="replace")
        if self._launch_token and secrets.compare_digest(token, self._launch_token.encode()):
            self._launch_token = None
            return flask.redirect(self.url)
        if not secrets.compare_digest(token, self._token.encode()):
            flask.abort(403, "Open the full URL that 'cryctl review' printed.")
        return None

    def _get_review(self) -> dict[str, Any]:
        """Return what the page needs. Scores and strata are withheld: they would bias labels."""
        labels = self.store.read_labels()
        keys = assign_label_keys(self._labels)
        return {
            "name": self.store.path.name,
            "estimateCommand": shlex.join(["cryctl", "estimate", str(self.store.path)]),
            "labels": [{"name": name, "key": keys[name]} for name in self._labels],
            "unsureLabel": UNSURE_LABEL,
            "windowSeconds": WINDOW_SECONDS,
            "contextSeconds": excerpts.CONTEXT_SECONDS,
            "spectrogramBins": excerpts.SPECTROGRAM_BINS,
            "maxFrequencyHz": excerpts.MAX_FREQUENCY_HZ,
            "windows": [
                {
                    "order": order,
                    "file": Path(path).name,
                    "start": start,
                    "label": labels.get(order),
                }
                for order, (path, start) in self.store.windows.items()
            ],
        }

    def _get_audio(self, order: int) -> flask.Response:
        samples = excerpts.normalise_playback_level(self._load_excerpt(order))
        return flask.Response(encode_wav(samples), mimetype="audio/wav")

    def _get_spectrogram(self, order: int) -> flask.Response:
        levels = excerpts.compute_spectrogram(self._load_excerpt(order))
        return flask.Response(levels, mimetype="application/octet-stream")

    def _put_label(self, order: int) -> tuple[str, int]:
        body = flask.request.get_json()
        if order not in self.store.windows:
            flask.abort(404)
        if not isinstance(body, dict) or body.get("label", "") not in (None, *self._labels):
            flask.abort(400, f"Expected a label of null or one of {', '.join(self._labels)}.")
        self.store.save_label(order, body["label"])
        return "", 204

    def _finish_review(self) -> flask.Response:
        response = flask.Response(status=204)
        response.call_on_close(self.shutdown)
        return response

    def _load_excerpt(self, order: int) -> Floats:
        if order not in self.store.windows:
            flask.abort(404)
        path, start = self.store.windows[order]
        return self._loader.load_excerpt(Path(path), start)


def serve_review(path: Path, *, labels: Sequence[str], port: int, open_browser: bool) -> None:
    """Print the page's URL, and serve the review until its Finish button or Ctrl-C."""
    with closing(ReviewServer(path, labels, port)) as server, suppress(KeyboardInterrupt):
        _log.info("Label the windows on this page. Ctrl-C stops; every label is saved at once.")
        print(server.url, flush=True)
        if open_browser and _has_display():
            url = server.create_launch_url()
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.serve_forever()


def _add_security_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_RESPONSE_HEADERS)
    return response


def _has_display() -> bool:
    """Without one, ``webbrowser`` would start a text browser in the terminal."""
    variables = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, variables))
