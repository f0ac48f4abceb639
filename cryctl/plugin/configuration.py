"""Configures the plugins of one run from ``--set``, ``--preset`` and stored recipes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from cryctl.errors import PluginError, UsageError, format_list, make_unknown_name_error
from cryctl.plugin.contracts import Extractor
from cryctl.plugin.hooks import Component
from cryctl.plugin.registry import PluginEntry, PluginKind, get_registry
from cryctl.plugin.settings import configure_plugin, get_settings


class PluginRecord(TypedDict):
    """What tables and models store about a plugin. Only extractors have a version."""

    name: str
    package: str
    version: NotRequired[int]
    settings: dict[str, Any]


@dataclass(frozen=True)
class ConfiguredPlugin[P]:
    """A plugin with its settings."""

    entry: PluginEntry
    plugin: P

    @property
    def name(self) -> str:
        return self.entry.name

    def to_record(self) -> PluginRecord:
        settings = get_settings(self.plugin)
        record = PluginRecord(name=self.name, package=self.entry.package, settings=settings)
        if isinstance(self.plugin, Extractor):
            record["version"] = self.plugin.version
        return record


def restore_plugin(kind: PluginKind, record: PluginRecord) -> ConfiguredPlugin[Any]:
    """Rebuild the plugin that ``ConfiguredPlugin.to_record`` described."""
    try:
        entry = get_registry().find_entry(kind, record["name"])
    except UsageError:
        raise PluginError(
            f"it needs the {kind} '{record['name']}'. Install the package {record['package']}."
        ) from None
    plugin = entry.load_class()
    with entry.wrap_plugin_errors():
        return ConfiguredPlugin(entry, configure_plugin(plugin, entry.name, record["settings"]))


class Configuration:
    """Plugin settings by precedence: ``settings``, then the ``preset``, then stored recipes."""

    def __init__(self, settings: Mapping[str, Any] | None = None, preset: str | None = None):
        self._preset = preset
        self._overrides: dict[str, dict[str, Any]] = {}
        self._stored: dict[str, Mapping[str, Any]] = {}
        self._plugins: dict[str, ConfiguredPlugin[Any]] = {}
        for key, value in (settings or {}).items():
            name, dot, setting = key.strip().partition(".")
            if not dot:
                raise UsageError(
                    f"The setting is '{key}'; expected PLUGIN.SETTING, as in svm.cost."
                )
            get_registry().find_entry(None, name)
            overrides, setting = self._overrides.setdefault(name, {}), setting.replace("-", "_")
            if setting in overrides:
                raise UsageError(
                    f"The setting {name}.{setting} is given twice; expected one value."
                )
            overrides[setting] = value

    def set_stored_settings(self, name: str, settings: Mapping[str, Any]) -> None:
        """Use these stored settings of a plugin, unless an earlier call set some."""
        self._stored.setdefault(name, settings)

    def build_plugin(self, kind: PluginKind, name: str) -> ConfiguredPlugin[Any]:
        entry = get_registry().find_entry(kind, name)
        if name not in self._plugins:
            plugin = entry.load_class()
            values = {
                **self._stored.get(name, {}),
                **plugin.presets.get(self._preset, {}),
                **self._overrides.get(name, {}),
            }
            with entry.wrap_plugin_errors():
                self._plugins[name] = ConfiguredPlugin(
                    entry, configure_plugin(plugin, name, values)
                )
        return self._plugins[name]

    def wrap_estimator(self, estimator: Any) -> ConfiguredPlugin[Any]:
        """Return a scikit-learn classifier as a plugin named after its class."""
        from cryctl.plugin.estimator import EstimatorClassifier

        component = Component(type(estimator).__name__, "", repr(estimator))
        package = type(estimator).__module__.partition(".")[0]
        return ConfiguredPlugin(
            PluginEntry("classifier", component, package), EstimatorClassifier(estimator)
        )

    def check_all_used(self) -> None:
        """Refuse a setting or preset that applied to no plugin of the run."""
        if unused := sorted(self._overrides.keys() - self._plugins.keys()):
            raise UsageError(
                f"--set names {format_list(unused)}, which this run does not configure. "
                f"Its plugins are: {format_list(self._plugins, 20) or 'none'}."
            )
        presets = {
            name for configured in self._plugins.values() for name in configured.plugin.presets
        }
        if self._preset is not None and self._preset not in presets:
            raise make_unknown_name_error(
                f"preset for {format_list(self._plugins, 20)}", self._preset, presets
            )
