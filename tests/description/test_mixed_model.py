import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.stats.multitest import multipletests

from cryctl.description.mixed_model import adjust_p_values, compare_groups, fit_terms


def make_factor(levels):
    names = pl.Series([f"g{level}" for level in levels])
    return names.cast(pl.Enum(names.unique().sort()))


def run_group_test(groups, speakers, values):
    return compare_groups(pl.Series(values), pl.Series(speakers).cast(str), make_factor(groups))


def run_term_tests(values, speakers, *predictors):
    return fit_terms(
        pl.Series(values), pl.Series(speakers).cast(str), [*map(pl.Series, predictors)]
    )


def simulate_values(speakers, speaker_sd=1.0, seed=0):
    rng = np.random.default_rng(seed)
    intercepts = speaker_sd * rng.normal(size=max(speakers) + 1)
    return intercepts[speakers] + rng.normal(size=len(speakers))


def test_groups_of_whole_speakers_are_tested_on_the_speakers_means():
    speakers = np.repeat(np.arange(8), 25)
    values = simulate_values(speakers, 3, seed=2)
    effect = run_group_test(speakers // 4, speakers, values)
    means = values.reshape(2, 4, 25).mean(axis=2)
    assert effect.df == (1, 6)
    assert effect.p == pytest.approx(stats.ttest_ind(*means).pvalue, rel=1e-3)
    assert effect.p > 0.05 > stats.ttest_ind(*values.reshape(2, -1)).pvalue


def test_groups_within_speakers_are_tested_as_pairs():
    speakers, groups = np.tile(np.arange(12), 2), np.repeat([0, 1], 12)
    values = simulate_values(speakers, 10) + 2 * groups
    effect = run_group_test(groups, speakers, values)
    paired = stats.ttest_rel(values[12:], values[:12])
    [pair] = effect.pairs
    assert (effect.p, pair.p_holm) == pytest.approx((paired.pvalue,) * 2, rel=1e-2)
    assert (pair.low, pair.high) == pytest.approx(tuple(paired.confidence_interval()), rel=1e-3)
    assert effect.speaker_share > 0.9


def test_unbalanced_groups_match_the_whole_mixed_model():
    rng = np.random.default_rng(3)
    speakers, groups = rng.integers(12, size=200), rng.integers(3, size=200)
    values = 400 + 50 * (simulate_values(speakers) + 0.4 * groups)
    effect = run_group_test(groups, speakers, values)
    design = np.column_stack([np.ones(200), groups == 1, groups == 2])
    reference = MixedLM(values, design, speakers).fit()
    assert [pair.difference for pair in effect.pairs[:2]] == pytest.approx(
        reference.params[1:3], 1e-3
    )
    assert effect.f == pytest.approx(reference.f_test(np.eye(4)[1:3]).fvalue, rel=0.01)


def test_one_clip_per_speaker_is_an_analysis_of_variance():
    speakers = np.arange(30)
    values = simulate_values(speakers)
    effect = run_group_test(speakers // 10, speakers, values)
    assert effect.p == pytest.approx(stats.f_oneway(*values.reshape(3, 10)).pvalue)


def test_holm_matches_statsmodels():
    p = np.array([0.04, 0.001, 0.6, 0.04, 0.03, 0.7, 0.011])
    assert adjust_p_values(p) == pytest.approx(multipletests(p, method="holm")[1])


@pytest.mark.parametrize(
    ("groups", "speakers", "values"),
    [
        ([0, 0, 1, 1], [0, 0, 1, 1], [1.0, 2, 3, 4]),
        ([0, 0, 1, 1], [0, 0, 0, 0], [1.0, 2, 3, 4]),
        ([0, 0, 1, 1], [0, 1, 2, 3], [1.0, 1, 1, 1]),
        ([0, 0, 1, 1], [0, 1, 2, 3], [1.0, 2, None, None]),
    ],
)
def test_too_little_data_gives_no_test(groups, speakers, values):
    assert run_group_test(groups, speakers, values) is None


def test_a_cross_sectional_slope_is_a_regression_on_the_speakers_means():
    speakers = np.repeat(np.arange(10), 30)
    ages = 30.0 * speakers
    values = simulate_values(speakers) + 0.01 * ages
    [slope] = run_term_tests(values, speakers, ages)
    expected = stats.linregress(ages[::30], values.reshape(10, 30).mean(axis=1))
    margin = stats.t.ppf(0.975, 8) * expected.stderr
    assert slope.df == (1, 8)
    assert (slope.slope, slope.intercept, slope.p, slope.high) == pytest.approx(
        (expected.slope, expected.intercept, expected.pvalue, expected.slope + margin)
    )


def test_repeating_the_clips_of_a_visit_does_not_narrow_the_interval():
    speakers, ages = np.repeat(np.arange(6), 4), np.tile([2.0, 4, 6, 8], 6)
    values = simulate_values(speakers, 5) + ages
    [single] = run_term_tests(values, speakers, ages)
    [repeated] = run_term_tests(*(np.repeat(column, 50) for column in (values, speakers, ages)))
    assert single.df == repeated.df == (1, 17)
    assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high), rel=1e-4)
    assert single.low < 1 < single.high


def test_each_term_is_adjusted_for_the_others():
    rng = np.random.default_rng(1)
    speakers, labels = rng.integers(15, size=120), rng.integers(2, size=120)
    ages = rng.uniform(0, 10, 120) + 5 * labels
    values = simulate_values(speakers) + 3 * labels + 0.5 * ages
    effect, slope, sex = run_term_tests(
        values, speakers, make_factor(labels), ages, make_factor(speakers % 2)
    )
    design = np.column_stack([np.ones(120), labels, ages, speakers % 2])
    reference = MixedLM(values, design, speakers).fit()
    assert slope.slope == pytest.approx(reference.params[2], rel=1e-3)
    assert effect.f == pytest.approx(reference.tvalues[1] ** 2, rel=0.02)
    assert (effect.df, sex.df) == ((1, 103), (1, 13))


def test_one_speaker_has_a_slope_and_confounded_terms_have_none():
    ages, speakers = np.arange(6.0), [0] * 6
    values = simulate_values(speakers) + ages
    [slope] = run_term_tests(values, speakers, ages)
    assert slope.p == pytest.approx(stats.linregress(ages, values).pvalue)
    assert run_term_tests(values, speakers, ages, 7 * ages) == [None, None]
