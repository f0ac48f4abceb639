from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from cryctl.detection.hysteresis import find_events
from cryctl.detection.scanning import Event, ScanResult, create_scanner
from cryctl.errors import UsageError
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.review.grid import build_grid
from cryctl.review.sampling import draw_sample, stratify_windows


def create_windows(count, detected_fraction=0.2):
    scores = np.random.default_rng(0).random(count)
    columns = {"ranking_score": scores, "detected": scores > 1 - detected_fraction}
    return pl.DataFrame(columns).with_columns(trained=False)


def create_strata(windows, count=200, groups=None):
    groups = np.zeros(windows.height, np.intp) if groups is None else groups
    return stratify_windows(windows, groups, count)


def test_windows_of_a_stratum_are_equally_likely_in_any_prefix():
    strata = create_strata(create_windows(120), 30)
    samples = np.array([draw_sample(strata, 30, seed) for seed in range(1500)])
    for prefix_length in 10, 30:
        counts = np.bincount(samples[:, :prefix_length].ravel(), minlength=120)
        expected = (np.bincount(strata.indices, counts) / np.bincount(strata.indices))[
            strata.indices
        ]
        assert counts.min() > 0
        assert np.abs((counts - expected) / np.sqrt(expected)).max() < 4


def test_larger_sample_starts_with_the_smaller_one():
    strata = create_strata(create_windows(1000))
    small, census = draw_sample(strata, 200, 3), draw_sample(strata, 5000, 3)
    assert census[:200].tolist() == small.tolist()
    assert sorted(census) == list(range(1000))


def test_every_stratum_is_sampled_first_and_the_order_is_not_periodic():
    strata = create_strata(create_windows(1000))
    orders = [strata.indices[draw_sample(strata, 200, seed)] for seed in range(2)]
    assert sorted(orders[0][:6]) == list(range(6))
    assert (orders[0] != orders[1]).mean() > 0.4


def test_groups_get_equal_shares_whatever_their_size():
    groups = np.repeat([0, 1, 2], [300, 3000, 30_000])
    sample = draw_sample(create_strata(create_windows(len(groups)), groups=groups), 180, 0)
    assert np.bincount(groups[sample]) == pytest.approx([60] * 3, abs=5)


def test_quiet_night_keeps_half_of_the_sample_for_the_higher_scores():
    strata = create_strata(create_windows(28_800, detected_fraction=0.01))
    names = [strata.names[index] for index in strata.indices[draw_sample(strata, 200, 0)]]
    assert names.count("undetected_low") == pytest.approx(100, abs=3)


@pytest.mark.parametrize(("count", "expected"), [(200, 6), (20, 3), (5, 2)])
def test_small_samples_get_coarser_strata(count, expected):
    assert len(create_strata(create_windows(1000), count).names) == expected


def test_count_below_the_stratum_count_is_rejected():
    with pytest.raises(UsageError, match="--count is 15; expected at least 20"):
        create_strata(create_windows(1000), 15, np.arange(1000) % 10)


@pytest.mark.parametrize("detected", [False, True])
def test_constant_scores_give_one_stratum(detected):
    windows = create_windows(50).with_columns(ranking_score=0.5, detected=detected)
    assert len(set(draw_sample(strata := create_strata(windows), 20, 0))) == 20
    assert len(strata.names) == 1


def test_grid_has_mean_scores_and_thresholds_of_whole_recorded_windows():
    hysteresis = HysteresisConfig(threshold=0.5, release=0.5, min_length=0, merge_gap=0)
    scanner = replace(create_scanner(), hysteresis=hysteresis)
    times = (np.arange(round(11 / scanner.hop)) + 0.5) * scanner.hop
    # Windows: mostly 0.85; briefly 0.95; 0.35 throughout; a gap; silence; half a window.
    scores = np.select(
        [times < 1.6, (times > 3) & (times < 3.4), abs(times - 5) < 1], [0.85, 0.95, 0.35]
    )
    events = [
        Event("a.wav", start, end, "cry", peak)
        for start, end, peak in find_events(scores, scanner.hop, hysteresis)
    ]
    result = ScanResult("a.wav", 11, events, scores=scores[:, None], gaps=np.array([[6.2, 8.3]]))
    grid = build_grid(scanner, result, "cry")
    assert grid["start"].to_list() == [0, 2, 4, 8]
    assert grid["score"].to_list() == pytest.approx([0.68, 0.19, 0.35, 0], abs=0.05)
    assert grid["detected"].to_list() == [True, False, False, False]
    assert grid["max_threshold"].to_list() == [0.8, 0, 0.3, 0]
