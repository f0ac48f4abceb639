"""Saves labels into a review file one at a time."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from cryctl.errors import DataError, translate_os_errors
from cryctl.review.columns import ORDER
from cryctl.review.table import read_review, write_review


class SampledWindow(NamedTuple):
    """Where a row of the review lies."""

    path: str
    start: float


class LabelStore:
    """A review file that other programs may also edit between saves. It is thread-safe."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._content = self._read_content()
        self.review = read_review(path)
        rows = self.review.rows.sort(ORDER).select(ORDER, "path", "start").iter_rows()
        self.windows = {order: SampledWindow(*window) for order, *window in rows}
        """By ``sample_order``, in that order."""

    def read_labels(self) -> dict[int, str | None]:
        """Return the file's current labels by ``sample_order``."""
        with self._lock:
            self._reload_if_changed()
            return dict(self.review.rows.select(ORDER, "label").iter_rows())

    def save_label(self, order: int, label: str | None) -> None:
        """Set or clear one label, and return once the file is on disk."""
        with self._lock:
            self._reload_if_changed()
            rows, is_target = self.review.rows, pl.col(ORDER) == order
            if rows.filter(is_target).select("path", "start").rows() != [self.windows[order]]:
                raise DataError(
                    f"{self.path}: the row with {ORDER} {order} has changed since the review was "
                    f"opened. Run 'cryctl review {self.path}' again."
                )
            labels = pl.when(is_target).then(pl.lit(label, pl.String)).otherwise("label")
            rows = rows.with_columns(labels.alias("label"))
            self._content = write_review(rows, self.path, is_update=True)
            self.review = replace(self.review, rows=rows)

    def _read_content(self) -> bytes:
        with translate_os_errors(self.path):
            return self.path.read_bytes()

    def _reload_if_changed(self) -> None:
        if (content := self._read_content()) != self._content:
            self.review = read_review(self.path)
            self._content = content
