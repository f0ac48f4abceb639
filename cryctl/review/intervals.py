"""The stratified estimator of a total, and its confidence interval. Totals count windows.

The interval comes from a weighted Bayesian bootstrap with a finite population
correction. A stratum without a positive would have no variance in it, although rare positives in
a large stratum are the main risk. So a third of the replicates get a positive pseudo-observation,
and a third a negative one, in the stratum where it weighs most. With no positive in a stratum of
weight w, the upper limit is then 2.6 w, close to that of the Jeffreys interval. Unlike a prior for
each stratum, the pseudo-observation does not accumulate over strata.
"""

from dataclasses import dataclass, replace

import numpy as np

from cryctl.plugin.contracts import Doubles, Indices

CONFIDENCE_LEVEL = 0.95

_REPLICATE_COUNT = 8000
_PSEUDO_OBSERVATION_PROBABILITY = 1 / 3
_MIN_CELL_LABELS = 3
"""If a cell has fewer labels, the cells of its band are collapsed into one variance stratum."""
_MIN_STRATUM_LABELS = 5
"""A variance stratum with fewer labels gets a pseudo-observation of its own."""


@dataclass(frozen=True)
class CellCounts:
    """Disjoint sets of windows, each with a simple random sample. All arrays are ``(cells,)``."""

    bands: Indices
    """Cells with the same index lie in the same score band."""
    sizes: Doubles
    labelled: Doubles
    positives: Doubles

    def select_cells(self, index: Indices) -> CellCounts:
        """Return the cells at ``index``."""
        return CellCounts(
            self.bands[index], self.sizes[index], self.labelled[index], self.positives[index]
        )

    def scale_sample(self, factor: float) -> CellCounts:
        """Return the counts expected of a sample ``factor`` times as large, up to a census."""
        labelled = np.minimum(self.labelled * factor, self.sizes)
        positives = divide_or_default(self.positives, self.labelled) * labelled
        return replace(self, labelled=labelled, positives=positives)


def divide_or_default(
    numerator: Doubles, denominator: Doubles, default: Doubles | float = 0.0
) -> Doubles:
    """Divide element by element, with ``default`` where ``denominator`` is zero."""
    quotient = np.broadcast_to(default, numerator.shape).astype(np.float64)
    return np.asarray(np.divide(numerator, denominator, out=quotient, where=denominator > 0))


def estimate_cell_totals(cells: CellCounts, default_rates: Doubles) -> Doubles:
    """Return each cell's size times its sample proportion.

    A cell without labels takes its band's proportion, or its entry of ``default_rates`` if the
    band has no labels either.
    """
    rates = divide_or_default(cells.positives, cells.labelled)
    observed_sizes = cells.sizes * (cells.labelled > 0)
    band_rates = divide_or_default(
        np.bincount(cells.bands, observed_sizes * rates)[cells.bands],
        np.bincount(cells.bands, observed_sizes)[cells.bands],
        default_rates,
    )
    return cells.sizes * np.where(cells.labelled > 0, rates, band_rates)


def bootstrap_total(cells: CellCounts, *, seed: int = 0) -> Doubles:
    """Return replicates of the number of positive windows in all ``cells``."""
    if not cells.labelled.any():
        return np.repeat([0, cells.sizes.sum()], _REPLICATE_COUNT // 2)
    random = np.random.default_rng(seed)
    is_census = cells.labelled >= cells.sizes
    replicates = np.full(_REPLICATE_COUNT, cells.positives[is_census].sum())
    if not is_census.all():
        replicates += _bootstrap_sampled_cells(
            cells.select_cells(np.flatnonzero(~is_census)), random
        )
    negative_count = (cells.labelled - cells.positives).sum()
    return replicates.clip(cells.positives.sum(), cells.sizes.sum() - negative_count)


def compute_percentile_interval(replicates: Doubles) -> tuple[float, float]:
    """Return the central interval that holds ``CONFIDENCE_LEVEL`` of ``replicates``."""
    tail = (1 - CONFIDENCE_LEVEL) / 2
    low, high = np.quantile(replicates, [tail, 1 - tail])
    return float(low), float(high)


def count_windows_to_halve_interval(cells: CellCounts) -> int:
    """Return the number of further labels that would halve the interval at equal proportions."""

    def compute_width(factor: float) -> float:
        low, high = compute_percentile_interval(bootstrap_total(cells.scale_sample(factor)))
        return high - low

    target_width = compute_width(1) / 2
    if not target_width:
        return 0
    # An extended review also reaches the cells that have no label yet.
    initial_count = cells.labelled.sum()
    cells = replace(cells, labelled=np.maximum(cells.labelled, 1))
    # The width falls at least as 1/√factor, so the root lies near or below 4.
    low_factor, high_factor = 1.0, 8.0
    for _ in range(7):
        factor = (low_factor * high_factor) ** 0.5
        if compute_width(factor) > target_width:
            low_factor = factor
        else:
            high_factor = factor
    return int(np.ceil(cells.scale_sample(high_factor).labelled.sum() - initial_count))


def _assign_variance_strata(cells: CellCounts) -> Indices:
    is_collapsed = np.isin(cells.bands, cells.bands[cells.labelled < _MIN_CELL_LABELS])
    keys = np.where(is_collapsed, -1 - cells.bands, np.arange(len(cells.bands)))
    return np.unique(keys, return_inverse=True)[1]


def _bootstrap_sampled_cells(cells: CellCounts, random: np.random.Generator) -> Doubles:
    strata = _assign_variance_strata(cells)
    membership = strata == np.arange(strata.max() + 1)[:, None]  # (strata, cells)
    sizes, labelled = membership @ cells.sizes, membership @ cells.labelled
    # The labelled cells of a collapsed stratum also represent its unlabelled cells.
    weights = membership * divide_or_default(cells.sizes, cells.labelled)
    weights *= divide_or_default(sizes, weights @ cells.labelled)[:, None]
    sampling_fractions = divide_or_default(sizes, weights**2 @ cells.labelled)
    is_small = labelled < _MIN_STRATUM_LABELS
    # The Bayesian bootstrap's variance is n / (n + 1) of the ordinary bootstrap's.
    inflation = np.where(is_small, 1, 1 + 1 / np.maximum(labelled, 1))
    scales = np.sqrt((1 - sampling_fractions).clip(0) * inflation)

    # Column 0 serves all large strata, so that together they get one pseudo-observation.
    uniform = random.random((_REPLICATE_COUNT, 1 + len(sizes)))
    probabilities = np.where(is_small, 0.5, _PSEUDO_OBSERVATION_PROBABILITY)
    uniform = np.where(is_small, uniform[:, 1:], uniform[:, :1])
    negatives = cells.labelled - cells.positives
    pseudo_masses = random.standard_exponential(uniform.shape)
    masses = []
    for counts, opposite_counts, is_added in (
        (cells.positives, negatives, uniform < probabilities),
        (negatives, cells.positives, uniform >= 1 - probabilities),
    ):
        pseudo_weights = (weights * (opposite_counts > 0)).max(axis=1)
        is_heaviest = np.arange(len(sizes)) == np.argmax(pseudo_weights * scales * ~is_small)
        pseudo_weights = np.where(
            is_small, sizes / np.maximum(labelled, 1), pseudo_weights * is_heaviest
        )
        mass = random.standard_gamma(counts, (_REPLICATE_COUNT, len(counts))) @ weights.T
        masses.append(mass + is_added * pseudo_weights * pseudo_masses)
    totals = weights @ cells.positives
    deviations = sizes * masses[0] / (masses[0] + masses[1]) - totals
    return np.asarray((totals + scales * deviations).clip(0, sizes).sum(axis=1))
