"""Checks that the labelled rows of a review are still a random sample.

They are if labelling followed ``sample_order``. A listener who sorts the review in a spreadsheet
and labels part of it, or who marks only the cries, has selected the windows instead.
"""

import logging

import numpy as np
import polars as pl

from cryctl.errors import DataError, format_list
from cryctl.review.columns import ORDER
from cryctl.review.labels import UNSURE_LABEL
from cryctl.review.table import IS_LABELLED, ReviewTable

_MAX_IGNORED_FRACTION = 0.02
"""Up to this fraction of skipped rows is accepted without a test."""
_SIGNIFICANCE_LEVEL = 1e-4
_MAX_SILENT_UNSURE_FRACTION = 0.1

_log = logging.getLogger(__name__)


def check_missing_labels(review: ReviewTable) -> None:
    """Reject a review whose deleted or skipped rows could bias the estimate."""
    if not review.rows.select(IS_LABELLED.any()).item():
        raise DataError(
            f"{review.name}: none of its {review.rows.height} windows has a label other than "
            f"'{UNSURE_LABEL}'. Label them with 'cryctl review {review.name}', or fill in the "
            "column 'label'."
        )
    last_order = review.rows.select(
        pl.col(ORDER).filter(pl.col("label").is_not_null()).max()
    ).item()
    rows = review.rows.filter(pl.col(ORDER) <= last_order)
    if rows.height < last_order:
        deleted = np.setdiff1d(np.arange(1, rows.height + 2), rows[ORDER].to_numpy())
        raise DataError(
            f"{review.name}: {last_order - rows.height} rows were deleted, starting with {ORDER} "
            f"{deleted[0]}; expected every row up to {last_order}, since deleting rows biases the "
            f"estimate. 'cryctl review {review.name}' restores them."
        )
    skipped_count = rows["label"].null_count()
    if skipped_count > _MAX_IGNORED_FRACTION * rows.height and (cause := _find_selection(rows)):
        raise DataError(
            f"{review.name}: {skipped_count} of the first {rows.height} windows by {ORDER} have no "
            f"label, and {cause}, so the labelled ones are not a random sample. Label the rest "
            f"too, as 'other' if they hold no class of interest; to stop early, go by {ORDER}."
        )
    if skipped_count:
        _log.warning("%d skipped windows are treated as missing at random.", skipped_count)
    unsure_count = (rows["label"] == UNSURE_LABEL).sum()
    if unsure_count > _MAX_SILENT_UNSURE_FRACTION * rows.height:
        _log.warning(
            "%d of %d windows are '%s'. The estimate assumes that they resemble the other windows "
            "of their strata.",
            unsure_count,
            rows.height,
            UNSURE_LABEL,
        )


def _find_selection(rows: pl.DataFrame) -> str | None:
    """Describe how the skipped rows differ from the labelled rows, if they do."""
    labels = rows["label"].drop_nulls().unique()
    if len(labels) == 1:
        return f"all the others are '{labels[0]}'"
    is_skipped = rows["label"].is_null()
    candidates = rows.drop("label", ORDER, pl.selectors.nested())
    if associated := [column.name for column in candidates if _is_associated(column, is_skipped)]:
        return f"they differ from the others in {format_list(associated, 3)}"
    return None


def _is_associated(values: pl.Series, is_skipped: pl.Series) -> bool:
    """Test for a difference in rank (Mann–Whitney) or in category frequencies (chi-squared)."""
    from scipy import stats

    is_present = values.is_not_null()
    ranks = values.filter(is_present).rank("dense").to_numpy()
    skipped = is_skipped.filter(is_present).to_numpy()
    if skipped.all() or not skipped.any() or ranks.max() == 1:
        return False
    p_values = (
        stats.mannwhitneyu(ranks[skipped], ranks[~skipped]).pvalue,
        stats.chi2_contingency(stats.contingency.crosstab(ranks, skipped).count).pvalue,
    )
    return bool(min(p_values) < _SIGNIFICANCE_LEVEL)
