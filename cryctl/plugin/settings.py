"""A plugin's settings: its dataclass fields, converted from text or JSON values and validated."""

import math
from annotationlib import Format
from collections.abc import Mapping
from dataclasses import Field, dataclass, fields, is_dataclass
from typing import Any, Literal, TypeAliasType, get_args, get_origin, get_type_hints

import msgspec

from cryctl.errors import UsageError, make_unknown_name_error

_BOOLEAN_SPELLINGS = {"yes": True, "on": True, "no": False, "off": False}
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a number", str: "text"}


@dataclass(frozen=True)
class SettingHelp:
    """One setting, as ``cryctl plugins NAME`` shows it."""

    name: str
    default: Any
    values: str
    help: str


def configure_plugin[T](plugin: type[T], name: str, values: Mapping[str, Any]) -> T:
    """Instantiate ``plugin``, registered as ``name``, with ``values`` overriding its defaults."""
    known = {field.name: field for field in _get_fields(plugin)}
    hints = _get_hints(plugin) if values else {}
    converted = {}
    for key, value in values.items():
        if key not in known:
            raise make_unknown_name_error(f"setting of {name}", key, known)
        try:
            converted[key] = msgspec.convert(
                _normalise_value(value, hints[key]), hints[key], strict=False
            )
            _check_range(converted[key], known[key])
        except ValueError, TypeError, OverflowError, msgspec.ValidationError:
            expected = _describe_type(hints[key], known[key])
            raise UsageError(f"{name}.{key} must be {expected}, not '{value}'.") from None
    try:
        return plugin(**converted)
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from error


def get_settings(plugin: object) -> dict[str, Any]:
    """Return every setting of a plugin instance as a JSON value."""
    values = {field.name: getattr(plugin, field.name) for field in _get_fields(type(plugin))}
    return {key: list(v) if isinstance(v, tuple) else v for key, v in values.items()}


def describe_settings(plugin: type) -> list[SettingHelp]:
    """Return the default, valid values and help of each setting of a plugin class."""
    hints, defaults = _get_hints(plugin), get_settings(plugin())
    return [
        SettingHelp(
            field.name,
            defaults[field.name],
            _describe_type(hints[field.name], field),
            field.metadata.get("help", ""),
        )
        for field in _get_fields(plugin)
    ]


def _get_fields(plugin: type) -> list[Field[Any]]:
    return [field for field in fields(plugin) if field.init] if is_dataclass(plugin) else []


def _get_hints(plugin: type) -> dict[str, Any]:
    # Other attributes may have types that the plugin imports only under TYPE_CHECKING.
    return get_type_hints(plugin, format=Format.FORWARDREF)


def _unwrap_hint(hint: Any) -> tuple[Any, bool]:
    """Return ``hint`` without aliases and ``| None``, and whether it allows ``None``."""
    if isinstance(hint, TypeAliasType):
        return _unwrap_hint(hint.__value__)
    if type(None) in (options := get_args(hint)):
        return _unwrap_hint(next(o for o in options if o is not type(None)))[0], True
    return hint, False


def _normalise_value(value: Any, hint: Any) -> Any:
    """Translate the spellings that ``--set`` accepts and JSON, which msgspec follows, does not."""
    text, (hint, is_optional) = str(value).strip(), _unwrap_hint(hint)
    if is_optional and text.lower() == "none":
        return None
    if get_origin(hint) is tuple:
        items = text.split(",") if isinstance(value, str) else value
        return [_normalise_value(item, get_args(hint)[0]) for item in items]
    if get_origin(hint) is Literal:
        return {str(option).lower(): option for option in get_args(hint)}.get(text.lower(), text)
    if hint is bool:
        return _BOOLEAN_SPELLINGS.get(text.lower(), text)
    return hint(text) if hint in (int, float) else text


def _check_range(value: Any, field: Field[Any]) -> None:
    low, high = field.metadata.get("low"), field.metadata.get("high")
    for item in value if isinstance(value, tuple) else [value]:
        if type(item) in (int, float) and not (
            math.isfinite(item) and (low is None or item >= low) and (high is None or item <= high)
        ):
            raise ValueError(item)


def _describe_type(hint: Any, field: Field[Any]) -> str:
    hint, is_optional = _unwrap_hint(hint)
    if is_optional:
        return f"{_describe_type(hint, field)}, or none"
    if get_origin(hint) is tuple:
        return f"a comma-separated list, each {_describe_type(get_args(hint)[0], field)}"
    if get_origin(hint) is Literal:
        return " or ".join(map(str, get_args(hint)))
    limits = [("from", field.metadata.get("low")), ("up to", field.metadata.get("high"))]
    bounds = "".join(f" {word} {limit:g}" for word, limit in limits if limit is not None)
    return f"{_TYPE_DESCRIPTIONS.get(hint, hint)}{bounds}"
