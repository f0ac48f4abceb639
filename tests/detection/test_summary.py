from collections import Counter
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl.errors import DataError, UsageError
from tests.detection.builders import build_detection, build_scan_result

SPANS = [(0, 30, "cry"), (30.5, 60.5, "cry"), (1770, 1860, "cry"), (5400, 5430, "cry")]
LONDON = ZoneInfo("Europe/London")


def build_night(start_time=None, *, gaps=(), **options):
    result = build_scan_result("a.wav", 7200, *SPANS, gaps=gaps)
    return build_detection([result], start_times=[start_time], **options)


def build_study(**columns):
    results = [build_scan_result(f"{n}.wav", 600, *SPANS[: n % 2]) for n in range(4)]
    return build_detection(results, columns=columns)


def test_events_closer_than_the_bout_gap_are_one_bout():
    assert build_night(classes=("cry", "laugh")).by_file.rows() == [
        ("a.wav", "cry", 120, 3, 3),
        ("a.wav", "laugh", 120, 0, 0),
    ]
    summaries = [build_night(bout_gap=gap).summary.row(0) for gap in (0.5, 1800)]
    assert summaries == [("cry", 120, 3, 4), ("cry", 120, 3, 2)]


def test_hours_count_from_the_start():
    rows = build_night().by_hour.drop("path", "label").rows()
    assert rows == [("0–1", 0, 60, 2.5, 2), ("1–2", 3600, 60, 0.5, 1)]


def test_clock_hours_split_the_minutes_but_not_the_bouts():
    assert build_night(time(23, 30)).by_hour.drop("path", "label").rows() == [
        ("23:00", 0, 30, 1.5, 2),
        ("00:00", 1800, 60, 1, 0),
        ("01:00", 5400, 30, 0.5, 1),
    ]


def test_midnight_splits_the_dates():
    night = build_night(datetime(2026, 12, 31, 23, 30))
    assert night.by_hour["hour"][1] == "2027-01-01 00:00"
    assert night.summarise_by("date").rows() == [
        ("2026-12-31", "cry", 30, 1.5, 2),
        ("2027-01-01", "cry", 90, 1.5, 1),
    ]


def test_the_start_of_daylight_saving_skips_an_hour():
    night = build_night(datetime(2026, 3, 29, 0, 30, tzinfo=LONDON))
    assert night.summarise_by("hour")["hour", "recorded_minutes"].rows() == [
        (0, 30),
        (2, 60),
        (3, 30),
    ]


def test_the_end_of_daylight_saving_repeats_an_hour():
    night = build_night(datetime(2026, 10, 25, 0, 30, tzinfo=LONDON))
    assert night.summarise_by("hour").rows() == [(0, "cry", 30, 1.5, 2), (1, "cry", 90, 1.5, 1)]
    assert night.by_hour["hour"].str.slice(11).to_list()[1:] == ["01:00+01:00", "01:00+00:00"]


@given(
    st.sampled_from(
        [
            ("Europe/London", datetime(2026, 10, 25, 1)),
            ("Australia/Lord_Howe", datetime(2026, 4, 4, 15)),
            ("Pacific/Chatham", datetime(2026, 9, 26, 14)),
            ("America/Havana", datetime(2026, 11, 1, 5)),
            ("Asia/Kathmandu", datetime(2026, 1, 1, 18)),
        ]
    ),
    st.integers(0, 119),
)
def test_recorded_minutes_match_a_minute_by_minute_count(transition, minutes_before):
    zone = ZoneInfo(transition[0])
    start = transition[1].replace(tzinfo=UTC) - timedelta(minutes=minutes_before)
    local_times = [(start + timedelta(minutes=minute)).astimezone(zone) for minute in range(120)]
    expected = Counter((str(value.date()), value.hour) for value in local_times)
    summary = build_night(local_times[0]).summarise_by("date", "hour")
    assert {row[:2]: row[3] for row in summary.rows()} == expected
    assert (summary["minutes"].sum(), summary["bouts"].sum()) == (pytest.approx(3), 3)


def test_gaps_are_not_recorded_time():
    night = build_night(time(0, 30), gaps=[(1200, 1500), (6000, 6060)])
    assert night.by_file["recorded_minutes"].item() == 114
    assert night.by_hour["recorded_minutes"].to_list() == [25, 60, 29]


def test_an_hour_that_is_entirely_a_gap_has_no_summary_row():
    result = build_scan_result("a.wav", 3 * 3600, gaps=[(3600, 7200)])
    summary = build_detection([result], start_times=[time(8)]).summarise_by("hour")
    assert summary["hour"].to_list() == [8, 10]


def test_groups_sort_numerically_and_include_zero_crying():
    summary = build_study(age=["10", "9", "9.0", None]).summarise_by("AGE")
    assert summary.rows() == [
        ("9", "cry", 20, 0.5, 1),
        ("10", "cry", 10, 0, 0),
        (None, "cry", 10, 0.5, 1),
    ]


def test_manifest_columns_with_reserved_names_stay_available():
    study = build_study(manifest_label=[*"aabb"], minutes=[1, 1, 1, 2], date=[*"xxxx"])
    summary = study.summarise_by("label,manifest_minutes", "date")
    assert summary.columns[:4] == ["manifest_label", "manifest_minutes", "date", "label"]
    assert summary.row(2) == ("b", 2, "x", "cry", 10, 0.5, 1)


def test_invalid_groups_are_refused():
    with pytest.raises(UsageError, match="--by hour needs start times"):
        build_study().summarise_by("hour")
    with pytest.raises(DataError, match="'F' and 'f'"):
        build_study(sex=[*"FfMM"]).summarise_by("sex")
