"""Converts offsets in a recording to local clock time.

A start time is a ``datetime``, or a ``time`` if the date is unknown. Offsets are elapsed seconds,
so they are added in UTC: adding them to a local time would ignore daylight-saving transitions.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

import polars as pl

from cryctl.spans import TIME_EPSILON

type StartTime = datetime | time

HOUR_SECONDS = 3600
_QUARTER_HOUR_SECONDS = 900
_PLACEHOLDER_DATE = date(2000, 1, 1)
_EVENT_TIME = re.compile(r"(\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d\.\d{3}([+-]\d\d:\d\d)?")


class ClockHour(NamedTuple):
    """The part of a recording, from ``start`` to ``end`` in seconds, within one clock hour."""

    start: float
    end: float
    local_time: datetime
    """The local time at ``start``. Its date is a placeholder if the start time has none."""

    @property
    def seconds_past_hour(self) -> float:
        return get_seconds_since_midnight(self.local_time) % HOUR_SECONDS


def add_offset(start_time: StartTime, seconds: float) -> datetime:
    """Return the local time ``seconds`` after ``start_time``."""
    if not isinstance(start_time, datetime):
        start_time = datetime.combine(_PLACEHOLDER_DATE, start_time)
    offset = timedelta(seconds=seconds)
    if start_time.tzinfo is None:
        return start_time + offset
    return (start_time.astimezone(UTC) + offset).astimezone(start_time.tzinfo)


def format_iso_time(start_time: StartTime, seconds: float) -> str:
    """Return the local time at an offset in ISO 8601, with a date if ``start_time`` has one."""
    local_time = add_offset(start_time, seconds)
    value = local_time if isinstance(start_time, datetime) else local_time.timetz()
    return value.isoformat(timespec="milliseconds")


def get_seconds_since_midnight(value: StartTime) -> float:
    """Return the clock reading in seconds."""
    return value.hour * HOUR_SECONDS + value.minute * 60 + value.second + value.microsecond / 1e6


def split_into_hours(start_time: StartTime | None, seconds: float) -> list[ClockHour]:
    """Split a recording at each clock hour and each change of UTC offset.

    Without a start time, hours count from the recording's start.
    """
    start_time = time() if start_time is None else start_time
    starts = [(0.0, add_offset(start_time, 0))]
    # Some zones change their offset by half an hour, or at a quarter to the hour.
    offset = -(get_seconds_since_midnight(start_time) % _QUARTER_HOUR_SECONDS)
    while (offset := offset + _QUARTER_HOUR_SECONDS) < seconds - TIME_EPSILON:
        local_time, previous = add_offset(start_time, offset), starts[-1][1]
        if (local_time.hour, local_time.utcoffset()) != (previous.hour, previous.utcoffset()):
            starts.append((offset, local_time))
    ends = [*(start for start, _ in starts[1:]), seconds]
    return [
        ClockHour(start, end, local_time)
        for (start, local_time), end in zip(starts, ends, strict=True)
    ]


def split_time_column(times: pl.Series) -> pl.DataFrame:
    """Return the local ``date`` (text) and ``hour`` (0 to 23) of ISO 8601 times, or nulls."""
    text = times.cast(pl.String)
    return pl.DataFrame(
        {
            "date": text.str.extract(r"^(\d{4}-\d\d-\d\d)"),
            "hour": text.str.extract(r"^(?:\d{4}-\d\d-\d\d[T ])?(\d\d):").cast(pl.Int64),
        }
    )


def shift_event_times(times: pl.Series, offsets: pl.Series) -> pl.Series:
    """Add seconds to the times that ``format_iso_time`` wrote. Other text stays as it is."""

    def shift_time(text: str | None, seconds: float) -> str | None:
        if text and (match := _EVENT_TIME.fullmatch(text)):
            with suppress(ValueError):
                return format_iso_time(
                    (datetime if match[1] else time).fromisoformat(text), seconds
                )
        return text

    return pl.Series(times.name, map(shift_time, times, offsets, strict=True), pl.String)
