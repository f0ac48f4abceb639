"""The feature maps that box filters read (Ruvolo et al. 2010, section 2.1), with a 16 ms hop."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from cryctl import _native
from cryctl.plugin.contracts import RATE, Extractor, Floats, Stream


def _create_stream(name: str, window_ms: int, columns: Iterable[object]) -> Stream:
    # The context is half a window; the flux also depends on the previous frame.
    context = window_ms * RATE // 2000 + _native.AUDITORY_HOP * (name == "voice")
    names = tuple(f"{name}_{column}" for column in columns)
    return Stream(name, names, hop=_native.AUDITORY_HOP, context=context)


def _create_band_stream(name: str, window_ms: int, bands_hz: Sequence[float]) -> Stream:
    stream = _create_stream(name, window_ms, (f"{hertz:.0f}hz" for hertz in bands_hz))
    return replace(stream, bands_hz=tuple(bands_hz))


_BARK_HZ = [(low + high) / 2 for low, high in pairwise(_native.BARK_EDGES_HZ)]
_STREAMS = (
    *(_create_band_stream(f"sones_{ms}", ms, _BARK_HZ) for ms in (32, 64, 128)),
    _create_stream("mfcc", 32, range(_native.AUDITORY_COLUMN_COUNTS[3])),
    _create_stream("lpcc", 32, range(1, _native.AUDITORY_COLUMN_COUNTS[4] + 1)),
    _create_band_stream("spectrum", 64, _native.SPECTRUM_HZ),
    _create_band_stream("pitch", 64, _native.PITCH_HZ),
    _create_stream("voice", 64, _native.VOICE_MEASURES),
)


@dataclass(frozen=True, kw_only=True)
class Auditory(Extractor):
    """The paper's sones and cepstra, and three maps that resolve harmonics and pitch."""

    def streams(self) -> Sequence[Stream]:
        return _STREAMS

    def extract(self, samples: Floats) -> Mapping[str, Floats]:
        maps = _native.compute_auditory_maps(np.ascontiguousarray(samples, np.float32))
        return {stream.name: values for stream, values in zip(_STREAMS, maps, strict=True)}
