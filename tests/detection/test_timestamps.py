from datetime import UTC, date, datetime, time, timedelta, timezone
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

import pytest

from cryctl.detection.timestamps import (
    FileNameFormat,
    load_timezone,
    localise_datetime,
    parse_timestamps,
)
from cryctl.errors import UsageError

EVENING = datetime(2026, 3, 14, 21, 30)
LONDON = ZoneInfo("Europe/London")


def parse_column(*cells):
    return list(parse_timestamps(cells).values())


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14T21:30",
        " 2026-03-14  21:30:00.000 ",
        "2026-03-14t21:30:00,0",
        "20260314T213000",
        "2026/3/14 21:30",
        "2026:03:14 21:30:00",
        "14.03.2026 21:30",
        "14.3.26, 21:30",
        "14/03/2026 21:30",
        "14-03-2026 21:30:00",
        "3/14/26 21:30",
        "3/14/2026 9:30:00\u202fPM",
        "14 Mar 2026 21:30",
        "14-MAR-26 21:30",
        "March 14, 2026 at 9:30 p.m.",
        EVENING,
    ],
)
def test_date_spellings_give_the_same_time(cell):
    assert parse_column(cell) == [EVENING]


@pytest.mark.parametrize(
    ("suffix", "hours"), [("Z", 0), (" UTC", 0), ("+01:00", 1), (" -0500", -5), (" GMT+0100", 1)]
)
def test_utc_offsets_are_kept(suffix, hours):
    [value] = parse_column(f"2026-03-14 21:30:00{suffix}")
    assert (value.replace(tzinfo=None), value.utcoffset()) == (EVENING, timedelta(hours=hours))


def test_a_date_or_a_time_of_day_stays_partial():
    cells = (" 9:05", "12:10 am", "2026-03-14")
    assert parse_column(*cells) == [time(9, 5), time(0, 10), date(2026, 3, 14)]


def test_the_whole_column_determines_the_field_order():
    assert parse_column("01/04/2026 8:00", "14/03/2026 8:00")[0] == datetime(2026, 4, 1, 8)
    assert parse_column("01/04/2026 8:00", "03/14/2026 8:00")[0] == datetime(2026, 1, 4, 8)
    assert parse_column("04/04/2026 8:00") == [datetime(2026, 4, 4, 8)]


@pytest.mark.parametrize(
    "cells",
    [
        ["01/04/2026 8:00"],
        ["01/04/2026 8:00", "2026-03-14 8:00"],
        ["01/04/2026 8:00", "14/03/2026 8:00", "03/15/2026 8:00"],
        ["14-03-26 8:00"],
    ],
)
def test_an_undetermined_field_order_is_an_error(cells):
    assert "is ambiguous" in str(parse_column(*cells)[0])


@pytest.mark.parametrize(
    "cell", ["21", "25:00", "2026-03-14 24:00", "2026-02-30 8:00", "2026-03-14 8:00 EST", 46095.9]
)
def test_invalid_cells_are_errors(cell):
    assert "expected ISO 8601" in str(parse_column(cell)[0])


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("%Y%m%d_%H%M%S", "e20260314_213000_003456.wav", EVENING),
        ("%Y%m%d%H%M", "999999999999_202603142130.wav", EVENING),
        ("%F %H.%M", "infant 07 (2026-3-14 21.30).m4a", EVENING),
        ("%d%b%y_%I%M%p", "14MAR26_0930pm.wav", EVENING),
        ("%Y-%m-%d/%H%M", "2020-01-01/2026-03-14/2130.wav", EVENING),
        ("%Y%m%dT%H%M%z", "20260314T2130Z.wav", EVENING.replace(tzinfo=UTC)),
        ("%Y%m%d", "a_20260314.wav", EVENING.date()),
        ("_%H%M", "infant0107_2130.wav", EVENING.time()),
        ("%Y%m%d_%H%M", "20260314_2130/a.wav", None),
        ("%y%m%d_%H%M", "20260314_2130.wav", None),
    ],
)
def test_a_pattern_is_searched_in_the_file_name(pattern, path, expected):
    assert FileNameFormat(pattern).search_path(PurePosixPath("/data", path)) == expected


@pytest.mark.parametrize("pattern", ["YYYYMMDD", "%m%d_%H%M", "%Y%m%d_%H%m", "%F %I%M", "%Z", "%"])
def test_invalid_patterns_are_refused(pattern):
    with pytest.raises(UsageError, match="--time-format"):
        FileNameFormat(pattern)


def test_time_zone_names():
    assert load_timezone("america/new york") == ZoneInfo("America/New_York")
    with pytest.raises(UsageError, match="Europe/Paris"):
        load_timezone("Paris")


def test_local_times_in_a_transition_need_an_offset():
    with pytest.raises(ValueError, match="does not exist"):
        localise_datetime(datetime(2026, 3, 29, 1, 30), LONDON)
    with pytest.raises(ValueError, match="occurs twice"):
        localise_datetime(datetime(2026, 10, 25, 1, 30), LONDON)
    summer = datetime(2026, 10, 25, 2, 30, tzinfo=timezone(timedelta(hours=2)))
    assert localise_datetime(summer, LONDON).isoformat() == "2026-10-25T01:30:00+01:00"
