"""The figures of ``describe``: Huckvale's Figures 1 and 2, and a trend for each numeric column."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from cryctl.description.mixed_model import SlopeTest
from cryctl.description.result import Description
from cryctl.description.typical import TypicalExcerpt
from cryctl.plugin.contracts import RATE, Doubles, Measure
from cryctl.report.charts import TEXT_COLOUR, Axes, format_tick_label, plot_speaker_lines
from cryctl.report.page import PALETTE
from cryctl.report.paths import make_path_shortener

MAX_DRAWN_GROUPS = 40
_MAX_POINTS = 600
_HEIGHT_POINTS = 150
_WINDOW_SAMPLES = 384
_MAX_HZ = 6000
_DYNAMIC_RANGE_DB = 55


@dataclass(frozen=True)
class Chart:
    """A figure that has yet to be rendered."""

    file_stem: str
    title: str
    height_points: float
    plot: Callable[[Axes], None]
    caption: str = ""


@dataclass(frozen=True)
class DescriptionCharts:
    """A measure without values has no chart."""

    boxes: Mapping[str, Chart]
    """By measure."""
    trends: Mapping[str, Mapping[str, Chart]]
    """By numeric grouping column and measure."""
    spectrograms: Mapping[str | None, Chart]
    """By group."""


def select_drawn_groups(description: Description) -> list[str | None]:
    """Return the largest groups, in display order."""
    rank = pl.col("clips").rank("ordinal", descending=True)
    return description.groups.filter(rank <= MAX_DRAWN_GROUPS)["group"].to_list()


def select_colours(count: int) -> Sequence[str]:
    """Return distinct colours, or one colour for all if the palette would have to repeat."""
    return PALETTE[:count] if count <= len(PALETTE) else PALETTE[:1] * count


def build_charts(
    description: Description, excerpts: Mapping[int, TypicalExcerpt]
) -> DescriptionCharts:
    """Return every figure. ``excerpts`` has a typical cry of each group, by row of ``clips``."""
    measures = [m for m in description.measures if description.clips[m.column].count()]
    trends = {
        name: {m.column: _build_trend_chart(description, name, m) for m in measures}
        for name in description.grouping.covariates
    }
    boxes = _build_box_charts(description, measures)
    return DescriptionCharts(boxes, trends, _build_spectrograms(description.clips, excerpts))


def _format_title(measure: Measure) -> str:
    return f"{measure.title} ({measure.unit})" if measure.unit else measure.title


def _build_box_charts(description: Description, measures: Sequence[Measure]) -> dict[str, Chart]:
    groups = select_drawn_groups(description)
    partitions = description.clips.partition_by("group", as_dict=True)
    labels = description.classes["label"].to_list()
    colours = [PALETTE[0]] * len(groups)
    if "label" in description.grouping.factors:
        label_colours = dict(zip(labels, select_colours(len(labels)), strict=True))
        colours = [label_colours[partitions[group,]["label"][0]] for group in groups]
    names = ["(none)" if group is None else _format_group(group) for group in groups]
    height_points = 26 + len(groups) * float(np.clip(130 / len(groups), 13, 38))
    charts = {}
    for measure in measures:
        values = [partitions[group,][measure.column].drop_nulls().to_numpy() for group in groups]
        if any(map(len, values)):
            plot = partial(_plot_boxes, names=names, values=values, colours=colours)
            charts[measure.column] = Chart(
                measure.column, _format_title(measure), height_points, plot
            )
    return charts


def _format_group(group: str) -> str:
    """Shorten the value of each grouping column separately, so that none is cut out."""
    parts = group.split(", ")
    return (
        ", ".join(map(format_tick_label, parts)) if len(group) <= 28 else format_tick_label(group)
    )


def _plot_boxes(
    axes: Axes, names: Sequence[str], values: Sequence[Doubles], colours: Sequence[str]
) -> None:
    rows = [row for row, row_values in enumerate(values) if len(row_values)]
    low, q1, median, q3, high = np.transpose(
        [np.percentile(values[row], (5, 25, 50, 75, 95)) for row in rows]
    )
    row_colours = [colours[row] for row in rows]
    axes.hlines(rows, low, high, row_colours, linewidth=1)
    axes.barh(rows, q3 - q1, 0.56, q1, color=row_colours, alpha=0.3, edgecolor=row_colours)
    bottoms, tops = np.add(rows, -0.28), np.add(rows, 0.28)
    axes.vlines(median, bottoms, tops, TEXT_COLOUR, linewidth=1.6, zorder=3)
    # The axis follows the whiskers, since a few outliers would compress every box.
    margin = 0.15 * (high.max() - low.min()) or 1
    all_values = np.concatenate(values)
    left = max(low.min() - margin, all_values.min() - margin / 4)
    right = min(high.max() + margin, all_values.max() + margin / 4)
    if len(all_values) <= _MAX_POINTS:
        rng = np.random.default_rng(0)
        for row in rows:
            heights = row + rng.uniform(-0.24, 0.24, len(values[row]))
            axes.plot(values[row], heights, ".", color=colours[row], alpha=0.45, ms=3.5, mew=0)
    axes.set(xlim=(left, right), ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), names)
    axes.tick_params("y", length=0, labelcolor=TEXT_COLOUR)
    axes.locator_params("x", nbins=4)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _build_trend_chart(description: Description, name: str, measure: Measure) -> Chart:
    points = description.clips.select(
        "speaker", "group", x=description.grouping.covariates[name], y=measure.column
    ).drop_nulls(["x", "y"])
    for keys in ("speaker", "x", "group"), ("speaker", "x"):  # Groups weigh equally, as in the fit.
        points = points.group_by(keys, maintain_order=True).agg(pl.mean("y"))
    points = points.sample(min(points.height, _MAX_POINTS), seed=0).sort("x", "speaker")
    slope = description.slopes.get(name, {}).get(measure.column)
    plot = partial(_plot_trend, points=points, slope=slope, name=name)
    return Chart(f"{measure.column}_by_{name}", _format_title(measure), _HEIGHT_POINTS, plot)


def _plot_trend(axes: Axes, points: pl.DataFrame, slope: SlopeTest | None, name: str) -> None:
    plot_speaker_lines(axes, points)
    if slope:
        ends = points["x"].to_numpy()[[0, -1]]
        axes.plot(ends, slope.intercept + slope.slope * ends, color=PALETTE[0], linewidth=2)
    axes.set_xlabel(format_tick_label(name))
    axes.locator_params(nbins=5)
    axes.grid(axis="y")


def _build_spectrograms(
    clips: pl.DataFrame, excerpts: Mapping[int, TypicalExcerpt]
) -> dict[str | None, Chart]:
    shorten_path = make_path_shortener(clips["path"])
    max_seconds = max((len(excerpt.samples) / RATE for excerpt in excerpts.values()), default=0)
    charts = {}
    for row, excerpt in excerpts.items():
        group, path, start = clips.select("group", "path", "start").row(row)
        caption = f"from {(start or 0) + excerpt.start:.1f} s"
        charts[group] = Chart(
            f"spectrogram_{group or 'none'}",
            format_tick_label(group or "(none)"),
            _HEIGHT_POINTS,
            partial(_plot_spectrogram, excerpt=excerpt, max_seconds=max_seconds),
            f"{shorten_path(path)}, {caption}" if path else caption,
        )
    return charts


def _plot_spectrogram(axes: Axes, excerpt: TypicalExcerpt, max_seconds: float) -> None:
    hop = max(round(max_seconds * RATE / 400), 16)
    padded = np.pad(excerpt.samples, _WINDOW_SAMPLES // 2)
    frames = sliding_window_view(padded, _WINDOW_SAMPLES)[::hop] * np.hanning(_WINDOW_SAMPLES)
    spectra = np.abs(np.fft.rfft(frames))[:, : _MAX_HZ * _WINDOW_SAMPLES // RATE + 1]
    level = 20 * np.log10(np.maximum(spectra, 1e-6))
    peak = max(level.max(), _DYNAMIC_RANGE_DB - 120)
    half_bin_khz = RATE / _WINDOW_SAMPLES / 2000
    extent = (0, len(excerpt.samples) / RATE, -half_bin_khz, _MAX_HZ / 1000 + half_bin_khz)
    style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "bilinear"}
    axes.imshow(level.T, "Greys", vmin=peak - _DYNAMIC_RANGE_DB, vmax=peak, extent=extent, **style)
    axes.plot(excerpt.pitch_times, excerpt.pitch_hz / 1000, ".", color="#ff7a1a", ms=2.6, mew=0)
    axes.set(xlim=(0, max_seconds), ylim=(0, _MAX_HZ / 1000), xlabel="seconds", ylabel="kHz")
    axes.locator_params(nbins=5)
