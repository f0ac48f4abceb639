from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest

from cryctl.report.timeline import write_timeline_report
from tests.detection.builders import build_detection, build_scan_result
from tests.report.pages import AWKWARD, Page


@pytest.fixture
def render_report(tmp_path):
    def render_page(*results, **options):
        write_timeline_report(build_detection(results, **options), tmp_path / "timeline.html")
        return Page(tmp_path / "timeline.html")

    return render_page


def test_a_night_is_drawn_by_clock_hours(render_report):
    page = render_report(
        build_scan_result("/home/private/night.wav", 7200, (1680, 2040, "cry")),
        start_times=[time(23, 30)],
    )
    assert "23:00 cry 2.0 min 1 bout 00:00 cry 4.0 min 0 bouts 01:00 none" in page.text
    assert page.values("d", class_="event")[-2:] == [
        "M870.0 0H900.0V100H870.0z",
        "M0.0 0H60.0V100H0.0z",
    ]
    assert page.values("d", class_="score")[1:] == [
        "M450 100H450V100H870V25H900V100z",
        "M0 100H0V25H60V100H900V100z",
        "M0 100H0V100H450V100z",
    ]
    assert ["night.wav", "23:58:00", "28:00", "6.0 min"] in page.rows
    assert "private" not in page.html


def test_half_a_second_shows_in_ten_hours(render_report):
    page = render_report(build_scan_result("day.wav", 36_000, (20_001, 20_001.5, "cry")))
    assert "H500V25H501V100" in page.values("d", class_="score")[0]
    assert len(page.html) < 30_000


def test_users_text_stays_text(render_report):
    classes = tuple(AWKWARD)
    events = [(n, n + 1, label) for n, label in enumerate(classes)]
    page = render_report(
        build_scan_result("<img src=x>.wav", 10, *events, classes=classes), classes=classes
    )
    assert {*AWKWARD, "<img src=x>.wav"} <= set(page.texts)


@pytest.mark.parametrize("seconds", [0, 0.001, 3600, 3600.0001])
def test_a_recording_without_events(render_report, seconds):
    page = render_report(build_scan_result("-", seconds))
    assert "standard input" in page.texts
    assert "Longest bout none" in page.text


def test_of_very_many_recordings_those_with_most_crying_are_drawn(render_report):
    silent = [build_scan_result(f"{n}.wav", 1) for n in range(1000)]
    page = render_report(*silent, build_scan_result("last.wav", 1, (0, 1, "cry")))
    assert "The 1,000 recordings with the most detected time are drawn" in page.text
    assert len(page.values("d", class_="event")) == 2


def test_the_raster_has_a_row_for_each_speaker_and_day(render_report):
    page = render_report(
        build_scan_result("a.wav", 7200, (0, 10, "cry"), (3600, 3900, "cry"), gaps=[(900, 1500)]),
        build_scan_result("b.wav", 3600),
        start_times=[datetime(2026, 3, 14, 23), datetime(2026, 3, 20, 6)],
        columns={"speaker": ["10", "9"], "age_weeks": ["6", "8"]},
        by=("speaker",),
    )
    assert "9 1 day 2026-03-20 0 s of 1.0 h" in page.text
    assert "10 2 days 2026-03-14 10.0 s of 0.8 h 2026-03-15 5.0 min of 1.0 h" in page.text
    assert page.values("d", class_="recorded")[:3] == [
        "M72 0H84V1H72z",
        "M276 0H279V1H276zM281 0H288V1H281z",
        "M0 0H12V1H0z",
    ]
    assert page.values("d", class_="level") == ["M276 0H277V1H276z", "M0 0H1V1H0z"]
    assert page.values("aria-label") == ["By time of day", "By age"]
    assert ["10", "110.0", "5.2", "2"] in page.rows


@pytest.mark.parametrize(
    ("day", "recorded", "crying"),
    [
        (datetime(2026, 3, 29), "M0 0H12V1H0zM24 0H48V1H24z", "M36 0H37V1H36z"),
        (datetime(2026, 10, 25), "M0 0H24V1H0z", "M12 0H13V1H12z"),
    ],
)
def test_the_raster_follows_the_clock_across_daylight_saving(render_report, day, recorded, crying):
    page = render_report(
        build_scan_result("a.wav", 3 * 3600, (7200, 7300, "cry")),
        start_times=[day.replace(tzinfo=ZoneInfo("Europe/London"))],
    )
    assert page.values("d", class_="recorded")[0] == recorded
    assert page.values("d", class_="level") == [crying]


def test_ages_that_are_text_are_ordered_by_their_numbers(render_report):
    results = [build_scan_result(f"{index}.wav", 60) for index in range(3)]
    page = render_report(*results, columns={"Age": ["12 months", "3 months", None]})
    assert page.chart_texts[:2] == ["3 months", "12 months"]
