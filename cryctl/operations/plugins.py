"""``plugins``: lists the installed plugins and models."""

from dataclasses import asdict
from typing import Any

from cryctl.plugin.registry import PLUGIN_KINDS, PluginEntry, get_registry
from cryctl.plugin.settings import describe_settings


def plugins(name: str | None = None) -> dict[str, Any]:
    """List the installed plugins, or describe one.

    Args:
        name: A plugin whose streams, settings and presets to return. By default the result has
            ``plugins``, ``models``, and the ``problems`` of packages that failed to load.
    """
    registry = get_registry()
    if name is not None:
        return _describe_plugin(registry.find_entry(None, name))
    entries = sorted(registry.entries, key=lambda entry: PLUGIN_KINDS.index(entry.kind))
    return {
        "plugins": [_summarise_entry(entry) for entry in entries],
        "models": [_summarise_entry(entry) for entry in registry.models],
        "problems": registry.problems,
    }


def _summarise_entry(entry: PluginEntry) -> dict[str, Any]:
    return {
        "name": entry.name,
        "kind": entry.kind,
        "package": entry.package,
        "summary": entry.component.summary,
    }


def _describe_plugin(entry: PluginEntry) -> dict[str, Any]:
    plugin = entry.load_class()
    with entry.wrap_plugin_errors():
        return _summarise_entry(entry) | {
            "streams": list(plugin.streams if entry.kind == "classifier" else entry.streams),
            "settings": [asdict(setting) for setting in describe_settings(plugin)],
            "presets": {name: dict(values) for name, values in plugin.presets.items()},
        }
