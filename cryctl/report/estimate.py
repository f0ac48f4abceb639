"""The report of ``estimate``."""

from collections.abc import Sequence
from pathlib import Path

from cryctl.report.charts import TEXT_COLOUR, Axes, ChartRenderer
from cryctl.report.page import PALETTE, get_versions, write_page
from cryctl.report.paths import make_path_shortener
from cryctl.review import formatting
from cryctl.review.result import ClassEstimate, DetectorSummary, DurationEstimate

_CHART_HEIGHT_POINTS = 170


def write_estimate_report(estimate: DurationEstimate, output: Path) -> None:
    """Write the estimates, the detector's accuracy and the sample's design as one page."""
    detector = estimate.detector
    threshold_chart = None
    if detector.operating_points:
        title = "Precision, recall and F1 at each threshold"
        threshold_chart = ChartRenderer().draw(
            title, _CHART_HEIGHT_POINTS, _plot_operating_points, detector
        )
    write_page(
        "estimate.html",
        output,
        estimate=estimate,
        first=estimate.overall[0],
        findings=list(formatting.list_findings(estimate)),
        formatting=formatting,
        shorten_path=make_path_shortener(row.group.get("path") for row in estimate.results),
        compute_axis_limit=_compute_axis_limit,
        threshold_chart=threshold_chart,
        labels=list(dict.fromkeys(label for row in estimate.strata for label in row.labels)),
        versions=get_versions(),
    )


def _compute_axis_limit(estimates: Sequence[ClassEstimate]) -> float:
    return max(max(row.minutes.high, row.detector_minutes or 0) for row in estimates) or 1.0


def _plot_operating_points(axes: Axes, detector: DetectorSummary) -> None:
    points = detector.operating_points
    for name, colour in zip(("precision", "recall", "f1"), PALETTE, strict=False):
        known = [point for point in points if getattr(point, name) is not None]
        values = [100 * getattr(point, name) for point in known]
        axes.plot([point.threshold for point in known], values, ".-", color=colour, clip_on=False)
    axes.axvline(detector.threshold, color=TEXT_COLOUR, linewidth=0.8, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(0, 100), xlabel="--threshold", ylabel="%")
    axes.grid(axis="y")
