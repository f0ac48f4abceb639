"""The installed plugins and models, by kind and name. A broken package does not affect others."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_args

import pluggy

from cryctl.errors import CryctlError, PluginError, make_unknown_name_error
from cryctl.plugin import builtin, hooks
from cryctl.plugin.hooks import Component

type PluginKind = Literal["extractor", "classifier", "evaluator", "model"]
PLUGIN_KINDS: tuple[PluginKind, ...] = get_args(PluginKind.__value__)
HOST_PACKAGE = "cryctl"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PluginEntry:
    """A registered component, and the package that provides it."""

    kind: PluginKind
    component: Component
    package: str

    @property
    def name(self) -> str:
        return self.component.name

    @property
    def streams(self) -> tuple[str, ...]:
        return (self.component.streams or (self.name,)) if self.kind == "extractor" else ()

    def load_class(self) -> type[Any]:
        """Import the plugin's class."""
        from cryctl.plugin import contracts

        base_class = getattr(contracts, self.kind.title())
        with self.wrap_plugin_errors():
            plugin = resolve_name(self.component.target)
        if not (isinstance(plugin, type) and issubclass(plugin, base_class)):
            raise self.make_contract_error(
                f"{self.component.target} is not a subclass of cryctl.{base_class.__name__}"
            )
        return plugin

    def load_path(self) -> Path:
        """Import the path of the model's file."""
        with self.wrap_plugin_errors():
            path = resolve_name(self.component.target)
        if not (isinstance(path, str | PathLike) and Path(path).is_file()):
            raise self.make_contract_error(
                f"{self.component.target} is {path!r}; expected the path of a model file"
            )
        return Path(path)

    def make_contract_error(self, violation: str) -> PluginError:
        """Return the error for a contract violation, naming the plugin and its package."""
        return PluginError(
            f"The {self.kind} '{self.name}' of the package {self.package} failed: {violation}."
        )

    @contextmanager
    def wrap_plugin_errors(self) -> Iterator[None]:
        """Convert an exception from third-party code to a ``PluginError``."""
        try:
            yield
        except CryctlError, MemoryError:
            raise
        except Exception as error:
            if self.package == HOST_PACKAGE:
                raise
            raise self.make_contract_error(_format_exception(error)) from error


@dataclass
class Registry:
    """The usable plugins and models, and the errors of packages that failed to register."""

    entries: list[PluginEntry] = field(default_factory=list)
    """Extractors, classifiers and evaluators share one namespace, as ``--set`` names no kind."""
    models: list[PluginEntry] = field(default_factory=list)
    """Models have their own namespace: ``cry`` is both an extractor and a model."""
    problems: list[str] = field(default_factory=list)

    def find_entry(self, kind: PluginKind | None, name: str) -> PluginEntry:
        """Return the plugin called ``name``. A ``kind`` of ``None`` matches any but a model."""
        candidates = self.models if kind == "model" else self.entries
        choices = {entry.name: entry for entry in candidates if kind in (None, entry.kind)}
        if name not in choices:
            raise make_unknown_name_error(kind or "plugin", name, choices)
        return choices[name]

    def find_model_path(self, name: str) -> Path | None:
        """Return the file of the installed model called ``name``, if there is one."""
        return next((entry.load_path() for entry in self.models if entry.name == name), None)

    def get_extractors_by_stream(self) -> dict[str, PluginEntry]:
        return {stream: entry for entry in self.entries for stream in entry.streams}

    def register_package(self, package: str, module: object) -> None:
        """Add the components that the hooks of ``module`` return."""
        # One manager per package attributes each result and failure to its package.
        manager = pluggy.PluginManager(HOST_PACKAGE)
        manager.add_hookspecs(hooks)
        manager.register(module, package)
        manager.check_pending()
        for kind in PLUGIN_KINDS:
            for components in getattr(manager.hook, f"cryctl_{kind}s")():
                for component in components:
                    self._add_entry(PluginEntry(kind, component, package))

    def _add_entry(self, entry: PluginEntry) -> None:
        namespace = self.models if entry.kind == "model" else self.entries
        names = {entry.name, *entry.streams}
        if owner := next((e for e in namespace if names & {e.name, *e.streams}), None):
            cause = f"has a name that {owner.package} already uses"
        elif not all(re.fullmatch(r"[\w-]+", name) for name in names):
            cause = "has an invalid name (expected only letters, digits, _ and -)"
        else:
            namespace.append(entry)
            return
        self.problems.append(
            f"The {entry.kind} '{entry.name}' of the package {entry.package} {cause}, "
            "so it is skipped."
        )


@cache
def get_registry() -> Registry:
    """Return the built-in components and those of the entry-point group ``cryctl``."""
    registry = Registry()
    registry.register_package(HOST_PACKAGE, builtin)
    points = [
        (point.dist.name if point.dist else point.name, point)
        for point in entry_points(group=HOST_PACKAGE)
    ]
    for package, point in sorted(points, key=lambda pair: pair[0]):
        try:
            registry.register_package(package, point.load())
        except (Exception, SystemExit) as error:
            registry.problems.append(
                f"The package {package} could not be loaded: {_format_exception(error)}."
            )
    for problem in registry.problems:
        _log.warning(problem)
    return registry


def _format_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".rstrip(".")
