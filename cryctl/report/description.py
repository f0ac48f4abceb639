"""Writes the report of ``describe``, and its figures as SVG files."""

import re
from collections import Counter
from itertools import chain
from pathlib import Path

from cryctl.description import formatting
from cryctl.description.result import Description
from cryctl.report.charts import ChartRenderer
from cryctl.report.description_charts import (
    MAX_DRAWN_GROUPS,
    Chart,
    DescriptionCharts,
    select_colours,
)
from cryctl.report.page import get_versions, write_page

_MAX_STEM_LENGTH = 60


def write_description_report(
    description: Description, charts: DescriptionCharts, output: Path
) -> None:
    """Write the report of ``description`` to ``output``."""
    renderer = ChartRenderer()

    def render_chart(chart: Chart, title: str) -> str:
        return renderer.draw(title, chart.height_points, chart.plot)

    labels = description.classes["label"].to_list()
    write_page(
        "description.html",
        output,
        description=description,
        source=Path(description.source).name,
        colours=dict(zip(labels, select_colours(len(labels)), strict=True)),
        classes_by_speaker=description.speaker_classes.rows_by_key("speaker", named=True),
        max_drawn_groups=MAX_DRAWN_GROUPS,
        charts=charts,
        render_chart=render_chart,
        formatting=formatting,
        versions=get_versions("statsmodels"),
    )


def save_figures(charts: DescriptionCharts, directory: Path) -> None:
    """Write each chart to an SVG file in ``directory``."""
    renderer, stem_counts = ChartRenderer(), Counter[str]()
    trends = (chart for by_measure in charts.trends.values() for chart in by_measure.values())
    for chart in chain(charts.boxes.values(), trends, charts.spectrograms.values()):
        stem = re.sub(r"\W+", "_", chart.file_stem)[:_MAX_STEM_LENGTH]  # It has users' text.
        stem_counts[stem.casefold()] += 1
        suffix = f"-{count}.svg" if (count := stem_counts[stem.casefold()]) > 1 else ".svg"
        renderer.save_svg(directory / (stem + suffix), chart.title, chart.height_points, chart.plot)
