from datetime import datetime, time

import polars as pl
import pytest

from cryctl.detection.recordings import read_recordings
from cryctl.errors import DataError, UsageError

TIME_FORMAT = "%Y%m%d_%H%M"


def make_manifest(**columns):
    return pl.DataFrame({"path": ["a_20260101_0800.wav", "b.wav"], **columns})


def list_start_times(data, **options):
    return list(read_recordings(data, **options).start_times.values())


def test_manifest_columns_are_kept_and_event_columns_renamed():
    manifest = make_manifest(speaker=["01", "02"], label=["colic", "control"], age=[6, 8])
    table = read_recordings(manifest).table
    assert table.columns == ["path", "speaker", "manifest_label", "age"]
    assert table.row(1)[1:] == ("02", "control", 8)


def test_a_manifest_of_segments_gives_only_its_per_recording_columns():
    segments = {"start": [0, 2, 0], "end": [1, 3, 1], "label": "cry", "loudness": [1, 2, 3]}
    manifest = pl.DataFrame({"path": [*"aab"], **segments, "speaker": [None, "x", "y"]})
    assert read_recordings(manifest).table.drop("path").to_dict(as_series=False) == {
        "speaker": ["x", "y"]
    }


def test_the_speaker_pattern_applies_to_directories_and_files(small_corpus):
    files = [small_corpus / "00.wav", small_corpus / "missing.wav", small_corpus / "00.wav"]
    assert read_recordings(files, speaker="^(.)").table["speaker"].to_list() == ["0", "m"]


def test_the_manifest_precedes_the_file_name_which_precedes_the_option():
    options = {"time_format": TIME_FORMAT, "start_time": "2026-05-05 10:00"}
    assert list_start_times(make_manifest(), **options) == [
        datetime(2026, 1, 1, 8),
        datetime(2026, 5, 5, 10),
    ]
    manifest = make_manifest(recorded_at=["2026-02-02 09:00", "NA"])
    assert list_start_times(manifest, **options)[0] == datetime(2026, 2, 2, 9)


def test_a_date_is_completed_by_a_time_of_day():
    manifest = make_manifest(recorded_at=["2026-02-02", "2026-02-03"])
    assert list_start_times(manifest, start_time="7:30")[1] == datetime(2026, 2, 3, 7, 30)
    with pytest.raises(DataError, match="has no time of day"):
        read_recordings(manifest)


def test_a_time_of_day_applies_to_every_recording():
    assert list_start_times(make_manifest(), start_time="21:30") == [time(21, 30)] * 2


def test_event_times_are_local_across_daylight_saving():
    manifest = make_manifest(recorded_at=["2026-03-29 00:30", "2026-10-24T23:30Z"])
    recordings = read_recordings(manifest, timezone="Europe/London")
    segments = recordings.table.join(pl.DataFrame({"start": [3600.25, 7200]}), how="cross")
    assert recordings.format_times(segments.sort("path", "start")).to_list() == [
        "2026-03-29T02:30:00.250+01:00",
        "2026-03-29T03:30:00.000+01:00",
        "2026-10-25T01:30:00.250+01:00",
        "2026-10-25T01:30:00.000+00:00",
    ]


@pytest.mark.parametrize(
    ("columns", "options", "error", "message"),
    [
        ({}, {"start_time": "2026-03-14 21:30"}, UsageError, "applies to 2 recordings"),
        ({}, {"start_time": "2026-03-14"}, UsageError, "is a date"),
        ({}, {"start_time": ["1:00"] * 3}, UsageError, "3 values for 2"),
        ({}, {"timezone": "UTC"}, UsageError, "needs start times"),
        ({}, {"timezone": "UTC", "start_time": "21:30"}, UsageError, "needs a date"),
        ({}, {"time_format": TIME_FORMAT}, DataError, r"no valid time in b\.wav"),
        ({"recorded_at": ["1/2/2026 8:00", None]}, {}, DataError, "ambiguous"),
        ({"path": ["a", "a"], "recorded_at": ["8:00", "9:00"]}, {}, DataError, "another row"),
    ],
)
def test_ambiguous_start_times_are_refused(columns, options, error, message):
    with pytest.raises(error, match=message):
        read_recordings(make_manifest(**columns), **options)
