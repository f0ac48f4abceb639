"""The ComParE 2016 feature set, under openSMILE's column names and in its order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cryctl import _native
from cryctl.plugin.contracts import Extractor, Floats, Stream, setting


@cache
def _create_streams() -> tuple[Stream, Stream]:
    functionals, contours = _native.list_compare_names()
    return (
        Stream("compare", tuple(functionals)),
        Stream("compare_frames", tuple(contours), hop=_native.COMPARE_HOP),
    )


@dataclass(frozen=True)
class Compare(Extractor):
    """ComParE 2016: 6373 functionals per clip, and 65 descriptors with deltas every 10 ms."""

    pitch_ceiling_hz: int = setting(
        620, "The highest pitch that is tracked; 620 is the standard set.", low=620, high=2000
    )

    def streams(self) -> Sequence[Stream]:
        return _create_streams()

    def extract(self, samples: Floats) -> Mapping[str, Floats]:
        samples = np.require(samples, np.float32, ["C", "A"])
        functionals, frames = _native.compute_compare_features(samples, self.pitch_ceiling_hz)
        return {"compare": functionals, "compare_frames": frames}
