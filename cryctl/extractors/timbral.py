"""The frames that Ruvolo's "Simple Summary" averages (Ruvolo et al. 2010, section 3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cryctl import _native
from cryctl.plugin.contracts import Extractor, Floats, Stream

_COLUMNS = (
    *(f"timbral_mfcc_{order}" for order in range(_native.TIMBRAL_MFCC_COUNT)),
    *(f"timbral_lpcc_{order + 1}" for order in range(_native.TIMBRAL_LPCC_COUNT)),
    "zero_crossings_per_s",
    "centroid_hz",
    "roll_off_hz",
)


@dataclass(frozen=True)
class Timbral(Extractor):
    """MFCC, LPCC, zero crossings, spectral centroid and 85 % roll-off over 32 ms, every 16 ms."""

    def streams(self) -> Sequence[Stream]:
        context = _native.TIMBRAL_WINDOW // 2
        return [Stream("timbral", _COLUMNS, hop=_native.AUDITORY_HOP, context=context)]

    def extract(self, samples: Floats) -> Mapping[str, Floats]:
        return {
            "timbral": _native.compute_timbral_frames(np.ascontiguousarray(samples, np.float32))
        }
