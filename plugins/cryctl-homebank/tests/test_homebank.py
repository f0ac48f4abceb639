import json
import subprocess
import sys

import numpy as np
from cryctl_homebank import MODEL_PATH

import cryctl
from cryctl.corpus.synthetic_cry import InfantParameters, synthesise_cry


def synthesise_bout():
    rng = np.random.default_rng(0)
    infant = InfantParameters.draw(rng)
    samples = np.concatenate([synthesise_cry(infant, rng) for _ in range(5)])
    return 0.3 * samples / np.abs(samples).max()


def test_model_is_registered_by_name():
    assert cryctl.load("homebank").classes == cryctl.load(MODEL_PATH).classes
    assert cryctl.load("homebank").classes == ("cry", "babble", "other")


def test_inspect_states_the_licence():
    command = [sys.executable, "-m", "cryctl", "inspect", "homebank", "--json"]
    description = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert description["licence"] == "CC BY-NC-SA 3.0"


def test_babble_is_reported_only_on_request():
    samples = synthesise_bout()
    default = cryctl.detect(samples, rate=16_000, model="homebank", scores=True)
    assert set(default.events["label"]) == {"cry"}
    assert "p_babble" not in default.scores.columns
    requested = cryctl.detect(
        samples, rate=16_000, model="homebank", classes=["babble"], scores=True
    )
    assert "p_babble" in requested.scores.columns
