"""Design-based estimates of a class's minutes, and of the detector's precision and recall.

A cell is the part of a stratum within one group. Given its number of sampled windows, a cell has
a simple random sample, so a group's estimate is post-stratified by its cells.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cryctl.plugin.contracts import Doubles
from cryctl.review.columns import STRATUM
from cryctl.review.frame import WINDOW_COUNT
from cryctl.review.grid import WINDOW_SECONDS
from cryctl.review.intervals import (
    CellCounts,
    bootstrap_total,
    compute_percentile_interval,
    count_windows_to_halve_interval,
    divide_or_default,
    estimate_cell_totals,
)
from cryctl.review.population import Population
from cryctl.review.result import ClassEstimate, IntervalEstimate
from cryctl.review.sampling import get_band, is_detected, is_trained
from cryctl.review.table import IS_LABELLED

MINUTES_PER_WINDOW = WINDOW_SECONDS / 60

_GROUP = "_group"


@dataclass(frozen=True)
class TargetClass:
    """A class to estimate."""

    name: str
    labels: tuple[str, ...]
    """The labels that count as the class."""
    is_detector_class: bool

    @property
    def is_positive(self) -> pl.Expr:
        return pl.col("label").is_in(self.labels).fill_null(False)


def estimate_overall(population: Population, target: TargetClass) -> ClassEstimate:
    """Estimate the class over all recordings."""
    return _summarise_cells(_estimate_strata(population, target), {}, target)


def count_further_labels(population: Population, target: TargetClass) -> int:
    """Return the number of further labels that would halve the overall interval."""
    return count_windows_to_halve_interval(_get_cell_counts(_estimate_strata(population, target)))


def estimate_groups(population: Population, target: TargetClass) -> list[ClassEstimate]:
    """Estimate the class in each group. The estimates sum to the overall estimate."""
    strata, by = _estimate_strata(population, target), population.by
    has_sizes = by[0] in population.counts
    groups = (population.counts if has_sizes else population.rows).select(by).unique()
    groups = groups.sort(by, nulls_last=True).with_row_index(_GROUP)

    def add_group_index(table: pl.DataFrame, *kept: str) -> pl.DataFrame:
        return table.join(groups, by, nulls_equal=True).select(_GROUP, STRATUM, *kept)

    rows = add_group_index(population.rows, "label")
    values = groups.drop(_GROUP).iter_rows(named=True)
    if not has_sizes:
        return list(_estimate_domains(strata, rows, values, target))
    cells = _count_cells(add_group_index(population.counts, WINDOW_COUNT), rows, target, _GROUP)
    parts = _benchmark_to_strata(cells, strata).partition_by(_GROUP)
    return [_summarise_cells(*pair, target) for pair in zip(parts, values, strict=True)]


def _count_cells(
    counts: pl.DataFrame, rows: pl.DataFrame, target: TargetClass, *group_keys: str
) -> pl.DataFrame:
    """Return each cell's keys, its stratum's properties and its counts, sorted by its keys."""
    keys = [*group_keys, STRATUM]
    sizes = counts.group_by(keys).agg(size=pl.col(WINDOW_COUNT).sum())
    labels = rows.group_by(keys).agg(labelled=IS_LABELLED.sum(), positives=target.is_positive.sum())
    return (
        sizes.join(labels, keys, how="left")
        .sort(keys)
        .with_columns(
            pl.col("size", "labelled", "positives").fill_null(0).cast(pl.Float64),
            band=get_band(pl.col(STRATUM)).rank("dense").cast(pl.Int64),
            detected=is_detected(pl.col(STRATUM)),
            trained=is_trained(pl.col(STRATUM)),
        )
    )


def _get_cell_counts(cells: pl.DataFrame) -> CellCounts:
    return CellCounts(
        *(cells[name].to_numpy() for name in ("band", "size", "labelled", "positives"))
    )


def _estimate_strata(population: Population, target: TargetClass) -> pl.DataFrame:
    """Return the strata as cells, with their estimated ``total`` of positive windows."""
    strata = _count_cells(population.counts, population.rows, target)
    # A band without any label keeps the detector's decision; its interval spans the whole band.
    decisions = strata["detected"].to_numpy() * target.is_detector_class
    return strata.with_columns(total=estimate_cell_totals(_get_cell_counts(strata), decisions))


def _benchmark_to_strata(cells: pl.DataFrame, strata: pl.DataFrame) -> pl.DataFrame:
    """Add each cell's ``total``, adjusted so that a stratum's cells sum to the stratum's total.

    The adjustment goes to the cells that have positives, and to the others only once those are
    full. So a total never contradicts its cell's labels or size.
    """
    rates = strata.select(
        STRATUM, stratum_total="total", stratum_rate=pl.col("total") / pl.col("size")
    )
    size, labelled, positives, total = map(pl.col, ("size", "labelled", "positives", "total"))
    rate = pl.when(labelled > 0).then(positives / labelled).otherwise("stratum_rate")
    cells = cells.join(rates, STRATUM, maintain_order="left").with_columns(total=size * rate)
    deficit, margin = pl.col("deficit"), pl.col("margin")
    capacity = (
        pl.when(deficit > 0).then(size - labelled + positives - total).otherwise(total - positives)
    )
    for is_adjustable in (total > 0, pl.lit(True)):
        cells = cells.with_columns(deficit=pl.col("stratum_total") - total.sum().over(STRATUM))
        cells = cells.with_columns(margin=capacity * is_adjustable)
        fraction = (deficit / margin.sum().over(STRATUM).clip(1e-9)).clip(-1, 1).round(12)
        cells = cells.with_columns(total=total + fraction * margin)
    return cells


def _estimate_domains(
    strata: pl.DataFrame,
    rows: pl.DataFrame,
    group_values: Iterator[dict[str, Any]],
    target: TargetClass,
) -> Iterator[ClassEstimate]:
    """Estimate groups of unknown size: a window is positive if it has the class and the group."""
    for members, group in zip(rows.sort(_GROUP).partition_by(_GROUP), group_values, strict=True):
        positives = members.group_by(STRATUM).agg(positives=target.is_positive.sum())
        cells = strata.drop("positives").join(positives, STRATUM, how="left", maintain_order="left")
        counts = _get_cell_counts(cells.with_columns(pl.col("positives").fill_null(0) * 1.0))
        total = estimate_cell_totals(counts, np.zeros(cells.height)).sum()
        reviewed_count = members.select(IS_LABELLED.sum()).item()
        minutes = _convert_to_minutes(total, bootstrap_total(counts))
        yield ClassEstimate(group, target.name, reviewed_count, minutes)


def _summarise_cells(
    cells: pl.DataFrame, group: Mapping[str, Any], target: TargetClass
) -> ClassEstimate:
    counts, totals = _get_cell_counts(cells), cells["total"].to_numpy()
    estimate = ClassEstimate(
        group,
        target.name,
        int(counts.labelled.sum()),
        _convert_to_minutes(totals.sum(), bootstrap_total(counts)),
        recorded_minutes=float(counts.sizes.sum() * MINUTES_PER_WINDOW),
    )
    if not target.is_detector_class:
        return estimate
    detected, trained = cells["detected"].to_numpy(), cells["trained"].to_numpy()
    detected_cells = np.flatnonzero(detected & ~trained)
    undetected_cells = np.flatnonzero(~detected & ~trained)
    hits, misses = counts.select_cells(detected_cells), counts.select_cells(undetected_cells)
    hit_total, miss_total = totals[detected_cells].sum(), totals[undetected_cells].sum()
    precision = recall = None
    if hits.labelled.any() or misses.positives.any():
        hit_replicates = bootstrap_total(hits, seed=1)
        if hits.labelled.any():
            size = hits.sizes.sum()
            precision = _create_interval(hit_total / size, hit_replicates / size)
        if hits.positives.any() or misses.positives.any():
            replicates = divide_or_default(
                hit_replicates, hit_replicates + bootstrap_total(misses, seed=2)
            )
            recall = _create_interval(hit_total / (hit_total + miss_total), replicates)
    detector_minutes = float(counts.sizes[detected].sum() * MINUTES_PER_WINDOW)
    return replace(estimate, detector_minutes=detector_minutes, precision=precision, recall=recall)


def _create_interval(value: float, replicates: Doubles) -> IntervalEstimate:
    low, high = compute_percentile_interval(replicates)
    return IntervalEstimate(float(value), min(low, float(value)), max(high, float(value)))


def _convert_to_minutes(window_count: float, replicates: Doubles) -> IntervalEstimate:
    # The true total is a whole number of windows.
    return _create_interval(
        window_count * MINUTES_PER_WINDOW, replicates.round() * MINUTES_PER_WINDOW
    )
