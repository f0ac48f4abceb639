"""The preprocessing before the first layer, fitted on training clips without their labels.

``conversion`` writes the same steps into the ONNX graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cryctl.plugin.contracts import Floats

VARIANCE_FLOOR = 1e-4
"""Added to a pooled variance, so that its square root does not amplify rounding noise."""

_QUARTILE_SAMPLE_ROWS = 8000
_KNEE_IQR = 0.4  # asinh turns from linear to logarithmic this many IQRs from the median
_MIN_DEVIATION = 0.05


@dataclass(frozen=True)
class Affine:
    """``(values - centre) * scale``, by column."""

    centre: Floats
    scale: Floats

    def __call__(self, values: Floats) -> Floats:
        return (values - self.centre) * self.scale


@dataclass(frozen=True)
class FrontEnd:
    """The optional steps, in the order in which they are applied."""

    last_frames: int | None = None
    knee: Affine | None = None
    """Applied before asinh. Energies and moments have heavy tails that would dominate training."""
    pool: int = 1
    standardisation: Affine | None = None

    def __call__(self, values: Floats) -> Floats:
        """Convert a clip's frames to its steps, or vectors to the network's inputs."""
        return self.standardise_steps(self.pool_frames(self.compress_frames(values)))

    def fit_compression(self, clips: Sequence[Floats]) -> FrontEnd:
        """Return a copy that centres each column on its median and applies asinh."""
        stride = sum(map(len, clips)) // _QUARTILE_SAMPLE_ROWS + 1
        rows = np.vstack([clip[index % stride :: stride] for index, clip in enumerate(clips)])
        columns = np.sort(np.ascontiguousarray(rows.T), axis=1)
        low, median, high = columns[:, np.arange(1, 4) * len(rows) // 4].T.copy()
        # A column that is mostly 0 has no interquartile range, and the sample misses rare values.
        maximum = np.max([clip.max(axis=0) for clip in clips], axis=0)
        minimum = np.min([clip.min(axis=0) for clip in clips], axis=0)
        extent = np.maximum(maximum - median, median - minimum)
        width = _KNEE_IQR * np.maximum(high - low, 0.01 * extent)
        scale = np.divide(1, width, out=np.zeros_like(width), where=width > 1e-20)
        return replace(self, knee=Affine(median, scale))

    def fit_standardisation(self, steps: Floats, deviation: float) -> FrontEnd:
        """Return a copy that gives each column of ``steps`` mean 0 and this ``deviation``."""
        spread = np.maximum(steps.std(axis=0), np.float32(_MIN_DEVIATION))
        affine = Affine(steps.mean(axis=0), np.float32(deviation) / spread)
        return replace(self, standardisation=affine)

    def compress_frames(self, values: Floats) -> Floats:
        if self.last_frames:
            values = values[-self.last_frames :]
            values = np.pad(values, ((self.last_frames - len(values), 0), (0, 0)))
        return _compute_asinh(self.knee(values)) if self.knee else values

    def pool_frames(self, values: Floats) -> Floats:
        if self.pool == 1:
            return values
        mean = _average_blocks(values, self.pool)
        variance = np.maximum(_average_blocks(values * values, self.pool) - mean * mean, 0)
        return np.hstack([mean, np.sqrt(variance + np.float32(VARIANCE_FLOOR))])

    def standardise_steps(self, values: Floats) -> Floats:
        return self.standardisation(values) if self.standardisation else values


def _compute_asinh(values: Floats) -> Floats:
    """Three times faster than ``np.arcsinh``, which has no AVX2 kernel."""
    magnitudes = np.abs(values)
    result: Floats = np.log(magnitudes + np.sqrt(magnitudes * magnitudes + 1))
    return np.copysign(result, values, out=result)


def _average_blocks(values: Floats, size: int) -> Floats:
    """Average each block of ``size`` rows. The last block may be shorter."""
    complete = len(values) // size * size
    means: Floats = (
        np.einsum("bsc->bc", values[:complete].reshape(-1, size, values.shape[1])) / size
    )
    return means if complete == len(values) else np.vstack([means, values[complete:].mean(axis=0)])
