"""The pluggy hooks through which a package registers plugins. Imports no numerical library."""

from collections.abc import Iterable
from dataclasses import dataclass

import pluggy

hookspec = pluggy.HookspecMarker("cryctl")
hookimpl = pluggy.HookimplMarker("cryctl")


@dataclass(frozen=True)
class Component:
    """The registration of one plugin or model."""

    name: str
    """The name that users type."""
    target: str
    """``"module:attribute"``, imported on first use: a plugin's class, or a model file's path."""
    summary: str
    """One line for ``cryctl plugins``."""
    streams: tuple[str, ...] = ()
    """An extractor's stream names. The default is one stream with the extractor's name."""


@hookspec
def cryctl_extractors() -> Iterable[Component]:  # type: ignore[empty-body]
    """Return the package's extractors."""


@hookspec
def cryctl_classifiers() -> Iterable[Component]:  # type: ignore[empty-body]
    """Return the package's classifiers."""


@hookspec
def cryctl_evaluators() -> Iterable[Component]:  # type: ignore[empty-body]
    """Return the package's evaluators."""


@hookspec
def cryctl_models() -> Iterable[Component]:  # type: ignore[empty-body]
    """Return the package's trained models, which ``--model`` then accepts by name."""
