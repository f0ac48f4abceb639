"""Renders small matplotlib figures as inline SVG for a page, or as SVG files.

Text is kept as text, so the viewer draws any script with its own fonts.
"""

import io
import re
import unicodedata
import warnings
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, Concatenate

import numpy as np
import polars as pl

from cryctl.errors import require_extra
from cryctl.outputs import write_atomically
from cryctl.report.page import GREY

with require_extra("report", "--report"):
    import matplotlib.style
    from markupsafe import Markup
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR = "#1f2933", "#5f6c7b", "#e4e8ed"
_AXIS_COLOUR = "#c5cdd6"
_MAX_LABEL_LENGTH = 18
_TITLE_HEIGHT_POINTS = 18
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 8.5,
    "axes.edgecolor": _AXIS_COLOUR,
    "axes.labelcolor": MUTED_COLOUR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID_COLOUR,
    "xtick.color": _AXIS_COLOUR,
    "ytick.color": _AXIS_COLOUR,
    "xtick.labelcolor": MUTED_COLOUR,
    "ytick.labelcolor": MUTED_COLOUR,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 144,
}


class ChartRenderer:
    """Renders the figures of one page, each ``width_points`` wide."""

    def __init__(self, width_points: float = 240) -> None:
        self._width_points = width_points
        self._figure_numbers = count()

    def draw[**P](
        self,
        title: str,
        height_points: float,
        plot: Callable[Concatenate[Axes, P], None],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Markup:
        """Return what ``plot`` draws as an ``<svg>`` element. ``title`` is its accessible name."""
        document = self._render_svg(height_points, lambda axes: plot(axes, *args, **kwargs))
        view_box, body = re.split(r'<svg [^>]*viewBox="([^"]*)"[^>]*>', document, maxsplit=1)[1:]
        # Group ids would repeat from figure to figure, and the style would apply to the whole page.
        body = re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", body)
        start_tag = Markup('<svg class="chart" role="img" aria-label="{}" viewBox="{}">')
        return start_tag.format(title, view_box) + Markup(re.sub(r"\s*\n\s*", " ", body))

    def save_svg(
        self, path: Path, title: str, height_points: float, plot: Callable[[Axes], None]
    ) -> None:
        """Write what ``plot`` draws as a standalone SVG file, under the heading ``title``."""
        document = self._render_svg(height_points + _TITLE_HEIGHT_POINTS, plot, title)
        with write_atomically(path) as temporary:
            temporary.write_text(document, encoding="utf-8", errors="replace")

    def _render_svg(
        self, height_points: float, plot: Callable[[Axes], None], heading: str | None = None
    ) -> str:
        # The salt makes clip-path ids unique within a page, and identical from run to run.
        style = _STYLE | {"svg.hashsalt": str(next(self._figure_numbers))}
        buffer = io.StringIO()
        with matplotlib.style.context(style, after_reset=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure((self._width_points / 72, height_points / 72))
            plot(figure.add_subplot())
            if heading is not None:
                figure.suptitle(heading, x=0.015, ha="left", color=TEXT_COLOUR, size=9.5)
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(buffer, format="svg", metadata=metadata, transparent=heading is None)
        return re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", " ", buffer.getvalue())  # not valid XML


def plot_speaker_lines(axes: Axes, points: pl.DataFrame) -> None:
    """Plot ``y`` against ``x`` in grey, joining the points of each known ``speaker`` in order."""
    # One artist, with NaN between the speakers: an artist for each would take seconds.
    partitions = points.drop_nulls("speaker").partition_by("speaker")
    parts = [part for rows in partitions for part in (rows["x", "y"].to_numpy(), [np.nan] * 2)]
    if parts:
        axes.plot(*np.vstack(parts).T, color=GREY, linewidth=0.7, alpha=0.7)
    axes.plot(
        points["x"], points["y"], "o", color=MUTED_COLOUR, alpha=0.7, ms=3.5, mew=0, clip_on=False
    )


def compute_round_ticks(low: float, high: float) -> list[float]:
    """Return evenly spaced round numbers that cover the range from ``low`` to ``high``."""
    ticks = MaxNLocator(6, steps=(1, 2, 5, 10)).tick_values(low, high)
    return [round(float(tick), 9) + 0.0 for tick in ticks]


def format_tick_label(text: str) -> str:
    """Shorten a user's text to one line, with an ellipsis in the middle."""
    line = " ".join(text.split())
    is_wide = any(unicodedata.east_asian_width(character) in "WF" for character in line)
    half = _MAX_LABEL_LENGTH // (3 if is_wide else 2)
    return line if len(line) <= 2 * half else f"{line[:half]}…{line[1 - half :]}"
