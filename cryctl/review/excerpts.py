"""The audio and spectrogram that the page shows for a window."""

import threading
from collections import OrderedDict
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryctl.audio.reader import RecordingReader
from cryctl.errors import DataError
from cryctl.plugin.contracts import RATE, Floats
from cryctl.review.grid import WINDOW_SECONDS

CONTEXT_SECONDS = 3
"""An excerpt has this much audio before and after its window, padded with silence."""
MAX_FREQUENCY_HZ = 6000

_FFT_SIZE = 512
SPECTROGRAM_BINS = MAX_FREQUENCY_HZ * _FFT_SIZE // RATE
_HOP_SAMPLES = 128
_DYNAMIC_RANGE_DB = 60
_MIN_PEAK_DB = -42
"""The colour scale's top is at least this level, so that room noise stays dark."""
_PLAYBACK_PEAK = 0.5
_MAX_PLAYBACK_GAIN = 16
_MAX_OPEN_READERS = 12
"""The seek index of a day-long MP3 takes half a second to build, and 50 MB to keep."""
_MAX_CACHED_EXCERPTS = 16


class ExcerptLoader:
    """Reads excerpts by seeking, and keeps recent recordings open. It is thread-safe."""

    def __init__(self, channel: int | None) -> None:
        self._channel = channel
        self._readers: OrderedDict[Path, RecordingReader] = OrderedDict()
        self._lock = threading.Lock()
        # The page requests each excerpt twice, as audio and as a spectrogram.
        self._read_cached = lru_cache(_MAX_CACHED_EXCERPTS)(self._read_excerpt)

    def load_excerpt(self, path: Path, start: float) -> Floats:
        """Return the window at ``start`` seconds, with its context."""
        with self._lock:
            return self._read_cached(path, start)

    def close(self) -> None:
        """Close all recordings."""
        with self._lock:
            while self._readers:
                self._readers.popitem()[1].close()

    def _read_excerpt(self, path: Path, start: float) -> Floats:
        first = max(start - CONTEXT_SECONDS, 0)
        samples = self._get_reader(path).read(first, start + WINDOW_SECONDS + CONTEXT_SECONDS)
        if len(samples) < (start - first + WINDOW_SECONDS / 2) * RATE:
            raise DataError(f"{path}: ends before the window at {start:g} s. Was it replaced?")
        excerpt = np.zeros((WINDOW_SECONDS + 2 * CONTEXT_SECONDS) * RATE, np.float32)
        offset = round((first - start + CONTEXT_SECONDS) * RATE)
        excerpt[offset : offset + len(samples)] = samples[: len(excerpt) - offset]
        return excerpt

    def _get_reader(self, path: Path) -> RecordingReader:
        if path not in self._readers:
            self._readers[path] = RecordingReader(path, channel=self._channel)
            if len(self._readers) > _MAX_OPEN_READERS:
                self._readers.popitem(last=False)[1].close()
        self._readers.move_to_end(path)
        return self._readers[path]


def normalise_playback_level(samples: Floats) -> Floats:
    """Scale an excerpt to a common peak, so that a distant cry is audible and a near one safe."""
    peak = max(float(np.abs(samples).max()), _PLAYBACK_PEAK / _MAX_PLAYBACK_GAIN)
    return samples * np.float32(_PLAYBACK_PEAK / peak)


def compute_spectrogram(samples: Floats) -> bytes:
    """Return levels from 0 to 255 as ``SPECTROGRAM_BINS`` rows, from the highest frequency down."""
    # Pre-emphasis keeps low-frequency room noise from dominating the colour scale.
    emphasised = np.pad(samples[1:] - 0.9 * samples[:-1], _FFT_SIZE // 2)
    frames = sliding_window_view(emphasised, _FFT_SIZE)[::_HOP_SAMPLES] * np.hanning(_FFT_SIZE)
    magnitudes = np.abs(np.fft.rfft(frames))[:, :SPECTROGRAM_BINS] / (_FFT_SIZE / 4)
    decibels = 20 * np.log10(magnitudes + 1e-9)
    levels = 1 + (decibels - max(decibels.max(), _MIN_PEAK_DB)) / _DYNAMIC_RANGE_DB
    return bytes((255 * levels.clip(0, 1)).astype(np.uint8).T[::-1].tobytes())
