"""The figures of the evaluation report. The page renders the class names, as it can wrap them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cryctl.plugin.contracts import Doubles, Indices, Predictions, Region, Stream
from cryctl.report.charts import TEXT_COLOUR, Axes, format_tick_label
from cryctl.report.page import GREY, PALETTE

_BIN_COUNT = 10
_MAX_TICKS = 7


@dataclass(frozen=True)
class RocCurve:
    """The ROC curve of one class against the rest."""

    false_positive_rates: Doubles
    true_positive_rates: Doubles

    @classmethod
    def from_predictions(cls, predictions: Predictions, class_index: int) -> RocCurve | None:
        """Return the curve, or ``None`` if no clip or every clip has the class."""
        from sklearn.metrics import roc_curve

        is_positive = predictions.labels == class_index
        if is_positive.all() or not is_positive.any():
            return None
        return cls(*roc_curve(is_positive, predictions.probabilities[:, class_index])[:2])

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.true_positive_rates, self.false_positive_rates))


@dataclass(frozen=True)
class ReliabilityCurve:
    """Predictions binned by confidence: each bin's clip count, mean confidence and accuracy."""

    clip_counts: Indices
    confidence: Doubles
    accuracy: Doubles

    @classmethod
    def from_predictions(cls, predictions: Predictions) -> ReliabilityCurve:
        confidences = get_confidences(predictions)
        bins = np.minimum(confidences * _BIN_COUNT, _BIN_COUNT - 1).astype(np.intp)
        is_correct = predictions.labels == predictions.predicted
        counts = np.bincount(bins)
        used = counts > 0
        confidence, accuracy = (
            np.bincount(bins, values)[used] / counts[used] for values in (confidences, is_correct)
        )
        return cls(counts[used], confidence, accuracy)

    @property
    def calibration_error(self) -> float:
        """The expected calibration error."""
        return float(np.average(np.abs(self.accuracy - self.confidence), weights=self.clip_counts))


def get_confidences(predictions: Predictions) -> Doubles:
    """Return the probability of each clip's predicted class."""
    return predictions.probabilities[np.arange(len(predictions.labels)), predictions.predicted]


def plot_roc_curves(axes: Axes, curves: Sequence[RocCurve], colours: Sequence[str] | None) -> None:
    """Plot each curve in its colour or, without ``colours``, all in grey under their mean."""
    _format_unit_square(axes, "false positive rate", "recall")
    for index, curve in enumerate(curves):
        colour, width = (colours[index], 1.3) if colours else (GREY, 0.5)
        axes.plot(curve.false_positive_rates, curve.true_positive_rates, color=colour, lw=width)
    if not colours:
        grid = np.linspace(0, 1, 201)
        rates = [np.interp(grid, c.false_positive_rates, c.true_positive_rates) for c in curves]
        axes.plot(np.r_[0, grid], np.r_[0, np.mean(rates, axis=0)], color=PALETTE[0], lw=1.8)


def plot_reliability(axes: Axes, curve: ReliabilityCurve) -> None:
    _format_unit_square(axes, "confidence", "accuracy")
    axes.plot(curve.confidence, curve.accuracy, color=PALETTE[0], linewidth=1)
    areas = 8 + 110 * curve.clip_counts / curve.clip_counts.max()
    axes.scatter(
        curve.confidence, curve.accuracy, areas, PALETTE[0], edgecolor="w", zorder=3, clip_on=False
    )


def plot_speaker_accuracies(axes: Axes, accuracies: Doubles, pooled_accuracy: float) -> None:
    axes.hist(
        100 * accuracies, _BIN_COUNT, range=(0, 100), color=PALETTE[0], alpha=0.45, rwidth=0.9
    )
    axes.axvline(100 * pooled_accuracy, color=TEXT_COLOUR, linestyle="--", linewidth=0.8)
    axes.set(xlabel="accuracy, %", ylabel="speakers", xlim=(0, 101))
    axes.locator_params("y", integer=True, nbins=5)
    axes.grid(axis="y")


def plot_validation_curve(
    axes: Axes, parameter: str, values: Sequence[str], scores: Doubles, chosen: Indices
) -> None:
    """Plot ``(folds, values)`` scores, their mean, and the index that each fold has ``chosen``."""
    axes.plot(100 * scores.T, color=GREY, linewidth=0.6)
    axes.plot(100 * scores.mean(axis=0), color=PALETTE[0], linewidth=1.8)
    axes.scatter(chosen, 100 * scores[np.arange(len(scores)), chosen], 14, PALETTE[1], zorder=3)
    ticks = range(0, len(values), -(-len(values) // _MAX_TICKS))
    labels = [format_tick_label(values[tick]) for tick in ticks]
    is_crowded = len(labels) * max(map(len, labels)) > 36
    axes.set_xticks(ticks, labels, rotation=30 * is_crowded, ha="right" if is_crowded else "center")
    axes.set(xlabel=parameter, ylabel="inner UAR, %", xlim=(-0.25, len(values) - 0.75))
    axes.grid(axis="y")


def compute_duration_edges(regions: Sequence[Region]) -> Doubles:
    """Return bin edges, in octaves from one second, that cover every region's duration."""
    octaves = np.floor(np.log2([region.seconds for region in regions]))
    return np.asarray(np.arange(octaves.min(), octaves.max() + 2))


def compute_region_weights(stream: Stream, regions: Sequence[Region], edges: Doubles) -> Doubles:
    """Return ``(columns, durations)``, with each region's weight spread over its columns."""
    weights = np.zeros((len(stream.columns), len(edges) - 1))
    for region in regions:
        duration_bin = np.searchsorted(edges, np.log2(region.seconds), "right") - 1
        cells = weights[region.first_column : region.last_column + 1, duration_bin]
        cells += abs(region.weight) / max(len(cells), 1)
    return weights


def plot_regions(axes: Axes, stream: Stream, weights: Doubles, edges: Doubles) -> None:
    column_count = len(stream.columns)
    extent = (edges[0], edges[-1], -0.5, column_count - 0.5)
    axes.imshow(
        weights, "Blues", vmin=0, origin="lower", aspect="auto", extent=extent, interpolation="none"
    )
    milliseconds = np.outer(10 ** np.arange(7), (1, 2, 5)).ravel()
    octaves = np.log2(milliseconds / 1000)
    ticks = np.flatnonzero((octaves >= edges[0]) & (octaves <= edges[-1]))
    ticks = ticks[:: len(ticks) // _MAX_TICKS + 1]
    axes.set_xticks(octaves[ticks], map(str, milliseconds[ticks]))
    axes.set_xlabel("filter length, ms")
    rows = range(0, column_count, -(-column_count // _MAX_TICKS))
    if stream.bands_hz:
        axes.set_yticks(rows, [f"{stream.bands_hz[row]:.0f}" for row in rows])
        axes.set_ylabel("Hz")
    else:
        names = (stream.columns[row].removeprefix(f"{stream.name}_") for row in rows)
        axes.set_yticks(rows, map(format_tick_label, names))


def _format_unit_square(axes: Axes, x_label: str, y_label: str) -> None:
    axes.plot((0, 1), (0, 1), color=GREY, linestyle="--", linewidth=0.8)
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel=f"{x_label}, %", ylabel=f"{y_label}, %")
    ticks = np.linspace(0, 1, 5), ("0", "25", "50", "75", "100")
    axes.set_xticks(*ticks)
    axes.set_yticks(*ticks)
    axes.grid()
