"""Linear mixed-effects tests of one measure, with the speaker as a random intercept."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from cryctl.plugin.contracts import Doubles, Indices

MAX_PAIRWISE_GROUPS = 8


@dataclass(frozen=True)
class PairwiseDifference:
    """The second group's mean minus the first's, with its 95 % confidence interval."""

    first: str
    second: str
    difference: float
    low: float
    high: float
    p_holm: float
    """Adjusted for the number of pairs."""


@dataclass(frozen=True)
class FTest:
    """The test that a column has no effect on a measure."""

    f: float
    df: tuple[int, int]
    p: float
    p_holm: float
    """Adjusted for the number of measures."""
    speaker_share: float
    """The fraction of the residual variance that is between speakers."""


@dataclass(frozen=True)
class GroupTest(FTest):
    """The test that all groups have the same mean."""

    pairs: tuple[PairwiseDifference, ...]


@dataclass(frozen=True)
class SlopeTest(FTest):
    """The change in a measure per unit of a numeric column, with its 95 % confidence interval."""

    slope: float
    low: float
    high: float
    intercept: float
    """The fitted value where the column is 0 and any other columns are at their means."""


def adjust_p_values(p_values: Doubles) -> Doubles:
    """Apply Holm's correction."""
    # statsmodels' multipletests runs gc.collect(): 85 ms for each of a dozen or more calls.
    order = p_values.argsort()
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.asarray(np.minimum(stepped, 1)[order.argsort()])


def is_within_speakers(column: pl.Series, speakers: pl.Series) -> bool:
    """Return whether most speakers have several values of ``column``."""
    table = pl.DataFrame({"level": column, "speaker": speakers}).drop_nulls()
    level_counts = table.group_by("speaker").n_unique()["level"]
    return 2 * int((level_counts > 1).sum()) > len(level_counts)


def compare_groups(values: pl.Series, speakers: pl.Series, groups: pl.Series) -> GroupTest | None:
    """Test ``values`` against the Enum ``groups``. Returns ``None`` if the data is insufficient."""
    clips = pl.DataFrame({"value": values, "speaker": speakers, "group": groups}).drop_nulls()
    names = clips["group"].unique().sort().to_list()
    if len(names) < 2 or clips.n_unique(["group", "value"]) == len(names):
        return None
    speaker_count = clips["speaker"].n_unique()
    if speaker_count > 1 and is_within_speakers(clips["group"], clips["speaker"]):
        df = clips.height - speaker_count - (len(names) - 1)
    else:
        df = speaker_count - len(names)
    identity = np.eye(len(names))
    if df < 1 or not (model := _fit_model(clips, identity[_encode_levels(clips["group"])])):
        return None
    if not (test := model.run_f_test(np.diff(identity, axis=0), df)):
        return None
    pairs = _compare_pairs(model, names, df) if len(names) <= MAX_PAIRWISE_GROUPS else ()
    return GroupTest(**vars(test), pairs=pairs)


def fit_terms(
    values: pl.Series, speakers: pl.Series, predictors: Sequence[pl.Series]
) -> list[FTest | None]:
    """Test each predictor in one additive model: an Enum as a factor, and floats by their slope.

    The observations are cell means, since the clips of one speaker at one age are not independent.
    """
    cells = _average_cells(values, speakers, predictors)
    blocks = {
        name: _build_design_block(cells[name])
        for name in cells.drop("speaker", "value").columns
        if cells[name].n_unique() > 1
    }
    tests: dict[str, FTest | None] = {}
    design = np.column_stack([np.ones(cells.height), *blocks.values()])
    if blocks and cells["value"].n_unique() > 1 and (model := _fit_model(cells, design)):
        owners = np.array(["", *(name for name, block in blocks.items() for _ in block.T)])
        within = [name for name in blocks if is_within_speakers(cells[name], cells["speaker"])]
        within_count, speaker_count = (
            int(np.isin(owners, within).sum()),
            cells["speaker"].n_unique(),
        )
        for name in blocks:
            if name in within:
                df = cells.height - speaker_count - within_count
            else:
                df = speaker_count - (len(owners) - within_count)
            contrasts = np.eye(len(owners))[owners == name]
            tests[name] = _run_term_test(model, contrasts, df, cells[name]) if df >= 1 else None
    return [tests.get(f"term_{index}") for index in range(len(predictors))]


@dataclass(frozen=True)
class _FittedModel:
    """Generalised least squares at the REML variance ratio.

    Its own p-values would treat every row as independent, so the methods take the denominator
    degrees of freedom.
    """

    fit: Any
    variance_ratio: float

    def run_f_test(self, contrasts: Doubles, df: int) -> FTest | None:
        from scipy import stats

        if not np.isfinite(f := float(self.fit.f_test(contrasts).fvalue)):
            return None
        p = float(stats.f.sf(f, len(contrasts), df))
        return FTest(f, (len(contrasts), df), p, p, self.variance_ratio / (1 + self.variance_ratio))

    def estimate_contrasts(self, contrasts: Doubles, df: int) -> Doubles:
        """Return each contrast's estimate, 95 % confidence limits and Holm-adjusted p-value."""
        from scipy import stats

        test = self.fit.t_test(contrasts)
        estimate, error = np.ravel(test.effect), np.ravel(test.sd)
        margin = stats.t.ppf(0.975, df) * error
        p_values = adjust_p_values(2 * stats.t.sf(np.abs(estimate) / error, df))
        return np.column_stack([estimate, estimate - margin, estimate + margin, p_values])


def _average_cells(
    values: pl.Series, speakers: pl.Series, predictors: Sequence[pl.Series]
) -> pl.DataFrame:
    """Return the mean ``value`` of each ``speaker`` and combination of ``term_0``, ``term_1``..."""
    terms = {f"term_{index}": predictor for index, predictor in enumerate(predictors)}
    clips = pl.DataFrame({"value": values, "speaker": speakers, **terms}).drop_nulls()
    return clips.group_by("speaker", *terms, maintain_order=True).mean()


def _compare_pairs(
    model: _FittedModel, names: Sequence[str], df: int
) -> tuple[PairwiseDifference, ...]:
    pairs, identity = list(combinations(range(len(names)), 2)), np.eye(len(names))
    contrasts = np.array([identity[second] - identity[first] for first, second in pairs])
    rows = model.estimate_contrasts(contrasts, df).tolist()
    return tuple(
        PairwiseDifference(names[first], names[second], *row)
        for (first, second), row in zip(pairs, rows, strict=True)
    )


def _run_term_test(
    model: _FittedModel, contrasts: Doubles, df: int, predictor: pl.Series
) -> FTest | None:
    test = model.run_f_test(contrasts, df)
    if test is None or not predictor.dtype.is_float():
        return test
    numbers = predictor.to_numpy()
    slope, low, high, _ = model.estimate_contrasts(contrasts / numbers.std(), df)[0].tolist()
    intercept = float(model.fit.params[0] - slope * numbers.mean())
    return SlopeTest(**vars(test), slope=slope, low=low, high=high, intercept=intercept)


def _build_design_block(predictor: pl.Series) -> Doubles:
    """Return a number's z-scores, or a factor's centred indicator columns."""
    if predictor.dtype.is_float():
        numbers = predictor.to_numpy()[:, None]
        return np.asarray((numbers - numbers.mean()) / numbers.std())
    indicators = np.eye(predictor.n_unique())[_encode_levels(predictor), 1:]
    return np.asarray(indicators - indicators.mean(axis=0))


def _encode_levels(column: pl.Series) -> Indices:
    return np.asarray(column.rank("dense") - 1, np.intp)


def _fit_model(table: pl.DataFrame, design: Doubles) -> _FittedModel | None:
    from statsmodels.regression.linear_model import OLS

    values, speakers = table["value"].to_numpy(), _encode_levels(table["speaker"])
    row_count, parameter_count = design.shape
    if row_count <= parameter_count or np.linalg.matrix_rank(design.T @ design) < parameter_count:
        return None
    if (ratio := _estimate_variance_ratio(values, design, speakers)) is None:
        return None
    # Least squares on whitened rows gives the mixed model's estimates. MixedLM's covariances come
    # from a Hessian that is singular whenever the between-speaker variance is 0.
    whitened = _whiten_rows(np.column_stack([values, design]), speakers, ratio)
    return _FittedModel(OLS(whitened[:, 0], whitened[:, 1:]).fit(), ratio)


def _estimate_variance_ratio(values: Doubles, design: Doubles, speakers: Indices) -> float | None:
    """Estimate the between-speaker variance over the within-speaker variance, by REML."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    if speakers.max() + 1 in (1, len(speakers)):  # Every ratio then gives the same test.
        return 0.0
    with warnings.catch_warnings():
        # It warns of a variance near 0, which is a valid estimate. Powell's method converges there.
        warnings.simplefilter("ignore")
        try:
            fit = MixedLM(values / values.std(), design, speakers).fit(method="powell")
        except np.linalg.LinAlgError:
            return None
    return float(fit.cov_re_unscaled[0, 0]) if fit.converged else None


def _whiten_rows(rows: Doubles, speakers: Indices, ratio: float) -> Doubles:
    """Subtract the fraction of each speaker's mean that decorrelates the errors."""
    counts = np.bincount(speakers)[:, None]
    sums = np.zeros((len(counts), rows.shape[1]))
    np.add.at(sums, speakers, rows)
    return np.asarray(rows - (sums / counts * (1 - (1 + counts * ratio) ** -0.5))[speakers])
