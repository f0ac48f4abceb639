"""Stratified random sampling of windows, in an order of which every prefix is a valid sample.

A stratum is a score band within a group. Groups get equal shares of the sample, and a group's
share is divided among its bands by Neyman allocation. The detector affects only the allocation,
so a poor detector widens the confidence interval but does not bias the estimate.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from cryctl.errors import UsageError
from cryctl.plugin.contracts import Doubles, Indices


class ScoreBand(NamedTuple):
    """Windows that the detector treats alike."""

    names: tuple[str, str, str]
    """At each granularity, from fine to coarse. Bands with equal names are merged."""
    deviation: float
    """The standard deviation of the class indicator that the allocation assumes."""


_BANDS = (
    ScoreBand(("detected_trained",) * 3, 0.3),
    ScoreBand(("undetected_trained",) * 3, 0.2),
    ScoreBand(("detected_high", "detected", "detected"), 0.22),
    ScoreBand(("detected_medium", "detected", "detected"), 0.28),
    ScoreBand(("detected_low", "detected", "detected"), 0.45),
    ScoreBand(("undetected_high", "undetected_high", "undetected"), 0.38),
    ScoreBand(("undetected_medium", "undetected_low", "undetected"), 0.2),
    # Far more than its few cries would justify: with none in the sample, the upper confidence
    # limit is still proportional to the sampling weight.
    ScoreBand(("undetected_low", "undetected_low", "undetected"), 0.19),
)
BAND_NAMES = tuple(
    dict.fromkeys(name for band in (*_BANDS[2:], *_BANDS[:2]) for name in band.names)
)
_DETECTED_QUANTILES = (2 / 3, 1 / 3)
_UNDETECTED_RANKS = (0.6, 1.5)
"""Where the undetected bands end, by descending score, in multiples of the detected windows."""
_MIN_DETECTED_FRACTION = 0.01
_MAX_LOWEST_BAND_SHARE = 0.5
"""Neyman allocation alone would fill the review of a quiet night with room noise."""
_MIN_MEAN_STRATUM_SAMPLE = 5


class Stratification(NamedTuple):
    """The strata of a population of windows."""

    indices: Indices
    """Each window's stratum."""
    names: list[str]
    """``BAND``, or ``BAND/GROUP`` with groups numbered from 1."""
    shares: Doubles
    """Each stratum's relative share of the sample."""


def get_band(stratum: pl.Expr) -> pl.Expr:
    """Return the band of a stratum's name."""
    return stratum.str.extract(r"^([^/]*)")


def is_detected(stratum: pl.Expr) -> pl.Expr:
    """Return whether the detector counts the windows of a stratum."""
    return stratum.str.starts_with("detected")


def is_trained(stratum: pl.Expr) -> pl.Expr:
    """Return whether the windows of a stratum were in the detector's training data."""
    return get_band(stratum).str.ends_with("_trained")


def stratify_windows(windows: pl.DataFrame, groups: Indices, count: int) -> Stratification:
    """Choose the finest strata that a sample of ``count`` windows supports.

    ``windows`` has ``ranking_score``, ``detected`` and ``trained``, and ``groups`` numbers each
    window's group from 0.
    """
    bands = _assign_bands(windows)
    group_count = int(groups.max()) + 1
    cells = groups * len(_BANDS) + bands
    sizes = np.bincount(cells, minlength=group_count * len(_BANDS)).reshape(group_count, -1)
    shares = _allocate_shares(sizes).ravel()
    occupied = np.flatnonzero(sizes)
    for granularity in range(3):
        cell_names = [
            _BANDS[band].names[granularity] + (f"/{group + 1}" if group_count > 1 else "")
            for group, band in zip(*np.divmod(occupied, len(_BANDS)), strict=True)
        ]
        names, strata = np.unique(cell_names, return_inverse=True)
        if len(names) * _MIN_MEAN_STRATUM_SAMPLE <= count:
            break
    if count < len(names):
        raise UsageError(
            f"--count is {count}; expected at least {len(names)}, one window for each stratum: "
            f"the detected and the undetected time of {group_count} group(s)."
        )
    indices = strata[np.searchsorted(occupied, cells)]
    return Stratification(indices, names.tolist(), np.bincount(strata, shares[occupied]))


def draw_sample(strata: Stratification, count: int, seed: int) -> Indices:
    """Return the indices of up to ``count`` windows in review order.

    Each stratum is shuffled, and its k-th window gets a random priority between k and k + 1
    divided by the stratum's share. So any prefix is a simple random sample of each stratum, close
    to the allocation, and does not depend on ``count``. One window of each stratum comes first.
    """
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(strata.indices))
    shuffled = shuffled[np.argsort(strata.indices[shuffled], kind="stable")]
    sorted_strata = strata.indices[shuffled]
    sizes = np.bincount(sorted_strata)
    ranks = np.arange(len(shuffled)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    jitter = random.random(len(shuffled))
    priorities = np.where(ranks == 0, -jitter, (ranks + jitter) / strata.shares[sorted_strata])
    candidates = np.flatnonzero(ranks < count)
    return shuffled[candidates[np.argsort(priorities[candidates])[:count]]]


def _assign_bands(windows: pl.DataFrame) -> Indices:
    """Return indices into ``_BANDS``. Boundaries are ranks, as score scales differ by model."""
    scores, detected, trained = (
        windows[name].to_numpy() for name in ("ranking_score", "detected", "trained")
    )
    bands = np.where(detected, 0, 1)
    is_positive, is_negative = detected & ~trained, ~detected & ~trained
    if is_positive.any():
        boundaries = np.quantile(scores[is_positive], _DETECTED_QUANTILES)
        bands[is_positive] = 2 + (scores[is_positive, None] < boundaries).sum(axis=1)
    if is_negative.any():
        unit = max(is_positive.sum(), _MIN_DETECTED_FRACTION * len(scores)) / is_negative.sum()
        quantiles = (1 - unit * np.array(_UNDETECTED_RANKS)).clip(0)
        boundaries = np.quantile(scores[is_negative], quantiles)
        bands[is_negative] = 5 + (scores[is_negative, None] <= boundaries).sum(axis=1)
    return np.asarray(bands)


def _allocate_shares(sizes: Indices) -> Doubles:
    """Return the share of each ``(group, band)``; each group's shares sum to 1."""
    shares = sizes * np.array([band.deviation for band in _BANDS])
    higher_shares = shares[:, :-1].sum(axis=1)
    limits = higher_shares * _MAX_LOWEST_BAND_SHARE / (1 - _MAX_LOWEST_BAND_SHARE)
    # The floor keeps a group's share in the lowest band if the other bands are nearly empty.
    shares[:, -1] = np.clip(limits, _MIN_DETECTED_FRACTION * shares[:, -1], shares[:, -1])
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
