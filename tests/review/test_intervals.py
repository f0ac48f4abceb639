import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.review_simulation import simulate_reviews
from cryctl.review import frame, intervals
from cryctl.review.intervals import (
    CellCounts,
    bootstrap_total,
    compute_percentile_interval,
    count_windows_to_halve_interval,
    estimate_cell_totals,
)
from cryctl.review.sampling import draw_sample, stratify_windows


def create_cells(*rows):
    """Each row is one band's size, label count and positive count."""
    return CellCounts(np.arange(len(rows)), *np.array(rows, float).T)


def compute_interval(*rows):
    return compute_percentile_interval(bootstrap_total(create_cells(*rows)))


@pytest.mark.parametrize("positives", [0, 3, 40, 100])
def test_one_stratum_is_close_to_the_jeffreys_interval(positives):
    expected = stats.beta.ppf([0.025, 0.975], positives + 0.5, 100.5 - positives)
    actual = np.array(compute_interval((10**6, 100, positives))) / 10**6
    assert actual == pytest.approx(expected, abs=0.005)


def test_large_samples_match_the_stratified_variance_formula():
    sizes, labelled, positives = rows = np.array([(2000, 1000, 700), (9000, 600, 90)]).T
    rates = positives / labelled
    variance = sizes**2 * (1 - labelled / sizes) * rates * (1 - rates) / (labelled - 1)
    low, high = compute_interval(*rows.T)
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(variance.sum()), rel=0.04)


def test_census_has_no_sampling_error():
    assert compute_interval((10, 10, 4), (30, 30, 0)) == (4, 4)


def test_band_without_labels_may_be_all_positive_or_all_negative():
    assert compute_interval((10, 10, 4), (30, 0, 0)) == (4, 34)


def test_upper_limit_does_not_grow_with_the_number_of_empty_strata():
    _, expected = compute_interval((20_000, 100, 0))
    _, actual = compute_interval(*[(2000, 10, 0)] * 10)
    assert actual == pytest.approx(expected, rel=0.15)


def test_halving_the_interval_takes_four_times_the_labels():
    assert count_windows_to_halve_interval(create_cells((10**6, 200, 80))) == pytest.approx(
        600, rel=0.06
    )
    # With the finite population correction, 1/n − 1/N must fall to a quarter.
    assert count_windows_to_halve_interval(create_cells((400, 200, 80))) == pytest.approx(
        120, rel=0.08
    )


def create_population(window_count, cry_fraction, separation, missed_fraction=0.0):
    """Normal scores, ``separation`` deviations higher for cries unless the detector misses them."""
    random = np.random.default_rng(0)
    is_cry = random.random(window_count) < cry_fraction
    is_audible = is_cry & (random.random(window_count) >= missed_fraction)
    scores = stats.norm.cdf(random.normal(size=window_count) + separation * is_audible - 2)
    index = pl.int_range(pl.len())
    return pl.DataFrame({"is_cry": is_cry, "score": scores}).with_columns(
        path=pl.format("/{}.wav", index * 4 // window_count),
        start=index * 2.0,
        ranking_score="score",
        max_threshold="score",
        detected=pl.col("score") >= np.quantile(scores, 1 - is_audible.mean()),
        trained=False,
    )


@pytest.fixture
def fast_simulation(monkeypatch):
    monkeypatch.setattr(intervals, "_REPLICATE_COUNT", 1000)
    monkeypatch.setattr(frame, "_MIN_ORDERED_WINDOWS", 1)


def test_hour_with_a_good_detector_meets_the_accuracy_targets(fast_simulation):
    result = simulate_reviews(create_population(1800, 0.2, 3), repetitions=60)
    assert result.median_error <= 0.05
    assert result.median_half_width <= 0.125


def test_estimates_of_unstratified_groups_are_unbiased_and_covered(fast_simulation):
    result = simulate_reviews(create_population(1800, 0.2, 3), repetitions=30, estimate_by="path")
    assert abs(result.mean_bias) < 0.03
    assert result.coverage >= 0.92


@pytest.mark.parametrize(
    ("population", "options"),
    [
        pytest.param((1800, 0.2, 3), {}, id="an hour"),
        pytest.param((28_800, 0.01, 5, 0.2), {}, id="16 hours with rare misses"),
        pytest.param((1800, 0.2, 0), {}, id="detector at chance"),
        pytest.param((1800, 0.2, 3), {"count": 40}, id="early stopping"),
        pytest.param((1800, 0.2, 3), {"initial_count": 20}, id="extended"),
        pytest.param((1800, 0.2, 3), {"unsure_fraction": 0.25}, id="unsure"),
        pytest.param((1800, 0.2, 3), {"group_count": 4}, id="stratified by group"),
    ],
)
def test_interval_covers_the_true_total(fast_simulation, population, options):
    """Simulate on arrays: enough repetitions through data frames would be too slow."""
    windows = create_population(*population)
    is_cry = windows["is_cry"].to_numpy()
    groups = np.arange(windows.height) % options.get("group_count", 1)
    strata = stratify_windows(windows, groups, options.get("initial_count", 200))
    bands = np.unique([name.split("/")[0] for name in strata.names], return_inverse=True)[1]
    sizes = np.bincount(strata.indices).astype(float)
    random = np.random.default_rng(1)
    totals, is_covered = [], []
    for seed in range(250):
        sample = draw_sample(strata, options.get("count", 200), seed)
        is_labelled = random.random(len(sample)) >= options.get("unsure_fraction", 0)
        labelled = np.bincount(strata.indices[sample], is_labelled)
        positives = np.bincount(strata.indices[sample], is_labelled & is_cry[sample])
        cells = CellCounts(bands, sizes, labelled, positives)
        low, high = compute_percentile_interval(bootstrap_total(cells).round())
        is_covered.append(low <= is_cry.sum() <= high)
        totals.append(estimate_cell_totals(cells, np.zeros(len(sizes))).sum())
    assert np.mean(is_covered) >= 0.92
    assert np.mean(totals) == pytest.approx(is_cry.sum(), abs=3 * stats.sem(totals))
