"""An extractor: samples in, one vector out."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryctl import RATE, Extractor, Floats, Stream, setting

WINDOW = 512


@dataclass(frozen=True)
class Octaves(Extractor):
    """The mean and deviation of the level in each octave below 8 kHz, in decibels."""

    # Each field is a setting: --set octaves.bands=4
    bands: int = setting(7, "How many octaves.", low=1, high=8)

    def streams(self) -> list[Stream]:
        edges_hz = self._get_first_bins() * RATE // WINDOW
        columns = (f"{statistic}_from_{hz}Hz" for statistic in ("mean", "std") for hz in edges_hz)
        return [Stream("octaves", tuple(columns))]

    def extract(self, samples: Floats) -> dict[str, Floats]:
        # A clip may be silent, or a single sample long.
        padded = np.pad(samples, (0, max(WINDOW - len(samples), 0)))
        frames = sliding_window_view(padded, WINDOW)[:: WINDOW // 2]
        power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW))) ** 2
        levels = 10 * np.log10(np.add.reduceat(power, self._get_first_bins(), axis=1) + 1e-10)
        return {"octaves": np.hstack([levels.mean(axis=0), levels.std(axis=0)], dtype=np.float32)}

    def _get_first_bins(self) -> np.ndarray:
        return WINDOW // 2 >> np.arange(self.bands, 0, -1)
