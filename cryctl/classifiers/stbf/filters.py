"""Box filters encoded as rows of integers: their fields, descriptions and native input layout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cryctl import _native
from cryctl.plugin.contracts import RATE, Features, Floats, Stream

type FilterCodes = NDArray[np.uint32]
"""One row per filter, with the fields of ``BoxFilter``."""

KERNEL_ROW_COUNTS = np.array([len(kernel) for kernel in _native.BOX_KERNELS])
"""The number of cells of each kernel along the map's columns."""
KERNEL_STEP_COUNTS = np.array([len(kernel[0]) for kernel in _native.BOX_KERNELS])
"""The number of cells of each kernel along time."""

_KERNEL_NAMES = (
    "step across {axis}",
    "step in time",
    "ridge across {axis}",
    "pulse in time",
    "chequer",
    "centre-surround",
    "plain box",
)
_STATISTIC_NAMES = {0: "minimum", 50: "median", 100: "maximum", _native.BOX_MEAN: "mean"}


class BoxFilter(NamedTuple):
    """One filter; ``rust/core/src/stbf/filter.rs`` defines the fields."""

    map: int
    first_column: int
    kernel: int
    cell_columns: int
    cell_frames: int
    phase: int
    interval: int
    energy: int
    gate: int
    start: int
    end: int
    squared: int
    statistic: int

    @property
    def last_column(self) -> int:
        """The highest column that the kernel covers."""
        return self.first_column + int(KERNEL_ROW_COUNTS[self.kernel]) * self.cell_columns - 1

    def get_duration(self, stream: Stream) -> float:
        """Return the length of the kernel on ``stream``, in seconds."""
        return int(KERNEL_STEP_COUNTS[self.kernel]) * self.cell_frames * (stream.hop or 0) / RATE

    def describe(self, stream: Stream) -> str:
        """Return the map, band, duration and statistic as text."""
        columns = dict.fromkeys((self.first_column, self.last_column))
        if stream.bands_hz:
            band = "–".join(f"{stream.bands_hz[column]:.0f}" for column in columns) + " Hz"
        else:
            band = " to ".join(stream.columns[column] for column in columns)
        kernel = _KERNEL_NAMES[self.kernel].format(axis="bands" if stream.bands_hz else "columns")
        phrases = [
            f"{stream.name}, {band}, {1000 * self.get_duration(stream):.0f} ms:",
            _STATISTIC_NAMES.get(self.statistic, f"percentile {self.statistic}"),
            "of the squared deviation" * self.squared,
            "of the energy" * self.energy,
            f"of a {kernel} every {1000 * self.interval * (stream.hop or 0) / RATE:.0f} ms",
            ("", "in loud frames", "in quiet frames")[self.gate],
            f"from {self.start} to {self.end} % of the sound" * (self.end - self.start < 100),
        ]
        return " ".join(filter(None, phrases))


def count_columns(streams: Sequence[Stream]) -> list[int]:
    """Return the number of columns of each stream."""
    return [len(stream.columns) for stream in streams]


def collect_maps(features: Features) -> tuple[list[list[Floats]], list[int]]:
    """Return contiguous arrays indexed by stream and clip, and each stream's column count."""
    maps = [
        [np.ascontiguousarray(clip, np.float32) for clip in features.frames[stream.name]]
        for stream in features.streams
    ]
    return maps, count_columns(features.streams)


def ignore_progress(fraction: float) -> None:
    """The progress callback for short native calls."""
