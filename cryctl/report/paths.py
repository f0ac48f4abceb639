"""Shortens file paths for display."""

from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import PurePath


def make_path_shortener(paths: Iterable[str | None]) -> Callable[[str], str]:
    """Return a function that removes the common parent of ``paths``, which may name a person."""
    directories = {PurePath(path).parts[:-1] for path in set(paths) if path}
    levels = zip(*directories, strict=False)
    common_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return lambda path: "/".join(PurePath(path).parts[common_depth:])
