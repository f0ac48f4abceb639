"""Argument types that several operations take."""

from collections.abc import Sequence

from cryctl.errors import UsageError

type Names = str | Sequence[str]
"""One name, or a sequence of names."""


def deduplicate_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise UsageError(f"--seed must be from 0 to {2**31 - 1}, not {seed}.")
