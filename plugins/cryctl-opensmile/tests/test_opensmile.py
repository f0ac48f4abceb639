from typing import get_args

import numpy as np
import opensmile
import pytest
from cryctl_opensmile.extractor import FeatureSet, OpenSmile

from cryctl import RATE
from cryctl.testing import check_package

TONE = np.sin(2 * np.pi * 440 * np.arange(RATE // 2) / RATE).astype(np.float32)


def test_contract():
    check_package("cryctl-opensmile")


def test_default_is_egemaps_with_its_column_names():
    expected = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02).process_signal(TONE / 2, RATE)
    (stream,) = OpenSmile().streams()
    actual = dict(zip(stream.columns, OpenSmile().extract(TONE / 2)["opensmile"], strict=True))
    assert len(actual) == 88
    assert actual == expected.iloc[0].to_dict()


def test_full_scale_does_not_wrap_around():
    square = np.where(TONE > 0, 1, -1).astype(np.float32)
    extractor = OpenSmile("IS09")
    np.testing.assert_array_equal(
        extractor.extract(square)["opensmile"],
        extractor.extract(np.minimum(square, 32767 / 32768))["opensmile"],
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("feature_set", get_args(FeatureSet.__value__))
def test_every_feature_set_accepts_a_very_short_clip(feature_set):
    extractor = OpenSmile(feature_set)
    values = extractor.extract(TONE[:200] / 2)["opensmile"]
    assert len(values) == len(extractor.streams()[0].columns)
    assert values.any()
