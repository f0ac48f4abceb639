"""The fitted model: box filters, their tuning curves and the logistic layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cryctl import _native
from cryctl.classifiers.logistic import Logistic
from cryctl.classifiers.stbf.filters import (
    BoxFilter,
    FilterCodes,
    collect_maps,
    count_columns,
    ignore_progress,
)
from cryctl.classifiers.validation import check_array
from cryctl.plugin.contracts import Doubles, Features, Floats, Indices, Model, Region, State, Stream

_MAX_DESCRIBED_FILTERS = 12
_MAX_REGIONS = 200
_BATCH_SIZE = 512
"""Clips or filters per batch, which bounds the size of temporary arrays."""


@dataclass(frozen=True)
class StbfModel(Model):
    """A detector's score is the sum of its tuning curves, each read at its filter's response."""

    filters: FilterCodes
    edges: Floats
    """``(filters, bins - 1)``, ascending. A response's bin is the number of edges it exceeds."""
    curves: Floats
    """``(filters, bins, detectors)``."""
    logistic: Logistic
    pool_indices: Indices | None = None
    """Each filter's column in the prepared responses, if all filters are from the pool."""

    def probabilities(self, features: Features) -> Doubles:
        scores = np.empty((len(features), self.curves.shape[2]))
        for start in range(0, len(features), _BATCH_SIZE):
            rows = np.arange(start, min(start + _BATCH_SIZE, len(features)))
            bins = self._compute_bins(features.take(rows))
            scores[rows] = _native.sum_tuning_curves(bins, self.curves)
        return self.logistic.probabilities(scores)

    def _compute_bins(self, features: Features) -> NDArray[np.uint8]:
        """Return the ``(clips, filters)`` bins."""
        if features.prepared is None or self.pool_indices is None:
            maps = collect_maps(features)
            return _native.compute_box_bins(maps, self.filters, self.edges, 1, ignore_progress)
        edges = np.ascontiguousarray(self.edges.T)
        exceeded = (responses.take(self.pool_indices) > edges for responses in features.prepared)
        return np.stack([flags.view(np.uint8).sum(axis=0, dtype=np.uint8) for flags in exceeded])

    def state(self) -> State:
        arrays = {"filters": self.filters, "edges": self.edges, "curves": self.curves}
        return {**arrays, **self.logistic.state()}

    @classmethod
    def restore(cls, state: State, streams: Sequence[Stream], class_count: int) -> StbfModel:
        """Validate and read an untrusted ``state``."""
        if vectors := [stream.name for stream in streams if not stream.hop]:
            raise ValueError(f"'{vectors[0]}' is a vector stream; expected frame streams")
        filters = check_array(state, "filters", np.uint32, (None, len(BoxFilter._fields)))
        edges = check_array(state, "edges", np.float32, (len(filters), _native.BOX_BIN_COUNT - 1))
        curves = check_array(
            state, "curves", np.float32, (len(filters), _native.BOX_BIN_COUNT, None), limit=1e20
        )
        _native.check_box_filters(filters, count_columns(streams))
        logistic = Logistic.restore(state, curves.shape[2], class_count)
        return cls(filters, np.sort(edges), curves, logistic)

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        importances = self._compute_importances()
        by_map = np.bincount(self.filters[:, 0], importances, len(streams))
        used_maps = [i for i in np.argsort(-by_map, kind="stable").tolist() if by_map[i] > 0]
        lines = [
            f"Box filters: {len(self.filters)}. Detectors: {self.curves.shape[2]}.",
            "Weight by map: " + ", ".join(f"{streams[i].name} {by_map[i]:.0%}" for i in used_maps),
            "Strongest filters:",
        ]
        for index in np.argsort(-importances, kind="stable")[:_MAX_DESCRIBED_FILTERS]:
            box = BoxFilter(*self.filters[index].tolist())
            logits = self.curves[index] @ self.logistic.coefficients[:-1]
            low, high = (half.sum(axis=0) for half in np.split(logits, 2))
            lines.append(
                f"  {box.describe(streams[box.map])}; high for {classes[(high - low).argmax()]},"
                f" low for {classes[(high - low).argmin()]}"
            )
        return lines

    def regions(self, streams: Sequence[Stream]) -> Sequence[Region]:
        importances = self._compute_importances()
        regions = []
        for index in np.argsort(-importances, kind="stable")[:_MAX_REGIONS]:
            box = BoxFilter(*self.filters[index].tolist())
            stream, weight = streams[box.map], float(importances[index])
            columns = box.first_column, box.last_column
            regions.append(Region(stream.name, *columns, box.get_duration(stream), weight))
        return regions

    def _compute_importances(self) -> Doubles:
        """Return each filter's normalised standard deviation of the logits over its bins."""
        coefficients = self.logistic.coefficients[:-1].astype(np.float32)
        batches = np.split(self.curves, range(_BATCH_SIZE, len(self.curves), _BATCH_SIZE))
        variances = [(curves @ coefficients).var(axis=1, dtype=np.float64) for curves in batches]
        deviations = np.sqrt(np.concatenate(variances).sum(axis=1))
        return np.asarray(deviations / (deviations.sum() or 1))
