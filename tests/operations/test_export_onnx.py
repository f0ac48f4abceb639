import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import polars as pl
import pytest

import cryctl
from cryctl.calibration import Calibration
from cryctl.onnx_session import Session
from cryctl.plugin.contracts import RATE
from tests.classifiers.test_cnn import STORED_DIRECTORY
from tests.synthetic_cries import synthesise_noise, synthesise_tone

QUICK_SETTINGS = {"combined.ensemble": 1, "combined.epochs": 8}


@pytest.fixture(scope="module")
def model_file(small_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("network") / "model.cry"
    table, options = small_corpus / "features.parquet", {"select": 300, "calibrate": True}
    cryctl.train(
        table, plugin="combined:cry+compare", settings=QUICK_SETTINGS, output=path, **options
    )
    return path


def test_clip_graph_matches_predict(model_file, study, run_cryctl):
    assert run_cryctl("export", model_file, "-o", "network.onnx").status == 0
    exported = onnx.load("network.onnx")
    onnx.checker.check_model(exported, full_check=True)
    metadata = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    vectors = [stream["name"] for stream in metadata["streams"] if not stream["hop"]]
    assert vectors == ["cry", "compare"]

    session, actual = Session(exported.SerializeToString()), []
    for clip in pl.read_parquet("features.parquet").iter_rows(named=True):
        inputs = {
            "vectors": np.hstack([clip[name] for name in vectors], dtype=np.float32)[None],
            "frames": np.array(clip["compare_frames"], np.float32),
        }
        actual.append(session.run(inputs)["probabilities"][0])
    predicted = cryctl.predict("features.parquet", model=model_file)
    expected = predicted.select(f"p_{name}" for name in metadata["classes"]).to_numpy()
    assert np.array(actual) == pytest.approx(expected, abs=1e-4)


def run_detector_graph(path, samples):
    return Session(path.read_bytes(), trusted=True).run({"samples": samples})["probabilities"]


def read_metadata(path):
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}


@pytest.mark.parametrize("model", ["cry", STORED_DIRECTORY / "cnn-0.1.0.cry"], ids=["cry", "0.1.0"])
def test_detector_graph_matches_detect(model, tmp_path, run_cryctl):
    path = tmp_path / "detector.onnx"
    assert run_cryctl("export", model, "-o", path).status == 0
    assert path.stat().st_size < 4_000_000
    onnx.checker.check_model(path, full_check=True)
    metadata = read_metadata(path)
    assert metadata["hop_s"] == 0.08

    recording = synthesise_noise(14, 0.002)
    recording[: 2 * RATE] += synthesise_tone([350, 520, 480, 380], 2)
    recording[-RATE:] += synthesise_tone([450, 600, 400])
    for sample_count in 1, 1280, 1281, 20_000, len(recording):
        samples = recording[:sample_count]
        detection = cryctl.detect(
            samples, rate=RATE, model=model, classes=metadata["classes"][:1], scores=True
        )
        expected = detection.scores[f"p_{metadata['classes'][0]}"].to_numpy()
        assert run_detector_graph(path, samples)[:, 0] == pytest.approx(expected, abs=5e-4)


def test_metadata_states_enough_context(tmp_path):
    cryctl.export_onnx(STORED_DIRECTORY / "cnn-0.1.0.cry", path := tmp_path / "detector.onnx")
    metadata, samples = read_metadata(path), synthesise_noise(12, 0.1)
    hop, before, after = (
        round(metadata[key] * RATE) for key in ("hop_s", "context_before_s", "context_after_s")
    )
    excerpt = samples[100 * hop - before : 101 * hop + after]
    expected = run_detector_graph(path, samples)[100]
    assert run_detector_graph(path, excerpt)[before // hop] == pytest.approx(expected, abs=1e-6)


def test_calibrated_detector_is_calibrated_per_step(tmp_path, caplog):
    model = cryctl.load(STORED_DIRECTORY / "cnn-0.1.0.cry")
    calibration = Calibration(power=np.full(2, 2.0), shift=np.zeros(2))
    calibrated = replace(model, fitted=replace(model.fitted, calibration=calibration))
    cryctl.export_onnx(model, tmp_path / "plain.onnx")
    cryctl.export_onnx(calibrated, tmp_path / "calibrated.onnx")
    samples = synthesise_tone([300, 600])
    squares = run_detector_graph(tmp_path / "plain.onnx", samples) ** 2
    actual = run_detector_graph(tmp_path / "calibrated.onnx", samples)
    assert actual == pytest.approx(squares / squares.sum(axis=1, keepdims=True), abs=1e-5)
    assert "their scores differ" in caplog.text


def test_other_classifiers_are_refused(study, run_cryctl):
    cryctl.train(plugin="svm", output="svm.cry")
    result = run_cryctl("export", "svm.cry", "-o", "network.onnx")
    assert result.status == 1
    assert "svm.cry holds svm" in result.err
    assert not (study / "network.onnx").exists()


def test_personal_normalisation_is_refused(study):
    settings = {"mlp.ensemble": 1, "mlp.epochs": 1}
    model = cryctl.train(plugin="mlp:cry", normalise="personal", settings=settings)
    with pytest.raises(cryctl.DataError, match="--normalise global"):
        cryctl.export_onnx(model, "network.onnx")


def test_a_plain_install_predicts_and_names_the_extra_for_training(model_file, study):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['jax', 'optax', 'onnx', 'sklearn']));"
        "from cryctl.cli import main; main()"
    )

    def run_plain_install(*arguments):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    assert run_plain_install("predict", "00.wav", "--model", model_file).stdout.startswith("path,")
    refused = run_plain_install("train", "--plugin", "mlp")
    assert refused.returncode == 1
    assert 'pip install ".[neural]"' in refused.stderr
