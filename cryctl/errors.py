"""The exceptions that users are shown. Any other exception is a bug."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_PLUGIN_NAME_KINDS = ("extractor", "classifier", "evaluator", "model", "stream", "plugin")


class CryctlError(Exception):
    """The base class of errors whose message states the cause and the resolution."""

    exit_status = 1


class DataError(CryctlError):
    """A file, table or array is invalid."""


class UsageError(CryctlError):
    """An argument is invalid, whatever the data."""

    exit_status = 2


class PluginError(CryctlError):
    """A plugin is missing, fails to load or violates its contract."""


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """Return the error for a ``name`` that is not in ``known``, with the closest match."""
    names = sorted(set(known))
    matches = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    message = f"Unknown {kind} '{name}'."
    if matches:
        message += f" Did you mean '{matches[0]}'?"
    message += f" Choices: {format_list(names, 20) or 'none'}."
    if kind.startswith(_PLUGIN_NAME_KINDS):
        message += (
            " Plugin packages add more; install one from a clone of cryctl with: "
            "pip install ./plugins/cryctl-NAME"
        )
    return UsageError(message)


def redact_credentials(text: str) -> str:
    """Remove the user name, password and query of any URL, also of one that became a ``Path``."""
    text = re.sub(r"\b([a-z][a-z0-9+]+://?)\S*@", r"\1***@", text, flags=re.IGNORECASE)
    return re.sub(r"\b([a-z][a-z0-9+]+://?[^\s?]*)\?\S+", r"\1?***", text, flags=re.IGNORECASE)


def format_list(items: Iterable[object], max_count: int = 5) -> str:
    """Join the first ``max_count`` items for a message, and count the remainder."""
    texts = [str(item) for item in items]
    remainder = f" and {len(texts) - max_count} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + remainder


@contextmanager
def translate_os_errors(file: object) -> Iterator[None]:
    """Convert an ``OSError`` in the block to a ``DataError`` that names ``file``."""
    try:
        yield
    except FileNotFoundError as error:
        raise DataError(f"{file}: no such file.") from error
    except OSError as error:
        raise DataError(f"{file}: cannot be read ({error.strerror or error}).") from error


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Convert an ``ImportError`` in the block to an error that says how to install ``extra``."""
    try:
        yield
    except ImportError as error:
        raise CryctlError(
            f"{purpose} needs the '{extra}' extra ({error}). "
            f'In a clone of cryctl, run: pip install ".[{extra}]"'
        ) from error
