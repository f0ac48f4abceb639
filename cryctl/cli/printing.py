"""Prints results to standard output. Users' text is never interpreted as markup or escape codes."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

_MAX_WRAPPED_ROWS = 200


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_line(text: str = "") -> None:
    print(_strip_control_characters(text))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print a table whose first ``left`` columns are text, and the rest numbers."""
    cells = [
        [_strip_control_characters("" if cell is None else str(cell)) for cell in row]
        for row in (header, *rows)
    ]
    # Rich wraps long cells to the terminal's width, but takes 1 ms per row and 40 ms to import.
    if sys.stdout.isatty() and len(cells) <= _MAX_WRAPPED_ROWS:
        _print_wrapped_table(cells[0], cells[1:], left)
    else:
        _print_plain_table(cells[0], cells[1:], left)


def _print_plain_table(header: list[str], rows: list[list[str]], left: int) -> None:
    def split_lines(row: list[str], *, is_header: bool = False) -> list[tuple[str, ...]]:
        columns = [cell.split("\n")[:: -1 if is_header else 1] for cell in row]
        columns += [[""]] * (len(header) - len(row))
        return list(zip_longest(*columns, fillvalue=""))[:: -1 if is_header else 1]

    def format_line(line: tuple[str, ...]) -> str:
        padded = []
        for index, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - _measure_width(cell))
            padded.append(cell + padding if index < left else padding + cell)
        return "  ".join(padded).rstrip()

    head = split_lines(header, is_header=True) if any(header) else []
    body = [line for row in rows for line in split_lines(row)]
    widths = [max(map(_measure_width, column)) for column in zip(*head, *body, strict=True)]
    rule = ["─" * (sum(widths) + 2 * len(widths) - 2)] if head else []
    print("\n".join([*map(format_line, head), *rule, *map(format_line, body)]))


def _measure_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _print_wrapped_table(header: list[str], rows: list[list[str]], left: int) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.show_header = any(header)
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)


def format_percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:z.1f}"


def format_setting(value: object) -> str:
    """Return a setting, or several by name, as ``--set`` would take it."""
    if isinstance(value, dict):
        return " ".join(f"{name}={format_setting(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(format_setting, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def get_command_line() -> str:
    """Return the running command, quoted for a shell."""
    return shlex.join(["cryctl", *sys.argv[1:]])


def _strip_control_characters(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
