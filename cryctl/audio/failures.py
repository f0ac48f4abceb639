"""Collects the unreadable inputs of a run, to report them together and to honour ``--skip-bad``."""

import logging
from dataclasses import dataclass, field

from cryctl.errors import DataError

_log = logging.getLogger(__name__)


@dataclass
class FailureReport:
    """The read failures among ``total_count`` inputs. ``unit`` is their plural noun."""

    unit: str
    total_count: int
    skip_bad: bool
    _failures: list[tuple[int, int, str]] = field(default_factory=list, init=False)

    def add_failure(self, cause: DataError | str, *, count: int = 1, index: int = 0) -> None:
        """Record a ``cause`` that names its file and affects ``count`` inputs.

        Causes are listed by ``index``, then in the order added.
        """
        self._failures.append((index, count, str(cause)))

    def raise_unless_skipping(self) -> None:
        """Raise ``DataError`` for the failures so far, unless the run can continue without them."""
        failed_count = self._count_failed()
        if not failed_count or (self.skip_bad and failed_count < self.total_count):
            return
        if self.total_count == 1:
            raise DataError(self._failures[0][2])
        advice = "" if failed_count >= self.total_count else " Fix them, or pass --skip-bad."
        raise DataError(f"Cannot read {self._format_count()}.{advice}{self._format_causes()}")

    def report_failures(self) -> None:
        """Call once at the end: raise as ``raise_unless_skipping`` does, or log what is skipped."""
        self.raise_unless_skipping()
        if self._failures:
            _log.warning("Skipped %s:%s", self._format_count(), self._format_causes())

    def _count_failed(self) -> int:
        return sum(count for _, count, _ in self._failures)

    def _format_count(self) -> str:
        return f"{self._count_failed()} of {self.total_count} {self.unit}"

    def _format_causes(self) -> str:
        failures = sorted(self._failures, key=lambda failure: failure[0])
        return "".join(f"\n  {cause}" for _, _, cause in failures)
