"""Sinks that deliver messages on their own threads, so that they never delay detection."""

import base64
import http.client
import logging
import os
import shlex
import shutil
import subprocess
import urllib.error
import urllib.request
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from threading import Condition, Event, Thread
from typing import Protocol

from cryctl import __version__
from cryctl.errors import UsageError
from cryctl.monitor.endpoints import ENVIRONMENT_PREFIXES, parse_endpoint
from cryctl.monitor.messages import Message

CLOSE_TIMEOUT_S = 3.0
_MAX_QUEUED_ITEMS = 10_000
_WEBHOOK_TIMEOUT_S = 10
_MAX_RETRY_INTERVAL_S = 8.0
_COMMAND_TIMEOUT_S = 60
_STANDARD_ERROR = 2

_log = logging.getLogger(__name__)


class Sink(Protocol):
    """A destination of messages. ``send`` does not block."""

    def send(self, message: Message, /) -> None: ...

    def close(self) -> None: ...


class BackgroundQueue[T](ABC):
    """Delivers items in order on a thread. When it is full, the oldest item is dropped."""

    def __init__(self, name: str, max_items: int = _MAX_QUEUED_ITEMS) -> None:
        self.name = name
        self._items: deque[T] = deque(maxlen=max_items)
        self._changed, self._is_closing = Condition(), Event()
        self._has_overflowed = False
        self._thread = Thread(target=self._deliver_items, daemon=True)
        self._thread.start()

    def send(self, item: T, /) -> None:
        with self._changed:
            is_full = len(self._items) == self._items.maxlen
            self._items.append(item)
            self._changed.notify()
        if is_full and not self._has_overflowed:
            _log.warning("%s is too slow; dropping its oldest items.", self.name)
        self._has_overflowed = is_full

    def close(self, timeout: float | None = CLOSE_TIMEOUT_S) -> None:
        """Wait up to ``timeout`` for the remaining items."""
        with self._changed:
            self._is_closing.set()
            self._changed.notify()
        self._thread.join(timeout)
        if self._thread.is_alive():
            _log.warning("%s: %d items were not delivered.", self.name, len(self._items) + 1)
            self._items.clear()

    @abstractmethod
    def _deliver_item(self, item: T) -> None: ...

    def _deliver_items(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._is_closing.is_set())
                if not self._items:
                    return
                item = self._items.popleft()
            self._deliver_item(item)


class CallbackSink(BackgroundQueue[Message]):
    """Calls a function, such as one that prints. An exception in it stops the run."""

    def __init__(self, callback: Callable[[Message], None], stop: Event) -> None:
        self._callback, self._stop = callback, stop
        self._error: Exception | None = None
        super().__init__("The output")

    def close(self, timeout: float | None = CLOSE_TIMEOUT_S) -> None:
        super().close(timeout if self._stop.is_set() else None)
        if self._error:
            raise self._error

    def _deliver_item(self, item: Message) -> None:
        try:
            if not self._error:
                self._callback(item)
        except Exception as error:
            self._error = error
            self._stop.set()


class WebhookSink(BackgroundQueue[Message]):
    """POSTs each message as JSON, and retries with backoff until the server answers."""

    def __init__(self, url: str) -> None:
        endpoint = parse_endpoint(url, "--webhook", ("http", "https"), "CRYCTL_WEBHOOK")
        self._url = endpoint.format_url(with_credentials=False)
        self._headers = {"Content-Type": "application/json", "User-Agent": f"cryctl/{__version__}"}
        if endpoint.username:
            token = base64.b64encode(f"{endpoint.username}:{endpoint.password or ''}".encode())
            self._headers["Authorization"] = f"Basic {token.decode()}"
        # A redirect would turn the POST into a GET, and send the credentials elsewhere.
        redirects = urllib.request.HTTPRedirectHandler()
        redirects.redirect_request = lambda *_: None  # type: ignore[method-assign]
        self._opener = urllib.request.build_opener(redirects)
        super().__init__(f"The webhook {endpoint}", max_items=1000)

    def _deliver_item(self, item: Message) -> None:
        interval, has_warned = 0.5, False
        while cause := self._post_message(item):
            if not has_warned:
                _log.warning("%s failed (%s); retrying.", self.name, cause)
            if self._is_closing.is_set():
                self._items.clear()
                return
            self._is_closing.wait(interval)
            interval, has_warned = min(2 * interval, _MAX_RETRY_INTERVAL_S), True

    def _post_message(self, message: Message) -> str | None:
        """Return the cause of a failure that is worth retrying."""
        request = urllib.request.Request(self._url, message.to_json().encode(), self._headers)
        try:
            self._opener.open(request, timeout=_WEBHOOK_TIMEOUT_S).close()
        except urllib.error.HTTPError as error:
            error.close()
            if error.code >= 500 or error.code in (408, 429):
                return f"status {error.code}"
            _log.warning("%s refused a message with status %d.", self.name, error.code)
        except urllib.error.URLError as error:
            return str(error.reason)
        except (OSError, ValueError, http.client.HTTPException) as error:
            return type(error).__name__  # its message may quote the URL
        return None


class CommandSink(BackgroundQueue[Message]):
    """Runs a program, without a shell, for each message, which it gets on standard input."""

    def __init__(self, command: str | Sequence[str]) -> None:
        try:
            words = _split_command(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise UsageError(f"--exec cannot be split into words: {error}.") from None
        if not words or not shutil.which(words[0]):
            raise UsageError(f"--exec runs '{''.join(words[:1])}'; expected an executable program.")
        self._arguments = words
        self._process: subprocess.Popen[bytes] | None = None
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(ENVIRONMENT_PREFIXES)
        }
        super().__init__(f"The command {words[0]}", max_items=1000)

    def close(self, timeout: float | None = CLOSE_TIMEOUT_S) -> None:
        super().close(timeout)
        if self._process:
            self._process.kill()

    def _deliver_item(self, item: Message) -> None:
        try:
            self._process = process = subprocess.Popen(
                self._arguments,
                stdin=subprocess.PIPE,
                stdout=_STANDARD_ERROR,
                env=self._environment,
            )
        except OSError as error:
            _log.warning("%s could not be started: %s.", self.name, error.strerror)
            return
        try:
            process.communicate(f"{item.to_json()}\n".encode(), _COMMAND_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            _log.warning("%s did not exit within %d s.", self.name, _COMMAND_TIMEOUT_S)
            process.kill()
        if status := process.wait():
            _log.warning("%s exited with status %d.", self.name, status)


def _split_command(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if os.name == "nt" else "\\"  # on Windows it separates directories
    return list(lexer)
