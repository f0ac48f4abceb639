"""Simulated reviews of a population of windows whose true labels are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from cryctl.detection.recordings import RecordingSet
from cryctl.review.estimation import (
    MINUTES_PER_WINDOW,
    TargetClass,
    estimate_groups,
    estimate_overall,
)
from cryctl.review.frame import SampleDesign, build_frame
from cryctl.review.population import build_population
from cryctl.review.table import ReviewTable

_CRY = TargetClass("cry", ("cry",), is_detector_class=False)  # Skips precision and recall.


@dataclass(frozen=True)
class SimulationResult:
    """Errors are fractions of the true minutes."""

    median_error: float
    mean_bias: float
    coverage: float
    median_half_width: float


def simulate_reviews(
    windows: pl.DataFrame,
    *,
    repetitions: int,
    count: int = 200,
    initial_count: int | None = None,
    stop_after: int | None = None,
    unsure_fraction: float = 0.0,
    sample_by: str | None = None,
    estimate_by: str | None = None,
) -> SimulationResult:
    """Draw, label and estimate with each of ``repetitions`` seeds.

    ``windows`` has the columns of ``build_grid``, with ``path``, ``trained`` and ``is_cry``.
    With ``initial_count``, the review starts at that size and is extended to ``count``. The
    simulated listener makes no errors, labels the first ``stop_after`` windows, and is unsure at
    random. With ``estimate_by``, the result pools the groups that have any crying.
    """
    grids = {grid["path"][0]: grid for grid in windows.partition_by("path")}
    recordings = RecordingSet(pl.DataFrame({"path": list(grids)}))
    truth = windows.select("path", "start", "is_cry")
    true_counts = dict(truth.group_by("path").agg(pl.sum("is_cry")).iter_rows())
    true_counts[None] = truth["is_cry"].sum()
    outcomes = []
    for seed in range(repetitions):
        design = SampleDesign("", "cry", 0.5, seed, initial_count or count, sample_by, None, "", ())
        frame = build_frame(recordings, grids, design, count)
        rows = frame.select_review_rows(stop_after or count, "")
        is_cry = rows.join(truth, ["path", "start"], maintain_order="left")["is_cry"].to_numpy()
        is_unsure = np.random.default_rng([seed, 1]).random(rows.height) < unsure_fraction
        labels = np.select([is_unsure, is_cry], ["unsure", "cry"], "other")
        review = ReviewTable(rows.with_columns(label=labels), "simulation", Path())
        population = build_population(review, frame, [estimate_by] if estimate_by else [])
        estimates = (
            estimate_groups(population, _CRY)
            if estimate_by
            else [estimate_overall(population, _CRY)]
        )
        for estimate in estimates:
            if true_minutes := true_counts[estimate.group.get("path")] * MINUTES_PER_WINDOW:
                minutes = estimate.minutes
                outcomes.append(np.array([minutes.value, minutes.low, minutes.high]) / true_minutes)
    values, lows, highs = np.transpose(outcomes)
    return SimulationResult(
        float(np.median(np.abs(values - 1))),
        float(values.mean() - 1),
        float(np.mean((lows <= 1 + 1e-9) & (highs >= 1 - 1e-9))),
        float(np.median(highs - lows) / 2),
    )
