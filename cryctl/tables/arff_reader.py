"""Reads Weka's ARFF, which openSMILE also writes.

``scipy.io.arff`` is not used, because it rejects string attributes such as openSMILE's ``name``.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from cryctl.errors import DataError
from cryctl.tables.text_rows import NumberedRow, build_text_frame, open_lines

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf""" *+({_QUOTED}|(?!['"])[^,\t%]*+) *+(,\t?|\t|%.*|\Z)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def read_arff(path: Path) -> pl.DataFrame:
    """Return text columns and ``ROW_NUMBER``, with the missing value ``?`` as null."""
    with open_lines(path) as lines:
        stripped = enumerate(map(str.strip, lines), 1)
        content = ((number, line) for number, line in stripped if line and line[0] != "%")
        names = _read_attribute_names(content, path)
        return build_text_frame(names, _iter_rows(content, len(names), path), path)


def _read_attribute_names(lines: Iterator[tuple[int, str]], path: Path) -> list[str]:
    names: list[str] = []
    for number, line in lines:
        if line.lower().startswith("@data") and names:
            return names
        match = _ATTRIBUTE.match(line)
        if match and not match[2].lower().startswith("relational"):
            names.append(_unquote_value(match[1]))
        elif not line.lower().startswith("@relation"):
            raise DataError(
                f"{path}, line {number}: got '{line[:40]}'; expected '@attribute NAME TYPE' with "
                "a numeric, string, date or nominal type."
            )
    raise DataError(f"{path}: has no '@data' line; expected an ARFF file.")


def _iter_rows(lines: Iterator[tuple[int, str]], width: int, path: Path) -> Iterator[NumberedRow]:
    for number, line in lines:
        if line[0] == "{":
            raise DataError(f"{path}, line {number}: is a sparse instance; expected dense ARFF.")
        values = _split_values(line)
        if len(values) != width:
            raise DataError(
                f"{path}, line {number}: has {len(values)} values; expected {width}, one for each "
                "attribute. Check its quotes and commas."
            )
        yield number, values


def _split_values(line: str) -> list[str]:
    """Return the values of an instance, up to the first malformed one."""
    values: list[str] = []
    position = 0
    # The regular expression is slow, so the plain values after the last special one are split.
    last_special = max(map(line.rfind, "'\"%\t "))
    while position <= last_special:
        if not (match := _VALUE.match(line, position)):
            return values
        values.append("" if match[1].strip() == "?" else _unquote_value(match[1].strip()))
        if match[2][:1] not in (",", "\t"):
            return values
        position = match.end()
    return values + ["" if value == "?" else value for value in line[position:].split(",")]


def _unquote_value(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
