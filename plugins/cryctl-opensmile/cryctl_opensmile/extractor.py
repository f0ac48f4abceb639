"""The functionals of one of openSMILE's standard feature sets."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import opensmile  # type: ignore[import-untyped]

from cryctl import RATE, Extractor, Floats, Stream, setting

# Only names: a configuration file named by an untrusted model could read or write any file.
type FeatureSet = Literal[
    "eGeMAPSv02", "GeMAPSv01b", "ComParE_2016", "emobase", "IS09", "IS10", "IS11", "IS12", "IS13"
]
# For shorter clips, some feature sets return only NaN.
MIN_SAMPLE_COUNT = RATE * 70 // 1000
# openSMILE takes 16-bit samples, and wraps around beyond them.
MAX_SAMPLE_VALUE = 32767 / 32768


@dataclass(frozen=True)
class OpenSmile(Extractor):
    """One vector per clip, under openSMILE's own column names."""

    feature_set: FeatureSet = setting(
        "eGeMAPSv02", "The name of a standard feature set of openSMILE."
    )

    def streams(self) -> list[Stream]:
        return [Stream("opensmile", tuple(_create_smile(self.feature_set).feature_names))]

    def extract(self, samples: Floats) -> dict[str, Floats]:
        padded = np.pad(
            np.clip(samples, -1, MAX_SAMPLE_VALUE), (0, max(MIN_SAMPLE_COUNT - len(samples), 0))
        )
        values = _create_smile(self.feature_set)(padded, RATE).ravel()
        return {"opensmile": np.nan_to_num(values, posinf=0, neginf=0)}


@cache
def _create_smile(feature_set: str) -> opensmile.Smile:
    return opensmile.Smile(opensmile.FeatureSet[feature_set], opensmile.FeatureLevel.Functionals)
