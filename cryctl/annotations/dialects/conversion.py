"""Converts a table of any dialect to the standard columns."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from cryctl.annotations.dialects import (
    audformat,
    birdnet,
    childproject,
    dcase,
    duration,
    native,
    opensmile,
    raven,
    unmapped,
)
from cryctl.annotations.dialects.mapping import ROLES, ColumnMapping, ColumnOverrides, Header
from cryctl.annotations.dialects.standard import map_standard_columns
from cryctl.errors import DataError, make_unknown_name_error
from cryctl.tables.cells import format_row_location, parse_times
from cryctl.tables.columns import cast_standard_columns
from cryctl.tables.headers import ROW_NUMBER, make_column_key

# The first that recognises the header applies.
_DIALECTS = (native, birdnet, childproject, raven, dcase, audformat, duration, opensmile)
_NULLABLE_ROLES = {"start": pl.Float64, "end": pl.Float64, "label": pl.String}
_CHECKED_ROLES = ("path", "start", "end", "label", "predicted")


class ConvertedTable(NamedTuple):
    """A table with standard, typed columns."""

    table: pl.DataFrame
    dialect: str
    has_labels: bool
    has_foreign_paths: bool
    """Whether another tool's column gave the paths, which may then be bare file names."""


def build_header(table: pl.DataFrame) -> Header:
    """Map the key of each column of ``table`` to its name. The first of two equal keys wins."""
    header: dict[str, str] = {}
    for name in table.columns:
        if name != ROW_NUMBER:
            header.setdefault(make_column_key(name), name)
    return header


def find_column(table: pl.DataFrame, name: str) -> str | None:
    """Return the column that ``--column ROLE=NAME`` refers to, ignoring case and spacing."""
    return name if name in table.columns else build_header(table).get(make_column_key(name))


def check_roles(overrides: ColumnOverrides) -> None:
    """Reject a key of ``overrides`` that is not a role."""
    for role in overrides:
        if role not in ROLES:
            raise make_unknown_name_error("--column role", role, ROLES)


def convert_table(
    table: pl.DataFrame,
    overrides: ColumnOverrides,
    directory: Path,
    source: object,
    *,
    is_annotation: bool,
) -> ConvertedTable:
    """Map the columns of ``table`` by its dialect and ``overrides``, and cast them.

    Relative paths are resolved from ``directory``. Every column in ``overrides`` must exist.
    ``is_annotation`` states that the table describes a recording even if it has no paths.
    """
    header = build_header(table)
    mapping = _find_dialect(header, table)
    keys = map_standard_columns(header) | dict(mapping.roles)
    roles = _apply_overrides({r: header[key] for r, key in keys.items() if key}, overrides, table)
    filled_roles = {*roles, *overrides}
    if not is_annotation and "label" in roles and not roles.keys() & {"path", "start"}:
        # Without audio, the other columns are features, whose names may resemble times.
        filled_roles |= {"start", "end"}
    _check_unmapped_columns(table, header, mapping, roles, filled_roles, source)

    converted = _rename_columns(table, roles, overrides)
    for role in ("start", "end", "duration"):
        if role in roles:
            seconds = _parse_seconds(table, roles[role], mapping, source)
            converted = converted.with_columns(seconds.alias(role))
    if "duration" in roles:
        start = pl.col("start").fill_null(0) if "start" in roles else 0
        converted = converted.with_columns((pl.col("duration") + start).round(9))
        converted = converted.rename({"duration": "end"})
    if mapping.postprocess:
        converted = mapping.postprocess(converted, header, source)
    converted = cast_standard_columns(converted, directory, source)
    has_labels = "label" in converted.columns and converted["label"].count() > 0
    return ConvertedTable(
        converted,
        mapping.dialect,
        has_labels or (mapping.has_labels and overrides.get("label") != ""),
        roles.get("path", "path") != "path",
    )


def _find_dialect(header: Header, table: pl.DataFrame) -> ColumnMapping:
    for dialect in _DIALECTS:
        mapping: ColumnMapping | None = dialect.map_columns(header, table)
        if mapping:
            return mapping
    return ColumnMapping("standard", {})


def _apply_overrides(
    roles: dict[str, str], overrides: ColumnOverrides, table: pl.DataFrame
) -> dict[str, str]:
    """Return the name of the column for each filled role."""
    explicit = {role: name for role, name in overrides.items() if name is not None}
    replaced = set(explicit)
    if explicit.get("duration") or "end" in explicit:
        replaced |= {"end", "duration"}
    names = {role: find_column(table, name) or name for role, name in explicit.items() if name}
    # A column can be both the label and the speaker, but not both the start and the end.
    times = {names.get(role) for role in ("start", "end", "duration")}
    defaults = {r: name for r, name in roles.items() if r not in replaced and name not in times}
    if "end" in names:
        names.pop("duration", None)
    return defaults | names


def _check_unmapped_columns(
    table: pl.DataFrame,
    header: Header,
    mapping: ColumnMapping,
    roles: dict[str, str],
    filled: set[str],
    source: object,
) -> None:
    if "duration" in filled:
        filled.add("end")
    if mapping.has_labels:
        filled.add("label")
    if unfilled := [role for role in _CHECKED_ROLES if role not in filled]:
        mapped = set(roles.values())
        unmapped.check_unmapped_columns(
            table,
            [n for k, n in header.items() if n not in mapped and k not in mapping.metadata_columns],
            unfilled_roles=unfilled,
            has_times="start" in roles,
            label_candidates={header[key] for key in mapping.label_candidates},
            source=source,
        )


def _rename_columns(
    table: pl.DataFrame, roles: dict[str, str], overrides: ColumnOverrides
) -> pl.DataFrame:
    """Name each column after its role. A column that loses its role gets the prefix manifest_."""
    empty_roles = [r for r, name in overrides.items() if name == "" and r != "duration"]
    new_names = {*roles, *empty_roles, *(["end"] if "duration" in roles else [])}
    renames = {name: f"manifest_{name}" for name in new_names if name in table.columns}
    renames |= {name: role for role, name in roles.items()}
    renames |= {name: role for role, name in roles.items() if name == role}
    if not empty_roles and len(roles) == len(renames) and [*renames] == [*renames.values()]:
        return table  # Planning the query takes 0.1 s for thousands of columns.
    stale = (set(renames.values()) - set(renames)) & set(table.columns)
    # A null column makes the tables derived from this one readable without the option.
    return (
        table.drop(stale)
        .rename(renames)
        .with_columns(
            *(table[name].alias(role) for role, name in roles.items() if renames[name] != role),
            *(
                pl.lit(None, _NULLABLE_ROLES[r]).alias(r)
                for r in empty_roles
                if r in _NULLABLE_ROLES
            ),
        )
    )


def _parse_seconds(
    table: pl.DataFrame, name: str, mapping: ColumnMapping, source: object
) -> pl.Series:
    """Parse a time column, in the unit that its dialect or else the end of its name gives."""
    unit = "".join(unmapped.split_words(name)[1:][-1:])
    if unit in unmapped.UNSUPPORTED_UNIT_WORDS:
        raise DataError(
            f"{source}: column '{name}' has the unit '{unit}'; expected seconds, milliseconds or "
            "h:mm:ss.fff. Convert the values, or rename the column if they are seconds."
        )
    is_milliseconds = make_column_key(name) in mapping.millisecond_columns
    if not is_milliseconds and unit not in unmapped.MILLISECOND_WORDS:
        return parse_times(table, name, source)
    if table[name].dtype == pl.String:
        # For seconds, "1,500" would be a decimal fraction, and "1:30" a clock time.
        for index in table[name].str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$|:").arg_true()[:1]:
            raise DataError(
                f"{format_row_location(table, index, source)}, column '{name}': got "
                f"'{table[name][index]}'; expected milliseconds without separators."
            )
    return parse_times(table, name, source) / 1000
