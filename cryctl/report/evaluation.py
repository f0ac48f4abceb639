"""The report of ``eval``: the ranking, followed by an error analysis of each classifier."""

import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cryctl.evaluation.bootstrap import BOOTSTRAP_RESAMPLES
from cryctl.evaluation.results import Evaluation, Result, Score, TuningSummary
from cryctl.report import curves
from cryctl.report.charts import ChartRenderer, compute_round_ticks
from cryctl.report.page import PALETTE, get_versions, write_page
from cryctl.report.paths import make_path_shortener
from cryctl.tables.headers import ROW_NUMBER

_MAX_MATRIX_CLASSES = 40
_MAX_CONFUSIONS = 40
_MAX_ERRORS = 12
_CHART_HEIGHT_POINTS = 205
_LIBRARIES = ("numpy", "polars", "av", "soxr", "scikit-learn", "jax", "onnxruntime")


def write_evaluation_report(evaluation: Evaluation, output: Path) -> None:
    """Write ``evaluation``, which has at least one result, as an HTML page."""
    charts, results = ChartRenderer(), evaluation.results
    packages = sorted({package for result in results for package in _iter_packages(result.recipe)})
    write_page(
        "evaluation.html",
        output,
        evaluation=evaluation,
        rankings=[
            _build_ranking(list(group)) for _, group in groupby(results, lambda r: r.partition)
        ],
        analyses=[_build_analysis(result, charts) for result in results],
        resamples=BOOTSTRAP_RESAMPLES,
        versions=get_versions(*packages, *_LIBRARIES) | {"Python": platform.python_version()},
    )


def _build_ranking(results: Sequence[Result]) -> dict[str, Any]:
    """Return the results of one partition, with the axis ticks of their charts."""
    differences = [result.difference for result in results if result.difference]
    return {
        "results": results,
        "ticks": {
            metric: _compute_ticks([result.metrics[metric] for result in results], 0, 1)
            for metric in results[0].metrics
        },
        "difference_ticks": _compute_ticks(differences, -0.01, 0.01),
    }


def _compute_ticks(scores: Sequence[Score], low: float, high: float) -> list[float]:
    """Return ticks that cover ``low``, ``high`` and every confidence interval."""
    bounds = [bound for s in scores for bound in (s.value, s.low, s.high) if bound is not None]
    return compute_round_ticks(min([low, *bounds]), max([high, *bounds]))


def _build_analysis(result: Result, charts: ChartRenderer) -> dict[str, Any]:
    clips = _get_scored_clips(result)
    speakers, errors = _score_speakers(clips), clips.filter(~pl.col("is_correct"))
    histogram = None
    if speakers.height > 1:
        histogram = charts.draw(
            "Speakers by accuracy",
            _CHART_HEIGHT_POINTS,
            curves.plot_speaker_accuracies,
            speakers["accuracy"].to_numpy(),
            1 - errors.height / clips.height,
        )
    confusions = errors.group_by("label", "predicted").len()
    return {
        "result": result,
        "recall": result.recall,
        "class_sizes": list(map(sum, result.confusion)),
        "matrix": result.confusion if len(result.classes) <= _MAX_MATRIX_CLASSES else None,
        "confusions": confusions.sort(-pl.col("len").cast(int), "label", "predicted")
        .head(_MAX_CONFUSIONS)
        .rows(),
        "speakers": speakers,
        "histogram": histogram,
        "error_count": errors.height,
        "errors": errors.sort("confidence", descending=True, maintain_order=True)
        .head(_MAX_ERRORS)
        .to_dicts(),
        "shorten_path": make_path_shortener(clips["path"]),
        "curves": _draw_curves(result, charts) if result.has_probabilities else None,
        "tuning": _draw_validation_curves(result.tuning, charts) if result.tuning else {},
        "regions": _draw_regions(result, charts),
        "recipe": json.dumps(result.recipe, indent=2, ensure_ascii=False, default=str),
    }


def _get_scored_clips(result: Result) -> pl.DataFrame:
    """Return the labelled clips, with the same columns whichever the table has."""
    predictions, classes = result.predictions, pl.Series(result.classes)
    rows = result.table.with_row_index(ROW_NUMBER, 1).filter(pl.col("label").is_not_null())
    dtypes = {"path": str, "speaker": str, "start": float, "end": float}
    return rows.select(
        *(
            (pl.col(name) if name in rows else pl.lit(None)).cast(dtype, strict=False).alias(name)
            for name, dtype in dtypes.items()
        ),
        row=pl.col(ROW_NUMBER),
        label=classes.gather(predictions.labels),
        predicted=classes.gather(predictions.predicted),
        is_correct=predictions.labels == predictions.predicted,
        confidence=curves.get_confidences(predictions),
    )


def _score_speakers(clips: pl.DataFrame) -> pl.DataFrame:
    """Return each speaker's scores, the lowest first. UAR is over the classes that they have."""
    counts = (
        clips.drop_nulls("speaker").group_by("speaker", "label").agg(pl.len(), pl.sum("is_correct"))
    )
    scores = counts.group_by("speaker").agg(
        clips=pl.sum("len"),
        uar=(pl.col("is_correct") / pl.col("len")).sort().mean(),
        accuracy=pl.sum("is_correct") / pl.sum("len"),
    )
    return scores.sort("accuracy", "clips", "speaker", descending=[False, True, False])


def _draw_curves(result: Result, charts: ChartRenderer) -> dict[str, Any]:
    roc_curves = {
        name: curve
        for index, name in enumerate(result.classes)
        if (curve := curves.RocCurve.from_predictions(result.predictions, index))
    }
    colours = PALETTE if len(roc_curves) <= len(PALETTE) else None
    reliability = curves.ReliabilityCurve.from_predictions(result.predictions)
    height = _CHART_HEIGHT_POINTS
    return {
        "areas": {name: curve.area for name, curve in roc_curves.items()},
        "is_coloured": bool(colours),
        "roc": roc_curves
        and charts.draw(
            "ROC curves", height, curves.plot_roc_curves, [*roc_curves.values()], colours
        ),
        "calibration_error": reliability.calibration_error,
        "reliability": charts.draw(
            "Reliability curve", height, curves.plot_reliability, reliability
        ),
    }


def _draw_validation_curves(tuning: TuningSummary, charts: ChartRenderer) -> dict[str, Any]:
    """Return one chart per parameter, of the best score over the other parameters."""
    scores = np.array([search.scores for search in tuning.folds.values()])
    best_indices = [search.best_index for search in tuning.folds.values()]
    figures = {}
    for parameter in tuning.parameters:
        candidate_values = [values.get(parameter, "–") for values in tuning.candidates]
        values = list(dict.fromkeys(candidate_values))
        codes = np.array([values.index(value) for value in candidate_values])
        best_scores = np.column_stack([scores[:, codes == i].max(1) for i in range(len(values))])
        figures[parameter] = charts.draw(
            f"Score against {parameter}",
            _CHART_HEIGHT_POINTS,
            curves.plot_validation_curve,
            parameter,
            values,
            best_scores,
            codes[best_indices],
        )
    return figures


def _draw_regions(result: Result, charts: ChartRenderer) -> list[dict[str, Any]]:
    regions = [region for region in result.regions if 0 < region.seconds < np.inf]
    total_weight = sum(abs(region.weight) for region in regions)
    if not total_weight:
        return []
    edges, panels = curves.compute_duration_edges(regions), []
    for stream in result.streams:
        if stream_regions := [region for region in regions if region.stream == stream.name]:
            weights = curves.compute_region_weights(stream, stream_regions, edges)
            panels.append(
                {
                    "name": stream.name,
                    "count": len(stream_regions),
                    "fraction": weights.sum() / total_weight,
                    "chart": charts.draw(
                        "Filter weights", 150, curves.plot_regions, stream, weights, edges
                    ),
                }
            )
    return panels


def _iter_packages(recipe: Any) -> Iterator[str]:
    """Yield the package of every plugin in a recipe, recursively."""
    if isinstance(recipe, Mapping):
        if isinstance(recipe.get("package"), str):
            yield recipe["package"]
        recipe = list(recipe.values())
    if isinstance(recipe, list | tuple):
        for part in recipe:
            yield from _iter_packages(part)
