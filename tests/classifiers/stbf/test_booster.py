import multiprocessing

import numpy as np
import pytest

from cryctl import _native
from cryctl.classifiers.stbf import Stbf
from cryctl.classifiers.stbf.filters import ignore_progress
from cryctl.classifiers.stbf.pool import sample_pool
from cryctl.plugin.contracts import Run, Stream

STREAM = Stream("bands", tuple("abcdefgh"), 160, tuple(range(8)))


def create_booster(responses, targets, maps=(), pool=None, **settings):
    if pool is None:
        pool = np.unique(sample_pool((STREAM,), (0,), 99, 0, extended=True), axis=0)
    pool = pool[: responses.shape[1]]
    tables = list(responses), targets.tolist()
    return _native.Booster((maps, [8]), pool, *tables, Stbf(**settings), Run(), ignore_progress)


def run_reference_gentle_boost(responses, signed_weights, rounds, shrinkage, smoothing):
    """Evaluate every filter in every round."""
    bins = responses.argsort(axis=0).argsort(axis=0).T * 16 // len(responses)
    similarity = np.exp(-(((bins[:, :, None] - bins[:, None]) / smoothing) ** 2) / 2)
    targets, scores = np.sign(signed_weights), np.zeros(len(signed_weights))
    for _ in range(rounds):
        weights = abs(signed_weights) * np.exp(-targets * scores)
        weights /= weights.sum()
        outputs = similarity @ (weights * targets) / (similarity @ weights + 1e-3 / 16)
        scores += shrinkage * outputs[((targets - outputs) ** 2 @ weights).argmin()]
    return scores


@pytest.mark.parametrize(("shrinkage", "smoothing"), [(1, 0.01), (0.3, 4)])
def test_boosting_matches_the_reference(shrinkage, smoothing):
    generator = np.random.default_rng(0)
    responses = generator.normal(size=(96, 19)).astype(np.float32)
    targets = (responses[:, :18] + generator.normal(size=(96, 18))).astype(np.float32)
    targets[::7] = 0
    booster = create_booster(
        responses, targets, candidates=500, shrinkage=shrinkage, smoothing=smoothing
    )
    booster.run_rounds(2, 1, ignore_progress)
    expected = [
        run_reference_gentle_boost(responses, column, 6, shrinkage, smoothing)
        for column in targets.T
    ]
    np.testing.assert_allclose(booster.run_rounds(4, 2, ignore_progress).T, expected, atol=1e-3)


@pytest.mark.parametrize("tabu_starts", [0, 2])
def test_an_ensemble_reproduces_the_scores_of_an_earlier_round(tabu_starts):
    generator = np.random.default_rng(0)
    maps = [list(np.float32(generator.normal(size=(41, 20, 8))))], [8]
    pool = sample_pool((STREAM,), (0,), 30, 0, extended=True)
    responses = _native.compute_box_responses(maps, pool, 1, ignore_progress)
    targets = generator.normal(size=(41, 18))
    booster = create_booster(responses, targets, maps[0], pool, tabu_starts=tabu_starts)
    expected = booster.run_rounds(3, 1, ignore_progress).reshape(41, 2, 9).sum(axis=1)
    booster.run_rounds(2, 1, ignore_progress)
    filters, pool_indices, edges, curves = booster.build_ensemble(3, 9)
    bins = _native.compute_box_bins(maps, filters, edges, 1, ignore_progress)
    actual = _native.sum_tuning_curves(bins, curves.reshape(len(filters), 16, 9))
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert pool_indices is None if tabu_starts else (pool[pool_indices] == filters).all()


@pytest.mark.parametrize(("filter_count", "detector_count"), [(1, 1), (37, 7), (16, 35)])
def test_summed_curves_match_numpy(filter_count, detector_count):
    generator = np.random.default_rng(0)
    curves = generator.normal(size=(filter_count, 16, detector_count)).astype(np.float32)
    bins = generator.integers(16, size=(5, filter_count), dtype=np.uint8)
    expected = curves[np.arange(filter_count), bins].sum(axis=1)
    np.testing.assert_allclose(_native.sum_tuning_curves(bins, curves), expected, atol=1e-5)


def test_tabu_search_finds_the_discriminative_band():
    generator = np.random.default_rng(0)
    targets = np.float32(np.arange(64) % 2 * 2 - 1)[:, None]
    clips = np.float32(generator.normal(size=(64, 20, 8)))
    clips[:, :, 6] += 2 * targets
    # The only filter in the pool is a step from column 3 to 4.
    pool = np.array([[0, 3, 0, 1, 2, 0, 1, 0, 0, 0, 100, 0, _native.BOX_MEAN]], np.uint32)
    responses = _native.compute_box_responses(([list(clips)], [8]), pool, 1, ignore_progress)

    def compute_accuracy(start_count):
        fitted = create_booster(
            responses, targets, [list(clips)], pool, tabu_starts=start_count, shrinkage=1
        )
        return np.mean(fitted.run_rounds(3, 1, ignore_progress) * targets > 0)

    assert compute_accuracy(0) < 0.8
    assert compute_accuracy(4) == 1


def test_an_exception_from_the_progress_callback_cancels_boosting():
    fractions = []

    def raise_interrupt(fraction):
        fractions.append(fraction)
        raise KeyboardInterrupt

    values = np.random.default_rng(0).normal(size=(2000, 4)).astype(np.float32)
    with pytest.raises(KeyboardInterrupt):
        create_booster(values, values, candidates=1000).run_rounds(10**6, 2, raise_interrupt)
    assert len(fractions) == 1 and fractions[0] < 1


@pytest.mark.parametrize(
    ("responses", "targets"), [((0, 3), (0, 1)), ((4, 0), (4, 1)), ((4, 3), (2, 2))]
)
def test_mismatched_tables_are_rejected(responses, targets):
    with pytest.raises(ValueError, match=r"is \d; expected"):
        create_booster(np.ones(responses, np.float32), np.ones(targets, np.float32))


def compute_boosted_scores():
    values = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    return create_booster(values, values).run_rounds(2, 1, ignore_progress)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    expected = compute_boosted_scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(
            pool.apply_async(compute_boosted_scores).get(timeout=30), expected
        )
