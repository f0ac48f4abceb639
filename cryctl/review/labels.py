"""The labels of a review, as a listener, a spreadsheet or another program wrote them."""

import re
import string
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cryctl.errors import DataError, UsageError, format_list
from cryctl.review.columns import DESIGN_COLUMNS, STRATUM
from cryctl.tables.columns import cast_standard_columns
from cryctl.tables.frames import DataFrameInput, convert_pandas
from cryctl.tables.headers import make_column_key
from cryctl.tables.table_io import read_table

UNSURE_LABEL = "unsure"
"""Reserved: it trains nothing, and the estimator treats it as missing."""
DEFAULT_LABELS = ("cry", "fuss", "babble", "laugh", "other")
MAX_PAGE_LABELS = 20

# What R, pandas, SQL clients and spreadsheets write for an empty cell.
_NULL_MARKERS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")
_REQUIRED_COLUMNS = ("path", "start", "end", "label")
_LABEL_KEYS = "1234567890" + string.ascii_lowercase


def normalise_label(label: str | None) -> str | None:
    """Return ``label`` in lower case with single spaces, or ``None`` if it marks an empty cell."""
    text = re.sub(r"\s+", " ", label or "").strip().lower()
    return None if text in _NULL_MARKERS else text


def get_review_name(source: Path | DataFrameInput) -> str:
    """Return the name of ``source`` for error messages."""
    return str(source) if isinstance(source, Path) else "The review table"


def read_review_labels(source: Path | DataFrameInput) -> pl.DataFrame:
    """Read a review, or any table with ``path``, ``start``, ``end`` and ``label``.

    Paths are absolute, times are seconds, and labels are normalised; a null label means not
    reviewed, and ``unsure`` is kept. Design columns get their standard names, and other
    columns are returned as they were read.
    """
    name = get_review_name(source)
    if isinstance(source, Path):
        table, directory = read_table(source, numbered=True), source.parent
    else:
        table, directory = convert_pandas(source), Path()
    if missing := [column for column in _REQUIRED_COLUMNS if column not in table.columns]:
        raise DataError(
            f"{name}: missing columns: {format_list(missing)}; expected a review with "
            f"{format_list(_REQUIRED_COLUMNS)}. Create one with 'cryctl review DATA'."
        )
    table = _standardise_design_columns(cast_standard_columns(table, directory, name))
    return table.with_columns(pl.Series("label", map(normalise_label, table["label"]), pl.String))


def resolve_page_labels(names: Sequence[str]) -> tuple[str, ...]:
    """Return the labels that the page offers: ``names`` or the defaults, and then ``unsure``."""
    labels = []
    for name in names:
        if (label := normalise_label(name)) is None:
            raise UsageError(f"--labels has '{name}', which marks an empty cell; expected a name.")
        labels.append(label)
    classes = [label for label in labels if label != UNSURE_LABEL] if names else DEFAULT_LABELS
    if not 2 <= len(set(classes)) <= MAX_PAGE_LABELS:
        raise UsageError(
            f"--labels has {len(set(classes))} labels; expected 2 to {MAX_PAGE_LABELS}, with one "
            "for all other sounds, as in --labels cry,other."
        )
    return (*dict.fromkeys(classes), UNSURE_LABEL)


def assign_label_keys(labels: Sequence[str]) -> dict[str, str]:
    """Give each label a key: its initial if that is free, else a later letter, else a digit."""
    keys = {UNSURE_LABEL: "u"}
    for label in labels:
        if label[0] in _LABEL_KEYS and label[0] not in keys.values():
            keys.setdefault(label, label[0])
    for label in labels:
        free_keys = [key for key in _LABEL_KEYS if key not in keys.values()]
        keys.setdefault(label, next((key for key in label if key in free_keys), free_keys[0]))
    return keys


def _standardise_design_columns(table: pl.DataFrame) -> pl.DataFrame:
    spellings = {make_column_key(name): name for name in table.columns}
    absent = [name for name in DESIGN_COLUMNS if name not in table and name in spellings]
    table = table.rename({spellings[name]: name for name in absent})
    strata = pl.selectors.by_name(STRATUM, require_all=False)
    return table.with_columns(strata.cast(pl.String).str.to_lowercase())
