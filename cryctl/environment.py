"""Passes an option to a library that reads it only from the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def override_environment(name: str, value: str) -> Iterator[None]:
    """Set the variable ``name`` for the block, and restore its previous value afterwards."""
    previous = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if previous is None:
            del os.environ[name]
        else:
            os.environ[name] = previous
