from datetime import datetime

import numpy as np
import polars as pl
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

import cryctl
from cryctl import RATE, StreamDetector
from cryctl.audio.samples import read_audio
from cryctl.monitor.alerts import AlertRule, AlertTracker
from tests.monitor.support import synthesise_bout, synthesise_room, train_tone_model

RULE = {"alert_after": 4, "alert_window": 8, "clear_after": 6, "stall_timeout": 2}


def push_chunks(samples, size, rate=RATE):
    detector = StreamDetector(train_tone_model(), rate, **RULE)
    chunks = (samples[start : start + size] for start in range(0, len(samples), size))
    return [m for chunk in chunks for m in detector.push_samples(chunk)] + detector.flush()


def select_offsets(messages, message_type):
    return [message.offset for message in messages if message.type == message_type]


@pytest.fixture(scope="module")
def night():
    parts = synthesise_room(3), synthesise_bout(12), synthesise_room(9), np.zeros(3 * RATE, "f")
    return np.concatenate([*parts, synthesise_bout(3)])


def test_alert_comes_during_the_crying_and_clears_after_it(night):
    messages = push_chunks(night, len(night))
    assert 3 < select_offsets(messages, "cry_start")[0] <= 5
    (alert,), (clear,) = select_offsets(messages, "alert"), select_offsets(messages, "clear")
    assert 6.5 <= alert < 9
    last_end = max(m.details["end"] for m in messages if m.type == "cry_end" and m.offset < clear)
    assert 6 <= clear - last_end <= 7.5
    assert select_offsets(messages, "stream_lost") == [26]
    assert select_offsets(messages, "stream_restored") == [27.1]
    statuses = {m.offset: m.details for m in messages if m.type == "status"}
    assert list(statuses) == [1, 5, 10, 15, 20, 25, 30]
    assert statuses[1]["level"] == pytest.approx(-60, abs=0.5)
    assert statuses[1]["score"] < statuses[1]["threshold"] < statuses[10]["score"]
    assert datetime.fromisoformat(messages[0].time).tzinfo


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_messages_ignore_chunk_size_and_events_are_those_of_detect(night, rate):
    samples = soxr.resample(night, RATE, rate)
    expected = push_chunks(samples, len(samples), rate)
    for size in (rate // 3 + 1, 7 * rate):
        assert push_chunks(samples, size, rate) == expected
    ends = [m.details for m in expected if m.type == "cry_end"]
    events = (
        cryctl.detect(samples, model=train_tone_model(), rate=rate)
        .events.select("start", "end", "score")
        .rows()
    )
    assert [(end["start"], end["end"], end["score"]) for end in ends] == events != []
    assert len(select_offsets(expected, "cry_start")) == len(events)


def test_a_message_is_returned_by_the_push_that_reaches_its_offset(night):
    detector, size = StreamDetector(train_tone_model(), **RULE), RATE // 2
    pushes = {n: detector.push_samples(night[n * size :][:size]) for n in range(32)}
    assert any(m.type == "alert" for messages in pushes.values() for m in messages)
    assert all(n < 2 * m.offset <= n + 1 for n, messages in pushes.items() for m in messages)


@pytest.mark.parametrize("value", [0, 8])
def test_a_dead_microphone_does_not_clear_an_alert(value):
    dead = np.full(10 * RATE, value / 32768, "f")
    samples = np.concatenate([synthesise_bout(12), dead, synthesise_room(9)])
    messages = push_chunks(samples, 10 * RATE)
    types = [m.type for m in messages if m.type not in ("status", "cry_start", "cry_end")]
    assert types == ["alert", "stream_lost", "stream_restored", "clear"]
    assert select_offsets(messages, "clear")[0] >= 22 + 6


def test_a_lost_stream_ends_the_event_and_later_offsets_continue():
    detector = StreamDetector(train_tone_model(), **RULE)
    messages = detector.push_samples(synthesise_bout(3)) + detector.report_stream_lost("test")
    assert messages[-1].type == "stream_lost"
    assert (
        len(select_offsets(messages, "cry_start")) == len(select_offsets(messages, "cry_end")) > 0
    )
    assert detector.report_stream_lost("again") == []
    messages = detector.push_samples(synthesise_bout(3)) + detector.flush()
    assert (messages[0].type, messages[0].offset) == ("stream_restored", 3.1)
    assert min(m.details["start"] for m in messages if m.type == "cry_end") >= 3


def test_the_built_in_detector_alerts_on_real_crying_for_any_chunk_size(corpora):
    paths = pl.read_csv(corpora / "corvin/pain.csv")["path"][:10]
    samples = np.concatenate([read_audio(corpora / "corvin" / path) for path in paths])
    detector, results = StreamDetector(), []
    for chunk in np.array_split(samples, 97):
        results += detector.push_samples(chunk)
    assert select_offsets(results, "alert")
    assert results == StreamDetector().push_samples(samples)


@given(st.lists(st.booleans(), min_size=30, max_size=80), st.integers(1, 8), st.integers(1, 12))
def test_alert_tracker_matches_a_direct_count(crying, alert_after, clear_after):
    tracker, is_alerting, since = AlertTracker(AlertRule(alert_after, 8, clear_after)), False, 0
    for second, is_crying in enumerate(crying, 1):
        if is_crying:
            total = sum(crying[max(second - 8, since) : second])
            expected = not is_alerting and total >= alert_after
            assert tracker.add_crying(second - 1, second) == expected
        else:
            expected = is_alerting and not any(crying[max(second - clear_after, 0) : second])
            assert tracker.add_quiet(second) == expected
            since = second if expected else since
        is_alerting ^= expected


@pytest.mark.parametrize(
    "samples",
    [np.zeros((1, 1024)), np.arange(99), np.arange(99, dtype="i4"), np.full(9, np.nan), b"ab"],
    ids=["transposed", "int64", "int32 of 16 bits", "nan", "bytes"],
)
def test_samples_that_would_be_misread_are_refused(samples):
    detector = StreamDetector()
    assert detector.push_samples(np.empty(0, "i2")) == []
    with pytest.raises(cryctl.CryctlError, match=r"expected|Cast it"):
        detector.push_samples(samples)
