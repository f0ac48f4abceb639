"""What a review says about the detector's threshold, the strata and the listeners."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from cryctl.errors import DataError
from cryctl.plugin.contracts import Doubles
from cryctl.review import columns
from cryctl.review.columns import ORDER, STRATUM
from cryctl.review.estimation import MINUTES_PER_WINDOW, TargetClass
from cryctl.review.frame import WINDOW_COUNT
from cryctl.review.grid import THRESHOLDS
from cryctl.review.population import Population
from cryctl.review.result import (
    Agreement,
    ClassEstimate,
    DetectorSummary,
    OperatingPoint,
    StratumSummary,
)
from cryctl.review.sampling import BAND_NAMES, get_band, is_trained
from cryctl.review.table import IS_LABELLED, ReviewTable, compute_sampling_weights

_MIN_F1_GAIN = 0.02
"""A smaller gain over the model's own threshold is taken for sampling error."""


def summarise_detector(
    review: ReviewTable, population: Population, target: TargetClass
) -> DetectorSummary:
    """Estimate precision and recall at each threshold, excluding the model's training windows."""
    rows = review.rows.filter(~is_trained(pl.col(STRATUM)))
    weights = compute_sampling_weights(rows)
    positive_weights = weights * rows.select(target.is_positive).to_series().to_numpy()
    own_threshold = review.get_design_value(columns.DETECTOR_THRESHOLD)
    points, suggestion = [], None
    if true_total := float(positive_weights.sum()):
        for threshold in sorted({*THRESHOLDS, own_threshold}):
            is_detected = rows[columns.MAX_THRESHOLD].to_numpy() >= threshold
            hit_total = float(positive_weights[is_detected].sum())
            detected_total = float(weights[is_detected].sum())
            precision = hit_total / detected_total if detected_total else None
            f1 = 2 * hit_total / (true_total + detected_total)
            points.append(OperatingPoint(threshold, precision, hit_total / true_total, f1))
        best = max(
            sorted(points, key=lambda point: abs(point.threshold - own_threshold)),
            key=lambda point: point.f1 + _MIN_F1_GAIN * (point.threshold == own_threshold),
        )
        suggestion = best.threshold
    trained_count = population.counts.filter(is_trained(pl.col(STRATUM)))[WINDOW_COUNT].sum()
    return DetectorSummary(
        str(review.get_design_value(columns.DETECTOR)),
        target.name,
        own_threshold,
        suggestion,
        points,
        float(trained_count) * MINUTES_PER_WINDOW,
    )


def summarise_strata(population: Population) -> list[StratumSummary]:
    """Count the windows and labels of each score band, from the highest scores to the lowest."""
    band = get_band(pl.col(STRATUM)).alias("band")
    sizes = dict(population.counts.group_by(band).agg(pl.col(WINDOW_COUNT).sum()).iter_rows())
    labels = population.rows.select(band, "label").drop_nulls().sort("label")
    return [
        StratumSummary(name, sizes[name], dict(Counter(labels.filter(band=name)["label"])))
        for name in BAND_NAMES
        if name in sizes
    ]


def measure_agreement(
    first: ReviewTable,
    second: ReviewTable,
    targets: Sequence[TargetClass],
    second_estimates: Sequence[ClassEstimate],
) -> Agreement:
    """Compare two listeners' labels of one sample. ``unsure`` is missing here too."""
    keys = ["start", STRATUM, columns.STRATUM_WINDOWS]
    shared_count = first.rows.join(second.rows, ORDER, how="semi").height
    if first.rows.join(second.rows, [ORDER, *keys], how="semi").height != shared_count:
        raise DataError(
            f"{first.name} and {second.name} are different samples; expected two listeners' labels "
            f"of one sample. Make the second copy with 'cryctl review {first.name} -o second.csv'."
        )
    second_labels = second.rows.filter(IS_LABELLED).select(ORDER, second_label="label")
    pairs = first.rows.filter(IS_LABELLED).select(ORDER, *keys, "label").join(second_labels, ORDER)
    if pairs.is_empty():
        raise DataError(f"{first.name} and {second.name} have no labelled window in common.")
    labels = pairs["label"], pairs["second_label"]
    uniform_weights = np.ones(pairs.height)
    class_kappas = {
        target.name: compute_kappa(
            labels[0].is_in(target.labels), labels[1].is_in(target.labels), uniform_weights
        )
        for target in targets
    }
    return Agreement(
        pairs.height,
        float((labels[0] == labels[1]).to_numpy().mean()),
        compute_kappa(*labels, uniform_weights),
        compute_kappa(*labels, compute_sampling_weights(pairs)),
        class_kappas,
        second_estimates,
    )


def compute_kappa(first: pl.Series, second: pl.Series, weights: Doubles) -> float | None:
    """Return Cohen's kappa, or ``None`` if both raters gave every item the same label."""
    from sklearn.metrics import cohen_kappa_score

    if pl.concat([first, second]).n_unique() == 1:
        return None
    return float(cohen_kappa_score(first.to_list(), second.to_list(), sample_weight=weights))
