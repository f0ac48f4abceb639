import numpy as np
import pytest
from cryctl_template.kappa import Kappa
from cryctl_template.octaves import Octaves

from cryctl import RATE, Predictions
from cryctl.testing import check_package


def test_contracts():
    check_package("cryctl-template")


def test_a_tone_is_loudest_in_its_own_octave():
    tone = np.sin(2 * np.pi * 700 * np.arange(RATE) / RATE).astype(np.float32)
    means = Octaves().extract(tone)["octaves"][:7]
    assert Octaves().streams()[0].columns[means.argmax()] == "mean_from_500Hz"


def test_kappa_of_a_worked_example():
    # 70 % agreement where 50 % is expected.
    predicted = np.array([0, 1, 0, 1])
    predictions = Predictions(np.array([0, 0, 1, 1]), predicted, np.eye(2)[predicted])
    assert Kappa().score(predictions, np.array([20.0, 5, 10, 15])) == pytest.approx(0.4)
