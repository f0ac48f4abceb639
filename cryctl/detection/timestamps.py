"""Parses start times from table cells, file names and options.

The functions raise ``ValueError`` with a clause that follows the quoted value in a message.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from functools import lru_cache
from pathlib import PurePath
from zoneinfo import ZoneInfo, available_timezones

from cryctl.errors import UsageError

type Timestamp = datetime | date | time
"""A date with a time of day, or only one of the two."""

EXPECTED_FORMAT = "expected ISO 8601, such as 2026-03-14T21:30"
_MIN_YEAR, _MAX_YEAR = 1900, 2200

# dateutil is not used: it guesses the field order, fills in missing fields from today's date, and
# reverses the sign of GMT+1.
_TIMESTAMP = re.compile(
    r"(?:(?P<date>.+?)(?:,? |[T_]| at ))?(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?:(?P<meridiem>[AP])\.?M\.?)? ?(?P<utc>Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_UNAMBIGUOUS_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y:%m:%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y"),
)
_FORMATS_BY_FIELD_ORDER = {
    "day first": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"),
    "month first": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y"),
    "year first": ("%y-%m-%d",),
}
_DIRECTIVE_PATTERNS = {
    **dict.fromkeys("ymdHIMS", r"\d\d"),
    **dict.fromkeys("aAbB", "[a-z]{3,9}"),
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "p": "[ap]m",
    "z": r"(?:Z|[+-]\d\d:?\d\d)",
    "%": "%",
}


def parse_timestamps[Cell](cells: Iterable[Cell]) -> dict[Cell, Timestamp | ValueError]:
    """Parse a column. Its dates must share one field order, so 14/03/2026 resolves 01/04/2026."""
    candidates = {cell: _parse_candidates(cell) for cell in cells}
    orders = set(_FORMATS_BY_FIELD_ORDER).intersection(*filter(None, candidates.values()))
    return {cell: _resolve_candidates(cell, values, orders) for cell, values in candidates.items()}


def _resolve_candidates(
    cell: object, candidates: Mapping[str, Timestamp], orders: set[str]
) -> Timestamp | ValueError:
    values = {candidates[order] for order in orders or candidates if order in candidates}
    if not values and re.fullmatch(r"\d{5}([.,]\d+)?", str(cell)):
        return ValueError(
            f"is a spreadsheet's serial date, whose epoch is unknown; {EXPECTED_FORMAT}"
        )
    if not values:
        return ValueError(f"is not a date and time; {EXPECTED_FORMAT}")
    if len(values) > 1:
        readings = " or ".join(sorted(str(value)[:10] for value in values))
        return ValueError(f"is ambiguous ({readings}); {EXPECTED_FORMAT}")
    return values.pop()


def _parse_candidates(cell: object) -> Mapping[str, Timestamp]:
    """Return the cell's value under each field order that can read it."""
    if isinstance(cell, date | time):
        return dict.fromkeys(_FORMATS_BY_FIELD_ORDER, cell)
    text = " ".join(str(cell).split())
    try:
        if re.fullmatch(r"\d{8}T\d{4}\S*", text):  # ISO 8601's basic format
            return _parse_candidates(datetime.fromisoformat(text))
        if not (match := _TIMESTAMP.fullmatch(text)):
            return _parse_date_candidates(text)
        time_of_day = _parse_time_of_day(match)
    except ValueError:
        return {}
    if not match["date"]:
        return _parse_candidates(time_of_day)
    dates = _parse_date_candidates(match["date"])
    return {order: datetime.combine(day, time_of_day) for order, day in dates.items()}


def _parse_time_of_day(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["meridiem"]:
        hour = datetime.strptime(f"{hour} {match['meridiem']}M", "%I %p").hour
    if hour > 23:  # fromisoformat reads 24:00 as 00:00, a day too early.
        raise ValueError(hour)
    offset = match["offset"] or ("Z" if match["utc"] else "")
    return time.fromisoformat(f"{hour:02}:{match['rest']}{offset}")


@lru_cache(1024)
def _parse_date_candidates(text: str) -> Mapping[str, date]:
    text = text.replace(",", "")
    if day := _parse_date(text, _UNAMBIGUOUS_FORMATS):
        return dict.fromkeys(_FORMATS_BY_FIELD_ORDER, day)
    dates = {order: _parse_date(text, each) for order, each in _FORMATS_BY_FIELD_ORDER.items()}
    return {order: day for order, day in dates.items() if day}


def _parse_date(text: str, formats: Iterable[str]) -> date | None:
    for date_format in formats:
        with suppress(ValueError):
            if _MIN_YEAR <= (day := date.strptime(text, date_format)).year <= _MAX_YEAR:
                return day
    return None


class FileNameFormat:
    """A ``strptime`` pattern that is searched in a file name, or in its path if it has a ``/``."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._format = pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
        parts = re.split("%(.?)", self._format)
        directives = [directive for directive in parts[1::2] if directive != "%"]
        self._has_date, self._has_time = self._validate_directives(directives)
        expression = re.escape(parts[0])
        for index in range(1, len(parts), 2):
            field = _DIRECTIVE_PATTERNS[parts[index]]
            # A field between two separators, as in 2026-3-4, needs no leading zero.
            if parts[index] in "mdHI" and (parts[index - 1] or index == 1) and parts[index + 1]:
                field = r"\d\d?"
            expression += field + re.escape(parts[index + 1])
        # A match never starts inside a number. The lookahead lets matches overlap.
        self._expression = re.compile(rf"(?!(?<=\d)\d)(?=({expression}))", re.IGNORECASE)

    def search_path(self, path: PurePath) -> Timestamp | None:
        """Return the first valid timestamp in the file's name, if any."""
        text = "/".join(path.parts[-1 - self._format.count("/") :])
        for match in self._expression.finditer(text):
            with suppress(ValueError):
                value = datetime.strptime(match[1], self._format)
                if not self._has_date:
                    return value.timetz()
                if _MIN_YEAR <= value.year <= _MAX_YEAR:
                    return value if self._has_time else value.date()
        return None

    def _validate_directives(self, directives: list[str]) -> tuple[bool, bool]:
        """Return whether the pattern has a date, and whether it has a time of day."""
        names = set(directives)
        has_year, has_month, has_day, has_time = (
            not names.isdisjoint(field) for field in ("Yy", "mbBj", "dj", "HI")
        )
        if unsupported := sorted(names - _DIRECTIVE_PATTERNS.keys()):
            problem = f"has the unsupported directive %{unsupported[0]}"
        elif len(names) < len(directives):
            problem = "repeats a directive (%m is the month, and %M the minute)"
        elif len({has_year, has_month, has_day}) > 1:
            problem = "has an incomplete date"
        elif not has_year and not has_time:
            problem = "has neither a date nor an hour"
        elif "I" in names and "p" not in names:
            problem = "has the 12-hour directive %I without %p"
        else:
            return has_year, has_time
        raise UsageError(
            f"--time-format '{self.pattern}' {problem}; expected a strptime pattern such as "
            "'%Y%m%d_%H%M%S'."
        )


def load_timezone(name: str | tzinfo) -> tzinfo:
    """Return the IANA time zone ``name``, in any letter case."""
    if isinstance(name, tzinfo):
        return name
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    names = {key.casefold(): key for key in sorted(available_timezones())}
    query = name.strip().replace(" ", "_").casefold()
    if query in names:
        return ZoneInfo(names[query])
    cities = [key for folded, key in names.items() if folded.endswith(f"/{query}")]
    raise UsageError(
        f"--timezone '{name}' is unknown; expected an IANA name such as "
        f"{cities[0] if cities else 'Europe/London'}."
    )


def localise_datetime(value: datetime, zone: tzinfo) -> datetime:
    """Convert ``value`` to ``zone``, or read it as a local time there if it has no UTC offset."""
    if value.tzinfo is not None:
        return value.astimezone(zone)
    first, second = (value.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.utcoffset() == second.utcoffset():
        return first
    is_skipped = first.astimezone(UTC) > second.astimezone(UTC)
    raise ValueError(
        f"{'does not exist' if is_skipped else 'occurs twice'} in {zone}, because of a "
        f"daylight-saving change; expected a UTC offset, as in {first.isoformat()} or "
        f"{second.isoformat()}"
    )
