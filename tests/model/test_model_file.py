import hashlib
import io
import json
import pickle
import tracemalloc
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cryctl
from cryctl import CryctlError, DataError, PluginError
from cryctl.detection.scanning import create_scanner
from cryctl.model import archive
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.model.trained_windows import find_trained_windows

FUSION = {"fusion.classifiers": "svm:cry,cart"}


@pytest.fixture(scope="module")
def model_file(small_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.cry"
    table = small_corpus / "features.parquet"
    cryctl.train(table, plugin="fusion", settings=FUSION, select=8, calibrate=True, output=path)
    return path


def rewrite_model(model_file, change, *, update_checksums=True):
    """Return a copy of the model with ``change`` applied to its members."""
    with zipfile.ZipFile(model_file) as original:
        files = {name: original.read(name) for name in original.namelist()}
    checksums = files.pop("checksums.json")
    change(files)
    if update_checksums:
        checksums = json.dumps({n: hashlib.sha256(data).hexdigest() for n, data in files.items()})
    path = model_file.with_name("changed.cry")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as changed:
        for name, content in (files | {"checksums.json": checksums}).items():
            changed.writestr(name, content)
    return path


def replace_in_header(old, new):
    def change(files):
        assert old in files["model.json"]
        files["model.json"] = files["model.json"].replace(old, new)

    return change


def test_a_model_round_trips_and_its_file_is_deterministic(small_corpus, model_file, tmp_path):
    table = small_corpus / "features.parquet"
    model = cryctl.train(table, plugin="fusion", settings=FUSION, select=8, calibrate=True, jobs=1)
    assert cryctl.predict(table, model=model).equals(cryctl.predict(table, model=model_file))
    model.save(tmp_path / "again.cry")
    assert (tmp_path / "again.cry").read_bytes() == model_file.read_bytes()
    assert pickle.loads(pickle.dumps(cryctl.load(model_file))).classes == model.classes


def test_the_file_contains_no_speaker_path_or_module_name(small_corpus, model_file):
    with zipfile.ZipFile(model_file) as members:
        assert {Path(name).suffix for name in members.namelist()} == {".json", ".npy"}
        content = b"".join(map(members.read, members.namelist())).decode("latin-1")
    sound = pl.read_parquet(small_corpus / "features.parquet")["fingerprint"][0].split("-")[1]
    for private in ("infant0", ".wav", "cryctl.classifiers", sound):
        assert private not in content


def test_altered_newer_and_oversized_models_are_refused(model_file, monkeypatch):
    with pytest.raises(DataError, match="altered"):
        cryctl.load(
            rewrite_model(
                model_file, replace_in_header(b"crying", b"crowing"), update_checksums=False
            )
        )
    with pytest.raises(DataError, match="newer cryctl"):
        cryctl.load(
            rewrite_model(
                model_file,
                replace_in_header(b'"format": 1', b'"format": 3'),
                update_checksums=False,
            )
        )
    oversized = rewrite_model(
        model_file, lambda files: files.update({"oversized.npy": bytes(2**21)})
    )
    monkeypatch.setattr(archive, "MAX_BYTES", 2**20)
    with pytest.raises(DataError, match="too large"):
        cryctl.load(oversized)


def test_a_missing_or_changed_plugin_is_named(model_file):
    def rename_plugin(files):
        head = json.loads(files["model.json"])
        head["learner"]["classifier"] |= {"name": "forest", "package": "cryctl-forest"}
        files["model.json"] = json.dumps(head).encode()

    with pytest.raises(PluginError, match="Install the package cryctl-forest"):
        cryctl.load(rewrite_model(model_file, rename_plugin))
    with pytest.raises(PluginError, match="version 99 of the extractor 'cry'"):
        cryctl.load(rewrite_model(model_file, replace_in_header(b'"version": 1', b'"version": 99')))


@pytest.mark.parametrize(
    "header",
    [{"descr": "|O", "shape": (1,)}, {"descr": "<f8", "shape": (2**40,)}],
    ids=["pickle", "huge"],
)
def test_arrays_are_neither_unpickled_nor_allocated_from_their_header(model_file, header):
    content = io.BytesIO()
    np.lib.format.write_array_header_1_0(content, header | {"fortran_order": False})
    member = {"learner/power.npy": content.getvalue() + pickle.dumps([1])}
    with pytest.raises(DataError, match="damaged"):
        cryctl.load(rewrite_model(model_file, lambda files: files.update(member)))


@given(st.floats(0, 1, exclude_max=True))
def test_a_truncated_model_is_refused(model_file, fraction):
    content, cut = model_file.read_bytes(), model_file.with_name("cut.cry")
    cut.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(DataError, match=r"cut\.cry"):
        cryctl.load(cut)


def iter_json_slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from iter_json_slots(value[key])


INVALID_VALUES = [None, -1, 0, 1e308, float("nan"), "", "x", [], [[1]], {}, {"a": None}, True]
INVALID_ARRAYS = [
    np.zeros(0),
    np.zeros((2, 2)),
    np.array(1.0),
    np.full(3, np.nan),
    np.full(3, 1e308),
    np.arange(8) - 99,
]


def predict_or_refuse(path, audio):
    """Return whether the model is accepted, in which case its output must be valid."""
    try:
        model = cryctl.load(path)
        json.dumps(cryctl.inspect(model), allow_nan=False)
        table = cryctl.predict(audio, model=model, jobs=1)
    except CryctlError:
        return False
    assert table.select("^p_.*$").sum_horizontal().item() == pytest.approx(1)
    return True


def test_a_corrupt_model_is_refused_or_gives_valid_probabilities(small_corpus, model_file):
    audio, outcomes = small_corpus / "00.wav", Counter()
    assert predict_or_refuse(rewrite_model(model_file, lambda files: None), audio)

    @settings(max_examples=150)
    @given(st.data())
    def check_corruption(data):
        def corrupt_member(files):
            if data.draw(st.booleans()):
                header = json.loads(files["model.json"])
                slots = list(iter_json_slots(header))
                container, key = slots[data.draw(st.integers(0, len(slots) - 1))]
                container[key] = data.draw(st.sampled_from(INVALID_VALUES))
                files["model.json"] = json.dumps(header).encode()
            else:
                content = io.BytesIO()
                np.save(content, INVALID_ARRAYS[data.draw(st.integers(0, len(INVALID_ARRAYS) - 1))])
                name = data.draw(st.sampled_from([name for name in files if name.endswith(".npy")]))
                files[name] = content.getvalue()

        outcomes[predict_or_refuse(rewrite_model(model_file, corrupt_member), audio)] += 1

    check_corruption()
    # Some changes are harmless, such as another seed. A reader that refuses everything must fail.
    assert outcomes[True] >= 3
    assert outcomes[False] >= 100


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        (b"[" + b"[]," * 20_000_000 + b"[]]", "bytes after decompression"),
        (b"[" + b"[]," * 1_000_000 + b"[]]", "JSON lists and objects"),
    ],
    ids=["compression ratio", "container count"],
)
def test_a_small_file_cannot_allocate_much_memory(model_file, content, unit):
    path = rewrite_model(model_file, lambda files: files.update({"seen.json": content}))
    tracemalloc.start()
    with pytest.raises(DataError, match=unit):
        cryctl.load(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20 * 2**20


def test_highly_compressible_json_is_written_so_that_it_loads(tmp_path):
    members = {"state": [0] * 2_000_000}
    archive.write_archive(tmp_path / "model.cry", {"format": 1}, members)
    assert archive.read_archive(tmp_path / "model.cry")[1] == members


def test_event_settings_are_stored_in_format_2(model_file, tmp_path, run_cryctl):
    plain = cryctl.load(model_file)
    fields = {"hysteresis": HysteresisConfig(0.7, 0.1), "default_classes": plain.classes[:1]}
    replace(plain, licence="CC0 1.0", **fields).save(tmp_path / "tuned.cry")
    assert archive.read_archive(model_file)[0]["format"] == 1
    assert archive.read_archive(tmp_path / "tuned.cry")[0]["format"] == 2
    scanner = create_scanner(tmp_path / "tuned.cry", merge_gap=0)
    assert scanner.classes == plain.classes[:1]
    assert scanner.hysteresis == HysteresisConfig(0.7, 0.1, merge_gap=0)
    output = run_cryctl("inspect", tmp_path / "tuned.cry").out
    assert "CC0 1.0" in output
    assert "threshold=0.7" in output


def test_every_window_of_a_training_recording_counts_as_trained(small_corpus, model_file):
    model, windows = cryctl.load(model_file), np.array([[0, 2.0]])
    assert find_trained_windows(model, small_corpus / "00.wav", windows).all()
    assert not find_trained_windows(model, small_corpus / "manifest.csv", windows).any()


def test_an_installed_model_is_found_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cry" in cryctl.inspect("cry")["classes"]
    Path("cry").mkdir()  # a class directory must not hide the model from --model
    assert "cry" in cryctl.load("cry").classes
    with pytest.raises(DataError, match=r"no model at cri\..*installed model: cry"):
        cryctl.load("cri")
