from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cryctl.evaluation.event_metrics import count_events

# Whole tenths of a second, so that the reference implementations count exactly.
EVENTS_IN_TENTHS = st.lists(
    st.tuples(st.integers(0, 80), st.integers(1, 30)).map(lambda s: (s[0], s[0] + s[1])), max_size=4
)


def to_ticks(events):
    return {tick for start, end in events for tick in range(start, end)}


def count_max_matches(truth, found):
    def is_match(a, b):
        return 2 * len(to_ticks([a]) & to_ticks([b])) >= len(to_ticks([a, b]))

    shorter, longer = sorted([truth, found], key=len)
    return max(sum(map(is_match, shorter, order, strict=False)) for order in permutations(longer))


def count_false_alarms(truth, found):
    bouts = []
    for start, end in sorted(found):
        if bouts and start - bouts[-1][1] < 10:
            bouts[-1][1] = max(bouts[-1][1], end)
        else:
            bouts.append([start, end])
    return sum(all(s - end > 10 or start - e > 10 for s, e in truth) for start, end in bouts)


def to_seconds(events):
    return [(start / 10, end / 10) for start, end in events]


@settings(max_examples=200)
@given(EVENTS_IN_TENTHS, EVENTS_IN_TENTHS)
def test_counts_match_the_definitions(truth, found):
    counts = count_events(to_seconds(truth), to_seconds(found), 11)
    true_cells, found_cells = ({tick // 10 for tick in to_ticks(side)} for side in (truth, found))
    assert counts.true_cells == len(true_cells)
    assert counts.found_cells == len(found_cells)
    assert counts.shared_cells == len(true_cells & found_cells)
    assert counts.matched_events == count_max_matches(truth, found)
    assert counts.false_alarms == count_false_alarms(truth, found)
    assert counts.found_seconds == pytest.approx(len(to_ticks(found)) / 10)


def test_thresholds_tolerate_floating_point_error():
    assert count_events([(0, 1.2)], [(2.2, 3)], 9).false_alarms == 0
    assert count_events([(0, 1.2)], [(2.201, 3)], 9).false_alarms == 1
    assert count_events([], [(0, 1.3), (2.3, 3)], 9).false_alarms == 2
    assert count_events([(0.1, 0.7)], [(0.1, 0.4), (0.4, 0.7)], 9).matched_events == 1


def test_scores_come_from_pooled_counts():
    counts = count_events([(0, 4)], [(0, 3)], 900) + count_events([], [(5, 7)], 900)
    assert (counts.precision, counts.recall, counts.f1) == pytest.approx((3 / 5, 3 / 4, 6 / 9))
    assert counts.event_f1 == pytest.approx(2 / 3)
    assert (counts.false_alarms_per_hour, counts.time_error) == (2, 0.25)


def test_score_with_a_zero_denominator_is_none():
    counts = count_events([(0, 1)], [], 10)
    assert (counts.precision, counts.recall, counts.f1) == (None, 0, 0)
