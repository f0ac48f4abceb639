import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl.detection.hysteresis import HysteresisDetector, find_events
from cryctl.errors import UsageError
from cryctl.model.hysteresis_config import HysteresisConfig


def list_events(scores, **settings):
    return find_events(np.array(scores), 0.1, HysteresisConfig(**settings)).tolist()


def test_an_event_reaches_the_threshold_and_extends_both_ways_to_the_release():
    scores = [0.39, 0.45, 0.5, 0.4, 0.39, 0.49]
    assert list_events(scores, merge_gap=0, min_length=0) == [[0.1, 0.4, 0.5]]


def test_gaps_are_merged_before_short_events_are_dropped():
    scores = [1, 0, 0, 0.8, 0, 0, 0, 1, 1]
    assert list_events(scores, merge_gap=0.3, min_length=0.4) == [[0, 0.4, 1]]
    assert list_events(scores, merge_gap=0.31, min_length=0.4) == [[0, 0.9, 1]]
    assert list_events(scores, merge_gap=0.2, min_length=0.2) == [[0.7, 0.9, 1]]


def test_each_edge_is_emitted_at_the_first_step_that_confirms_it():
    detector = HysteresisDetector(HysteresisConfig(min_length=0.5, merge_gap=0.5), 0.25)
    edges = [detector.push_scores([score]) for score in (1, 0.45, 0.9, 0, 0)]
    assert edges == [[], [(1, "start", 0, 0.5, 1)], [], [], [(4, "end", 0, 0.75, 1)]]


def test_the_last_event_ends_with_the_recording():
    detector = HysteresisDetector(HysteresisConfig(), 0.25)
    assert detector.push_scores([1, 1, 1], duration=0.6009)[-1] == (3, "end", 0, 0.6, 1)


def test_an_event_that_the_recording_cuts_too_short_never_starts():
    assert HysteresisDetector(HysteresisConfig(), 0.25).push_scores([0, 1], duration=0.3) == []


@given(
    st.lists(st.sampled_from([0, 0, 0.45, 0.7, 1]), max_size=60),
    st.integers(1, 9),
    st.sampled_from([0, 0.1, 0.25, 0.3]),
    st.sampled_from([0, 0.1, 0.25, 0.3]),
)
def test_streaming_matches_the_whole_recording(scores, block_size, min_length, merge_gap):
    settings = {"min_length": min_length, "merge_gap": merge_gap}
    detector = HysteresisDetector(HysteresisConfig(**settings), 0.1)
    blocks = (scores[i : i + block_size] for i in range(0, len(scores), block_size))
    edges = [edge for block in blocks for edge in detector.push_scores(block)]
    edges += detector.push_scores([], len(scores) / 10)
    expected = list_events(scores, **settings)
    assert [edge.kind for edge in edges] == ["start", "end"] * len(expected)
    assert [list(edge[2:]) for edge in edges[1::2]] == expected


def test_the_release_scales_with_the_threshold():
    actual = HysteresisConfig(0.5, 0.4).apply_overrides(threshold=0.1, merge_gap=0)
    assert actual == HysteresisConfig(0.1, 0.08, merge_gap=0)


@pytest.mark.parametrize(
    "settings",
    [{"threshold": 50}, {"threshold": np.nan}, {"release": 0.6}, {"merge_gap": -1}],
)
def test_invalid_settings_are_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings)).replace("_", "-")):
        HysteresisConfig(**settings)
