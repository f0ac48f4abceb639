"""Models of format 2, trained on synthetic audio. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import cryctl
from tests.synthetic_voice import synthesise_babble

DIRECTORY = Path(__file__).with_name("format-2")
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
SAMPLES = synthesise_babble(2.4)


@pytest.mark.parametrize("name", ["adapted", "averaged"])
def test_a_stored_model_gives_the_same_predictions(name):
    model = cryctl.load(DIRECTORY / f"{name}.cry")
    actual = cryctl.predict(np.split(SAMPLES, 6), model=model)["p_early"]
    assert model.format_version == 2
    assert actual.to_list() == pytest.approx(EXPECTED["predictions"][name], abs=0.02)


def test_a_stored_adapted_model_gives_the_same_scores():
    early, late = (np.tile(half, 3) for half in np.split(SAMPLES, 2))
    samples, expected = np.r_[np.pad(early, cryctl.RATE), late], EXPECTED["adapted_scores"]
    model = DIRECTORY / "adapted.cry"
    scores = cryctl.detect(samples, model=model, classes=list(expected), scores=True).scores
    for label, values in expected.items():
        assert scores[f"p_{label}"].to_list() == pytest.approx(values, abs=0.02)
