"""A recording's scores on the grid of two-second windows that starts with the recording."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cryctl.detection.hysteresis import find_events
from cryctl.detection.scanning import Scanner, ScanResult
from cryctl.model.trained import TrainedModel
from cryctl.model.trained_windows import find_trained_windows
from cryctl.plugin.contracts import Doubles
from cryctl.spans import TIME_EPSILON, compute_overlaps

WINDOW_SECONDS = 2
THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""The values of ``detect --threshold`` that an estimate compares, beside the model's own."""

# A missed cry is often beside a window with a high score.
_RANKING_KERNEL = (0.1, 1.0, 0.1)


def build_grid(scanner: Scanner, result: ScanResult, label: str) -> pl.DataFrame:
    """Return a row for each whole window of a recording that is not mostly a gap.

    The columns describe the class ``label``: ``start``; ``score``, the window's mean;
    ``ranking_score``, which adds a little of its neighbours'; ``detected``, true if events cover at
    least half of it; and ``max_threshold``, the highest threshold at which it is detected, or 0.
    """
    assert result.scores is not None
    scores = result.scores[:, scanner.classes.index(label)].astype(np.float64).round(4)
    edges = np.arange(int(result.seconds / WINDOW_SECONDS + TIME_EPSILON) + 1.0) * WINDOW_SECONDS
    windows = np.column_stack([edges[:-1], edges[1:]])
    integral = np.r_[0, np.cumsum(scores)] * scanner.hop
    integral = np.interp(edges, np.arange(len(integral)) * scanner.hop, integral)
    mean_scores = (np.diff(integral) / WINDOW_SECONDS).clip(0, 1)

    is_detected = _is_mostly_covered(result.get_spans(label), windows)
    max_thresholds = _compute_max_thresholds(scanner, scores, windows)
    # The scanner may exclude silent steps from events, whatever their score.
    is_suppressed = ~is_detected & (max_thresholds >= scanner.hysteresis.threshold)
    max_thresholds[is_suppressed] = 0
    ranking_scores = np.convolve(np.r_[mean_scores * ~is_suppressed, 0], _RANKING_KERNEL)[1:-2]
    columns = {
        "start": windows[:, 0],
        "score": mean_scores.round(4),
        "ranking_score": ranking_scores.round(6),
        "detected": is_detected,
        "max_threshold": np.maximum(max_thresholds, is_detected * scanner.hysteresis.threshold),
    }
    is_recorded = ~_is_mostly_covered(result.gaps, windows)
    return pl.DataFrame({name: values[is_recorded] for name, values in columns.items()})


def flag_trained_windows(grid: pl.DataFrame, model: TrainedModel, path: Path) -> pl.DataFrame:
    """Add ``trained``, which is true where a window overlaps the model's training data."""
    windows = grid["start"].to_numpy()[:, None] + [0, WINDOW_SECONDS]
    return grid.with_columns(trained=find_trained_windows(model, path, windows))


def _compute_max_thresholds(scanner: Scanner, scores: Doubles, windows: Doubles) -> Doubles:
    max_thresholds = np.zeros(len(windows))
    for threshold in sorted({*THRESHOLDS, scanner.hysteresis.threshold}):
        config = scanner.hysteresis.apply_overrides(threshold=threshold)
        is_detected = _is_mostly_covered(find_events(scores, scanner.hop, config)[:, :2], windows)
        if not is_detected.any():
            break
        max_thresholds[is_detected] = threshold
    return max_thresholds


def _is_mostly_covered(spans: Doubles, windows: Doubles) -> NDArray[np.bool_]:
    return compute_overlaps(spans, windows) >= WINDOW_SECONDS / 2 - TIME_EPSILON
