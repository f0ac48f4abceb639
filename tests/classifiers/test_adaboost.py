import numpy as np
import pytest

from cryctl.classifiers.adaboost import fit_adaboost
from cryctl.plugin.contracts import Run


@pytest.mark.parametrize(("shrinkage", "candidate_count"), [(0.7, 64), (1, None)])
def test_votes_match_reference_adaboost(shrinkage, candidate_count):
    generator = np.random.default_rng(0)
    # With fewer examples than quantile bins, the exhaustive search tries every threshold.
    values = generator.normal(size=(20, 60)).astype(np.float32)
    targets = values[:18] + values[2:] > 0.5
    all_stumps = np.where(values[:, None] > values[:, :, None], 1, -1).reshape(-1, 60)
    settings = {"round_count": 12, "shrinkage": shrinkage, "candidate_count": candidate_count}
    stumps = fit_adaboost(values, targets, generator, Run(), **settings)
    for target, features, thresholds, votes in zip(targets, *stumps, strict=True):
        signs, margins = 2 * target - 1, np.zeros(60)
        for feature, threshold, vote in zip(features, thresholds, votes, strict=True):
            weights = np.exp(-signs * margins) / np.bincount(target)[target.astype(int)]
            weights /= weights.sum()
            predictions = np.where(values[feature] > threshold, 1, -1)
            edge = predictions @ (signs * weights)
            assert np.tanh(vote) == pytest.approx(shrinkage * edge, abs=1e-4)
            if candidate_count is None:
                best_edge = np.abs(all_stumps @ (signs * weights)).max()
                assert abs(edge) == pytest.approx(best_edge, abs=1e-4)
            margins += vote * predictions
        assert np.mean((margins > 0) == target) > 0.85


def test_a_perfect_stump_gets_a_finite_vote():
    values = np.arange(8, dtype=np.float32)[None]
    settings = {"round_count": 50, "shrinkage": 1, "candidate_count": None}
    _, thresholds, votes = fit_adaboost(
        values, values > 3, np.random.default_rng(0), Run(), **settings
    )
    assert (thresholds == 3).all()
    assert ((votes > 1) & (votes < 10)).all()
