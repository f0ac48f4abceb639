"""Charts of detected minutes per recorded hour, by time of day and by age."""

import polars as pl

from cryctl.corpus.grouping import parse_numeric_column
from cryctl.detection.result import Detection
from cryctl.detection.summary import sum_totals
from cryctl.report.charts import Axes, ChartRenderer, format_tick_label, plot_speaker_lines
from cryctl.report.page import PALETTE

_RATE = (60 * pl.col("minutes") / pl.col("recorded_minutes")).alias("rate")
_RATE_TITLE = "minutes per recorded hour"
_WIDTH_POINTS, _HEIGHT_POINTS = 330, 170
_MAX_AGE_TICKS = 8


def draw_trends(detection: Detection, label: str, age_column: str | None) -> dict[str, str]:
    """Return the charts of class ``label`` that the recordings' metadata allows, by title."""
    renderer = ChartRenderer(_WIDTH_POINTS)
    charts: dict[str, str] = {}
    for title, column, plot in (
        ("By time of day", "hour" if detection.metadata.start_times else None, _plot_by_hour),
        ("By age", age_column, _plot_by_age),
    ):
        if column and not (totals := _select_totals(detection, label, column)).is_empty():
            charts[title] = renderer.draw(title, _HEIGHT_POINTS, plot, totals, column)
    return charts


def _select_totals(detection: Detection, label: str, column: str) -> pl.DataFrame:
    """Return the totals and ``rate`` of each value of ``column`` and each speaker."""
    if "speaker" in detection.metadata.table.columns:
        totals = detection.summarise_by(column, "speaker")
    else:
        totals = detection.summarise_by(column).with_columns(speaker=pl.lit(None, pl.String))
    return totals.filter(
        pl.col("label") == label, pl.col("recorded_minutes") > 0, pl.col(column).is_not_null()
    ).with_columns(_RATE)


def _plot_by_hour(axes: Axes, totals: pl.DataFrame, column: str) -> None:
    pooled = sum_totals(totals, column).with_columns(_RATE)
    axes.bar(pooled[column] + 0.5, pooled["rate"], 0.86, color=PALETTE[0])
    for hour in sorted(set(range(24)).difference(pooled[column])):
        axes.axvspan(hour, hour + 1, color="#f0f3f6", linewidth=0, zorder=0, antialiased=False)
    axes.set_xticks(range(0, 25, 6), [f"{hour:02}:00" for hour in range(0, 25, 6)])
    axes.set(xlim=(0, 24), xlabel="time of day")
    _format_rate_axis(axes, pooled["rate"])


def _plot_by_age(axes: Axes, totals: pl.DataFrame, column: str) -> None:
    ages = parse_numeric_column(totals[column])
    if ages is None:  # Text such as "3 months" or "0;06.01" is ordered by its numbers.
        names = totals.select(pl.col(column).unique())
        numbers = pl.col(column).str.extract_all(r"\d+").cast(pl.List(pl.Float64), strict=False)
        order = names.sort(numbers, column)[column]
        ages = totals[column].cast(pl.Enum(order)).to_physical()
        step = -(-len(order) // _MAX_AGE_TICKS)
        labels = [format_tick_label(name) for name in order[::step]]
        axes.set_xticks(range(0, len(order), step), labels, rotation=30, ha="right")
    totals = totals.with_columns(x=ages.cast(pl.Float64)).sort("x")
    plot_speaker_lines(axes, totals.select("speaker", "x", y="rate"))
    pooled = sum_totals(totals, "x").with_columns(_RATE)
    # Where ages are exact, each has one recording, and a line would join unrelated children.
    is_by_visit = totals["speaker"].n_unique() == 1 or 2 * pooled.height <= totals.height
    axes.plot(
        pooled["x"],
        pooled["rate"],
        "o-" if is_by_visit and pooled.height <= 30 else "o",
        color=PALETTE[0],
        linewidth=1.8,
        ms=4,
        mew=0,
        clip_on=False,
    )
    axes.set_xlabel(format_tick_label(column))
    _format_rate_axis(axes, totals["rate"])


def _format_rate_axis(axes: Axes, rates: pl.Series) -> None:
    axes.set(ylim=(0, 1.08 * rates.to_numpy().max() or 1), ylabel=_RATE_TITLE)
    axes.locator_params("y", nbins=5)
    axes.grid(axis="y")
