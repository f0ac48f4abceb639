"""These download openai/whisper-tiny (151 MB) unless CRYCTL_WHISPER_FOLDER holds it."""

import json
import os

import numpy as np
import pytest
from cryctl_whisper.extractor import Whisper
from cryctl_whisper.spectrogram import compute_log_mel
from cryctl_whisper.weights import DIRECTORY_VARIABLE, FILE_NAME, RELEASES, locate_weights
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy.signal import chirp
from scipy.special import erf, softmax

from cryctl import RATE, DataError, UsageError
from cryctl.testing import check_plugin

TINY = RELEASES["tiny"]
SECONDS = np.arange(2 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(SECONDS))
SWEEP = (0.2 * chirp(SECONDS, 200, 2, 3000) + 0.01 * NOISE).astype(np.float32)


@pytest.fixture(scope="module")
def weights():
    tensors = load_file(locate_weights(TINY)).items()
    return {k.removeprefix("model.encoder."): v for k, v in tensors if ".encoder." in k}


def compute_reference_layers(weights, mel):
    """The encoder as Radford et al. describe it, in numpy."""

    def apply_gelu(x):
        return x * (1 + erf(x / np.sqrt(2))) / 2

    def apply_linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def apply_layer_norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def apply_convolution(x, name):
        padded, kernel = np.pad(x, ((1, 1), (0, 0))), weights[f"{name}.weight"]
        taps = (padded[tap : tap + len(x)] @ kernel[:, :, tap].T for tap in range(3))
        return apply_gelu(sum(taps) + weights[f"{name}.bias"])

    x = apply_convolution(apply_convolution(mel.T, "conv1"), "conv2")[::2]
    x = x + weights["embed_positions.weight"][: len(x)]
    layers = []
    for name in (f"layers.{index}" for index in range(TINY.layer_count)):
        normed = apply_layer_norm(x, f"{name}.self_attn_layer_norm")
        parts = (np.hsplit(apply_linear(normed, f"{name}.self_attn.{p}_proj"), 6) for p in "qkv")
        heads = [softmax(q @ k.T / 8, axis=1) @ v for q, k, v in zip(*parts, strict=True)]
        x = x + apply_linear(np.hstack(heads), f"{name}.self_attn.out_proj")
        hidden = apply_gelu(
            apply_linear(apply_layer_norm(x, f"{name}.final_layer_norm"), f"{name}.fc1")
        )
        x = x + apply_linear(hidden, f"{name}.fc2")
        layers.append(x)
    return np.array([*layers[:-1], apply_layer_norm(x, "layer_norm")])


def test_contract():
    check_plugin("whisper", model="tiny")


@pytest.mark.parametrize("pieces", [1, 2])
def test_pooled_layers_match_the_reference(weights, pieces):
    parts = [
        compute_reference_layers(weights, compute_log_mel(piece))
        for piece in np.split(SWEEP, pieces)
    ]
    layers = np.concatenate(parts, axis=1)
    expected = np.hstack([layers.mean(axis=1), layers.std(axis=1)]).ravel()
    actual = Whisper("tiny", "float32", piece_seconds=2.5 / pieces).extract(SWEEP)["whisper"]
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


def test_int8_error_is_small_relative_to_the_difference_between_sounds():
    exact, other = (Whisper("tiny", "float32").extract(x)["whisper"] for x in (SWEEP, SWEEP[::2]))
    error = Whisper("tiny", "int8").extract(SWEEP)["whisper"] - exact
    assert 0 < np.abs(error).mean() < 0.2 * np.abs(other - exact).mean()


def test_longest_piece_fits_the_positional_embedding():
    values = Whisper("tiny", piece_seconds=30).extract(np.tile(SWEEP, 15))["whisper"]
    assert np.isfinite(values).all()


@pytest.mark.skipif(DIRECTORY_VARIABLE in os.environ, reason="needs the hub")
def test_spectrogram_matches_the_published_filters():
    path = hf_hub_download(TINY.repository, "preprocessor_config.json", revision=TINY.commit)
    with open(path) as file:  # noqa: PTH123
        filters = np.array(json.load(file)["mel_filters"])
    padded = np.pad(np.pad(SWEEP, (0, RATE)), 200, mode="reflect")
    hann = np.sin(np.pi * np.arange(400) / 400) ** 2
    power = [
        np.abs(np.fft.rfft(padded[start : start + 400] * hann)) ** 2
        for start in range(0, 32000, 160)
    ]
    log_power = np.log10(filters @ np.transpose(power))
    expected = (np.maximum(log_power, log_power.max() - 8) + 4) / 4
    np.testing.assert_allclose(compute_log_mel(SWEEP), expected, atol=1e-5)


@pytest.mark.parametrize("subdirectory", [".", "whisper-tiny"])
def test_weights_are_found_in_the_configured_directory(tmp_path, monkeypatch, subdirectory):
    path = tmp_path / subdirectory / FILE_NAME
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(locate_weights(TINY))
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path))
    assert locate_weights(TINY) == path


def test_directory_with_wrong_or_no_weights_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path))
    with pytest.raises(DataError, match=r"No such file.*Save https://huggingface\.co/openai/"):
        locate_weights(TINY)
    (tmp_path / FILE_NAME).write_bytes(b"other weights")
    with pytest.raises(DataError, match="does not hold the weights of openai/whisper-tiny"):
        locate_weights(TINY)


def test_failed_download_explains_offline_use(tmp_path, monkeypatch):
    def raise_connection_error(*arguments, **options):
        raise ConnectionError("no network")

    monkeypatch.delenv(DIRECTORY_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_connection_error)
    with pytest.raises(DataError, match=f"no network.*{DIRECTORY_VARIABLE}"):
        locate_weights(TINY)


def test_recipe_cannot_name_another_repository():
    with pytest.raises(UsageError, match="must be tiny or base or small"):
        check_plugin("whisper", model="stranger/whisper-tiny")


def test_cached_weights_need_no_request(tmp_path, monkeypatch):
    path = tmp_path / "models--openai--whisper-tiny" / "snapshots" / TINY.commit / FILE_NAME
    path.parent.mkdir(parents=True)
    path.write_bytes(b"cached")
    monkeypatch.delenv(DIRECTORY_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("network request"))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("network request"))
    assert locate_weights(TINY) == path
