import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError
from cryctl.audio.samples import read_audio, write_wav
from tests.experiment_data import get_probabilities


@pytest.mark.parametrize("plugin", ["svm", "svm:compare+cry", "stbf"])
def test_a_clip_gets_one_prediction_however_it_is_given(study, plugin):
    cryctl.train(plugin=plugin, output="model.cry")
    expected = get_probabilities(cryctl.predict("features.parquet"))
    assert get_probabilities(cryctl.predict("manifest.csv")) == pytest.approx(expected, abs=1e-9)
    for single_clip in (
        "07.wav",
        read_audio(study / "07.wav"),
        pl.read_parquet("features.parquet")[7],
    ):
        assert get_probabilities(cryctl.predict(single_clip)) == pytest.approx(
            expected[7:8], abs=1e-9
        )


@pytest.mark.parametrize("data", ["manifest.csv", "features.parquet"])
def test_batches_on_several_threads_keep_their_clips(study, monkeypatch, data):
    model = cryctl.train(plugin="stbf")
    expected = get_probabilities(cryctl.predict(data, model=model, jobs=1))
    monkeypatch.setattr("cryctl.features.loading.BATCH_BYTES", 1)
    assert get_probabilities(cryctl.predict(data, model=model, jobs=3)) == pytest.approx(
        expected, abs=1e-9
    )


def test_silence_and_a_single_sample_get_finite_probabilities(study):
    model = cryctl.train()
    table = cryctl.predict([np.zeros(16000, np.float32), np.ones(1, np.float32)], model=model)
    assert get_probabilities(table).sum(axis=1) == pytest.approx([1, 1])


def test_a_personal_model_needs_enough_clips_of_each_speaker(study):
    model, manifest = cryctl.train(normalise="personal"), pl.read_csv("manifest.csv")
    unlabelled = cryctl.predict(manifest[:9].drop("label"), model=model)
    assert get_probabilities(unlabelled) == pytest.approx(
        get_probabilities(cryctl.predict(model=model))[:9]
    )
    with pytest.raises(DataError, match="'infant02' has 2"):
        cryctl.predict(manifest[:11], model=model)
    with pytest.raises(DataError, match="a clip has no speaker"):
        cryctl.predict("00.wav", model=model)


def test_predicting_again_replaces_the_earlier_predictions(study):
    first = cryctl.predict(pl.read_csv("manifest.csv").with_columns(p_id=7), model=cryctl.train())
    two_classes = pl.read_parquet("features.parquet").filter(pl.col("label") != "fussing")
    second = cryctl.predict(first, model=cryctl.train(two_classes))
    assert second.columns == [
        "path",
        "label",
        "speaker",
        "p_id",
        "predicted",
        "p_crying",
        "p_neutral",
    ]


def test_several_inputs_lose_no_clip_and_may_skip_a_missing_one(study):
    model = cryctl.train("features.parquet", plugin="svm:cry")
    assert cryctl.predict(["00.wav", read_audio("01.wav")], model=model).height == 2
    assert cryctl.predict(["00.wav", "missing.wav"], model=model, skip_bad=True).height == 1


def test_integers_turned_into_floats_are_scaled(study):
    model, samples = cryctl.train("features.parquet", plugin="svm:cry"), read_audio("00.wav")
    assert cryctl.predict(samples * 32768, model=model).equals(cryctl.predict(samples, model=model))


def test_a_windowed_model_cuts_long_clips_into_its_window(study):
    model = cryctl.train("manifest.csv", plugin="svm:cry", window=0.5)
    samples = np.concatenate([read_audio(study / f"{index:02}.wav") for index in range(9)])
    write_wav(study / "long.wav", samples)
    expected = cryctl.predict("long.wav", model=model, window=0.5)
    assert expected.height > 9
    assert cryctl.predict("long.wav", model=model).equals(expected)
    from_array = cryctl.predict(samples, model=model)
    assert from_array.drop("clip").equals(expected.drop("path"))

    events = pl.DataFrame(
        {"path": "long.wav", "start": [0.0, 0.6], "end": [0.6, 1.6], "id": [7, 8]}
    )
    assert cryctl.predict(events, model=model).select("start", "end", "id").rows() == [
        (0, 0.6, 7),
        (0.6, 1.1, 8),
        (1.1, 1.6, 8),
    ]


def test_a_clip_model_warns_about_a_much_longer_recording(study, caplog):
    model = cryctl.train(plugin="svm:cry")
    assert cryctl.predict(np.tile(read_audio(study / "00.wav"), 60), model=model).height == 1
    assert "--window" in caplog.text
