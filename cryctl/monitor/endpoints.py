"""URLs with credentials. Only the scheme, host and port are ever displayed."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from cryctl.errors import UsageError, format_list

ENVIRONMENT_PREFIXES = ("CRYCTL_SOURCE", "CRYCTL_MQTT", "CRYCTL_WEBHOOK")


@dataclass(frozen=True)
class Endpoint:
    """A parsed URL."""

    scheme: str
    host: str
    port: int | None
    target: str = field(repr=False)
    """The path and query, in which many cameras and webhooks carry a password or a token."""
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self._format_address()}"

    def format_url(self, *, with_credentials: bool) -> str:
        credentials = ""
        if with_credentials and self.username is not None:
            credentials = f"{quote(self.username, '')}:{quote(self.password or '', '')}@"
        return f"{self.scheme}://{credentials}{self._format_address()}{self.target}"

    def _format_address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"


def parse_endpoint(url: str, parameter: str, schemes: Collection[str], variable: str) -> Endpoint:
    """Parse ``url``. Missing credentials come from ``{variable}_USERNAME`` and ``_PASSWORD``."""
    expected = f"expected SCHEME://[USER:PASSWORD@]HOST[:PORT], with {format_list(schemes)}"
    advice = f"Percent-encode / ? # [ ] in a password, or put it in {variable}_PASSWORD."
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port
    except ValueError:  # its message quotes part of the URL
        raise UsageError(f"{parameter} has an invalid host or port; {expected}. {advice}") from None
    if parts.scheme not in schemes or not host:
        raise UsageError(f"{parameter} has no supported scheme and host; {expected}.")
    # In "user:12/34@camera", the host and port that were parsed are really credentials.
    if "@" in parts.fragment or (parts.username is None and "@" in parts.path + parts.query):
        raise UsageError(f"{parameter} has an @ after its host; write it as %40. {advice}")
    username = unquote(parts.username) if parts.username else os.environ.get(f"{variable}_USERNAME")
    password = unquote(parts.password) if parts.password else os.environ.get(f"{variable}_PASSWORD")
    if password and not username:
        raise UsageError(
            f"{parameter} has a password but no user name. Add USER@ before the host, or set "
            f"{variable}_USERNAME."
        )
    target = quote(parts.path + (f"?{parts.query}" if parts.query else ""), "/%?&=:;,+@!$'()*[]")
    return Endpoint(parts.scheme, host, port, target, username, password)
