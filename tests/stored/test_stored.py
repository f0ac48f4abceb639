"""Files that a release wrote, from synthetic audio. Every later release must read them alike.

Never write them again. A new format gets its own directory and tests.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from tests.synthetic_voice import synthesise_babble

DIRECTORIES = sorted(Path(__file__).parent.glob("format-1"))
MODELS = [model for directory in DIRECTORIES for model in sorted(directory.glob("*.cry"))]
CLIPS = np.split(synthesise_babble(2.4), 6)
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda m: f"{m.parent.name}/{m.stem}")


def read_expected(model):
    return np.array(json.loads(model.with_name("answers.json").read_text())[model.stem])


def test_format_1_is_complete():
    names = json.loads((DIRECTORIES[0] / "answers.json").read_text())
    assert len(names) == 6
    assert all((DIRECTORIES[0] / f"{name}.cry").exists() for name in names)


@each_model
def test_a_stored_model_gives_the_same_predictions_for_the_stored_table(model):
    actual = cryctl.predict(model.with_name("features.parquet"), model=model)
    assert actual["p_early"].to_numpy() == pytest.approx(read_expected(model), abs=1e-4)


@each_model
def test_a_stored_model_gives_the_same_predictions_for_audio(model):
    actual = cryctl.predict(CLIPS, model=model)
    assert actual["p_early"].to_numpy() == pytest.approx(read_expected(model), abs=0.02)


@pytest.mark.parametrize("directory", DIRECTORIES, ids=lambda directory: directory.name)
def test_a_stored_table_opens_whole(directory):
    wide = cryctl.export(directory / "features.parquet")
    assert wide["speaker"].to_list() == ["01", "02", "03"] * 2
    assert wide["label"].to_list() == ["early"] * 3 + ["late"] * 3
    stored = pl.read_parquet(directory / "features.parquet")["compare"].to_numpy()
    assert np.array_equal(wide["audspec_lengthL1norm_sma_range"].to_numpy(), stored[:, 0])
