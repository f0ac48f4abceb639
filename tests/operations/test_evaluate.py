import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError
from cryctl.audio.samples import read_audio, write_wav

HELD_OUT = pl.col("speaker") == "infant02"
NETWORKS = ("mlp", "bilstm", "combined")


@pytest.fixture
def table(study):
    return pl.read_parquet("features.parquet")


def get_held_out_probabilities(evaluation):
    return evaluation.predictions.filter(HELD_OUT).select("^p_.*$")


@pytest.mark.parametrize(
    "options",
    [
        {"plugin": "svm"},
        {"plugin": "svm", "select": 20, "calibrate": True},
        {"plugin": "svm", "normalise": "personal"},
        {"plugin": "svm:cry", "augment": 1, "tune": {"svm.cost": [0.01, 1]}},
        {"plugin": "stbf", "settings": {"stbf.pool": 500, "stbf.rounds": 80}},
        *(
            {"plugin": name, "settings": {f"{name}.ensemble": 1, f"{name}.epochs": 2}}
            for name in NETWORKS
        ),
        {"plugin": "fusion", "settings": {"fusion.classifiers": "svm:cry,svm"}},
    ],
    ids=str,
)
def test_relabelling_the_held_out_speaker_changes_none_of_their_predictions(table, options):
    swapped = pl.col("label").replace({"crying": "neutral", "neutral": "fussing"})
    if options["plugin"] in NETWORKS:
        pytest.importorskip("jax")
        table = table.with_columns(fold=HELD_OUT)
    relabelled = table.with_columns(label=pl.when(HELD_OUT).then(swapped).otherwise("label"))
    original, changed = cryctl.evaluate(table, **options), cryctl.evaluate(relabelled, **options)
    assert get_held_out_probabilities(original).equals(get_held_out_probabilities(changed))
    assert not original.predictions["p_crying"].equals(changed.predictions["p_crying"])


def test_a_fold_is_a_model_trained_without_its_speaker(table):
    options = {"plugin": "svm", "select": 100, "calibrate": True}
    model = cryctl.train(table.filter(~HELD_OUT), **options)
    scored = cryctl.evaluate(table.filter(HELD_OUT), model=model)
    assert get_held_out_probabilities(scored).to_numpy() == pytest.approx(
        get_held_out_probabilities(cryctl.evaluate(table, **options)).to_numpy()
    )
    assert scored.results[0].metrics["uar"].low is None


def test_jobs_do_not_change_the_result(table):
    one, three = (cryctl.evaluate(table, plugin="svm", jobs=jobs) for jobs in (1, 3))
    assert one.predictions.equals(three.predictions)
    assert one.json() == three.json()


def test_a_model_is_not_scored_on_its_training_data(study):
    manifest = pl.read_csv("manifest.csv")
    model = cryctl.train(manifest[:20])
    write_wav(Path("copy.wav"), np.asarray(read_audio(Path("00.wav"))))
    renamed = pl.DataFrame({"path": ["copy.wav"], "label": ["neutral"], "speaker": ["new"]})
    with pytest.raises(DataError, match=r"trained on clips of.*copy\.wav"):
        cryctl.evaluate(renamed, model=model, allow_seen_speakers=True)
    with pytest.raises(DataError, match="trained on these recordings"):
        cryctl.evaluate(renamed.with_columns(path=pl.lit("00.wav"), end=0.3), model=model)
    with pytest.raises(DataError, match=r"trained on these speakers.*INFANT03"):
        cryctl.evaluate(
            manifest[20:].with_columns(pl.col("speaker").str.to_uppercase()), model=model
        )
    assert (
        cryctl.evaluate(manifest[20:], model=model, allow_seen_speakers=True).results[0].clips == 16
    )


def test_the_same_audio_under_two_speakers_is_a_leak_but_silence_is_not(study):
    shutil.copy("00.wav", "35.wav")
    with pytest.raises(DataError, match=r"two speakers.*\n.*00\.wav = .*35\.wav"):
        cryctl.evaluate("manifest.csv", plugin="cart")
    for name in ("00.wav", "35.wav"):
        write_wav(Path(name), np.zeros(8000, np.float32))
    assert cryctl.evaluate("manifest.csv", plugin="cart").results[0].clips == 36


def test_a_class_of_one_speaker_is_named_and_has_zero_recall(table, caplog):
    labels = pl.when(HELD_OUT, label="crying").then(pl.lit("shriek")).otherwise("label")
    (result,) = cryctl.evaluate(
        table.with_columns(label=labels), plugin="svm", calibrate=True
    ).results
    assert "Only one speaker or fold has 'shriek'" in caplog.text
    assert result.recall["shriek"] == 0


def test_unlabelled_clips_are_predicted_but_neither_trained_on_nor_scored(table):
    partial = table.with_columns(label=pl.when(pl.int_range(36) % 9 > 0).then("label"))
    partly_labelled = cryctl.evaluate(partial, plugin="svm")
    labelled_only = cryctl.evaluate(partial.drop_nulls("label"), plugin="svm")
    assert partly_labelled.json() == labelled_only.json()
    assert partly_labelled.predictions["predicted"].count() == 36


def test_without_a_plugin_the_recipe_of_the_model_is_used(study):
    options = {"plugin": "svm:cry", "select": 3, "settings": {"svm.cost": 0.5}}
    cryctl.train(output="model.cry", **options)
    assert cryctl.evaluate().predictions.equals(cryctl.evaluate(**options).predictions)


def test_saved_predictions_score_as_they_did(study):
    metrics = ["uarmax", "auc", "f1"]
    first = cryctl.evaluate(plugin=["svm", "cart"], metric=metrics, predictions="saved.csv")
    rescored = cryctl.evaluate("saved.csv", metric=metrics)
    for old, new in zip(first.results, rescored.results, strict=True):
        assert (old.plugin, old.metrics, old.difference) == (
            new.plugin,
            new.metrics,
            new.difference,
        )
    best, second = first.results
    difference = second.metrics["uarmax"].value - best.metrics["uarmax"].value
    assert second.difference.low <= second.difference.value == pytest.approx(difference)
    assert difference <= 0


def test_another_tools_predictions(tmp_path):
    path = tmp_path / "external.csv"
    path.write_text("Label;Predicted;p_id\ncry;Cry;7\ncry;other;8\ncry;Cry;9\nother;other;10\n")
    (result,) = cryctl.evaluate(path).results
    assert result.confusion == [[2, 1], [0, 1]]
    assert result.chance == {"uar": 0.5, "accuracy": 0.5}
    assert result.majority == {"uar": 0.5, "accuracy": 0.75}
    with pytest.raises(DataError, match="needs probabilities"):
        cryctl.evaluate(path, metric="auc")
    path.write_text("label,predicted,p_cry\ncry,cry,0.9\ncry,other,0.4\nother,other,0.3\n")
    assert cryctl.evaluate(path, metric="auc").results[0].metrics["auc"].value == 1


def test_intervals_resample_speakers_not_clips():
    # One speaker is always correct and one never, so more clips do not narrow the interval.
    table = pl.DataFrame(
        {
            "speaker": ["a"] * 200 + ["b"] * 200,
            "label": ["x", "y"] * 200,
            "predicted": ["x", "y"] * 100 + ["y", "x"] * 100,
        }
    )
    assert cryctl.evaluate(table).results[0].metrics["uar"] == cryctl.Score(0.5, 0, 1)


def test_the_negative_control_scores_near_chance(corpora):
    (result,) = cryctl.evaluate(corpora / "donateacry/reasons.csv", plugin="svm").results
    assert result.metrics["uar"].value < 0.3


def test_a_corrected_manifest_is_not_ignored(study):
    manifest = study / "manifest.csv"
    manifest.touch()
    assert cryctl.evaluate(plugin="svm:cry").results[0].clips == 36
    manifest.write_text(manifest.read_text().replace("infant02", "infant01"))
    for data in None, "features.parquet":
        with pytest.raises(DataError, match=r"stale.*manifest\.csv"):
            cryctl.evaluate(data, plugin="svm:cry")
