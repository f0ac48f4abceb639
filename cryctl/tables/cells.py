"""Parses numbers and times in any common locale."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cryctl.errors import DataError
from cryctl.plugin.contracts import Doubles
from cryctl.tables.headers import ROW_NUMBER

_GROUPED_NUMBER = r"^[+-]?[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+{fraction}$"
_CLOCK_TIME = r"^(?:(\d+) days? )?(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)$"
_DECIMAL_AND_GROUP_SEPARATORS = ((".", ","), (",", "."))


def parse_numbers(frame: pl.DataFrame, columns: Sequence[str], source: object) -> Doubles:
    """Return ``columns`` as a finite array of shape ``(rows, columns)``, or raise ``DataError``."""
    series = [frame.get_column(name) for name in columns]
    values = np.empty((len(series), frame.height))
    for row, cells in zip(values, series, strict=True):
        row[:] = _cast_to_float(cells).to_numpy()
    # Columns with decimal commas are parsed in one call, because there may be thousands.
    unparsed = np.flatnonzero(np.isnan(values).any(axis=1))
    if localised := [index for index in unparsed if series[index].dtype == pl.String]:
        parsed = parse_localised_floats(pl.concat([series[index] for index in localised]))
        values[localised] = parsed.to_numpy().reshape(len(localised), -1)
    if not np.isfinite(values).all():
        row_index, column_index = np.argwhere(~np.isfinite(values.T))[0].tolist()
        raise _make_cell_error(frame, row_index, columns[column_index], source, "a number")
    return np.ascontiguousarray(values.T)


def parse_times(frame: pl.DataFrame, column: str, source: object) -> pl.Series:
    """Return ``column`` in seconds, with empty cells as null, or raise ``DataError``."""
    seconds, is_invalid = try_parse_times(frame.get_column(column))
    if is_invalid.any():
        expected = "a time in seconds or as h:mm:ss.fff"
        raise _make_cell_error(frame, is_invalid.arg_true()[0], column, source, expected)
    return seconds.alias(column)


def try_parse_times(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Parse seconds, ``m:ss.fff`` or ``h:mm:ss.fff``; return the seconds and an error mask."""
    if cells.dtype == pl.Time:
        cells = cells.cast(pl.Duration("ns"))
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    seconds = _cast_to_float(cells)
    if cells.dtype == pl.String and seconds.null_count() > cells.null_count():
        # R writes NA for an empty cell. pandas writes NaT, and omits a time of day of zero.
        cells = cells.str.strip_chars().replace(["", "NA", "NaT"], None)
        cells = cells.str.replace(r"^(\d+ days?)$", "$1 0:00:00")
        days, hours, minutes, rest = cells.str.extract_groups(_CLOCK_TIME).struct.unnest()
        clock_seconds = (
            _cast_to_float(days).fill_null(0) * 86_400
            + _cast_to_float(hours).fill_null(0) * 3600
            + _cast_to_float(minutes) * 60
            + parse_localised_floats(rest)
        )
        plain_seconds = parse_localised_floats(cells.str.replace(r"(\d)\s*s$", "$1"))
        # Rounded, so that 1:01.1 and 61.1 give the same float.
        seconds = clock_seconds.round(9).fill_null(plain_seconds)
    return seconds, cells.is_not_null() & ~seconds.is_finite().fill_null(False)


def parse_localised_floats(cells: pl.Series) -> pl.Series:
    """Parse decimal commas and thousands separators; invalid and ambiguous cells become null."""
    text = cells.str.replace_many(["−", "\u00a0", "\u202f"], ["-", " ", " "]).str.strip_chars()
    if not text.str.contains("[. ']").any():
        return _cast_to_float(text.str.replace(",", ".", literal=True))
    # "1,234" and "1.234" are ambiguous alone; the other cells determine the decimal separator.
    is_ambiguous, is_decimal_separator = {}, {}
    ungrouped = text
    for decimal, group in _DECIMAL_AND_GROUP_SEPARATORS:
        pattern = _GROUPED_NUMBER.format(separators=decimal, fraction="")
        is_ambiguous[decimal] = text.str.contains(pattern).fill_null(False)
        has_fraction = text.str.contains(f"[{decimal}][^{decimal}{group}]*$")
        is_decimal_separator[decimal] = (has_fraction & ~is_ambiguous[decimal]).any()
        pattern = _GROUPED_NUMBER.format(separators=f"{group} '", fraction=f"[{decimal}]\\d*")
        is_grouped = text.str.contains(pattern).fill_null(False)
        ungrouped = text.str.replace_all(f"[{group} ']", "").zip_with(is_grouped, ungrouped)
    values = _cast_to_float(ungrouped.str.replace(",", ".", literal=True))
    for decimal, group in _DECIMAL_AND_GROUP_SEPARATORS:
        is_undetermined = not is_decimal_separator[decimal] and is_ambiguous[group].any()
        if is_decimal_separator[group] or is_undetermined:
            values = values.set(is_ambiguous[decimal], None)
    return values


def format_row_location(frame: pl.DataFrame, index: int, source: object) -> str:
    """Return ``source`` and the row number that an editor or spreadsheet shows for ``index``."""
    number = frame[ROW_NUMBER][index] if ROW_NUMBER in frame.columns else None
    return f"{source}, row {number}" if number else f"{source}, data row {index + 1}"


def _cast_to_float(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Boolean):
        return cells.cast(pl.Float64, strict=False)
    return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)


def _make_cell_error(
    frame: pl.DataFrame, index: int, column: str, source: object, expected: str
) -> DataError:
    cell = frame[column][index]
    location = f"{format_row_location(frame, index, source)}, column '{column}'"
    if cell is None:
        return DataError(f"{location}: is empty; expected {expected}.")
    if isinstance(cell, str) and parse_localised_floats(pl.Series([cell])).is_finite().any():
        return DataError(
            f"{location}: '{cell}' is ambiguous, because other cells use another decimal "
            "separator. Use one decimal separator, and no thousands separators."
        )
    return DataError(f"{location}: '{str(cell)[:40]}' is not {expected}.")
