import pickle
from pathlib import Path

import numpy as np
import pytest

import cryctl
from cryctl.classifiers.cnn import Cnn, activity
from cryctl.classifiers.cnn.architecture import Architecture
from cryctl.classifiers.cnn.model import CnnModel, NetworkContext
from cryctl.errors import DataError, UsageError
from cryctl.extractors.spectrogram import STREAM, Spectrogram
from cryctl.onnx_session import Session
from cryctl.plugin.contracts import RATE, Features, Run, Stream, TrainingSet
from tests.synthetic_cries import synthesise_noise, synthesise_tone

jax = pytest.importorskip("jax")
from cryctl.classifiers.cnn import network  # noqa: E402
from cryctl.classifiers.cnn.conversion import convert_weights  # noqa: E402
from cryctl.neural.graph import GraphBuilder  # noqa: E402

ARCHITECTURE = Architecture()
STORED_DIRECTORY = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def weights():
    rng = np.random.default_rng(0)
    return {
        name: (2 * kernel, rng.normal(0, 0.1, len(bias)).astype(np.float32))
        for name, (kernel, bias) in network.create_weights(ARCHITECTURE, 3, 2, rng).items()
    }


@pytest.fixture(scope="module")
def model(weights):
    return convert_weights(ARCHITECTURE, weights)


@pytest.fixture(scope="module")
def gated_model(weights):
    return convert_weights(ARCHITECTURE, weights, is_gated=True)


def generate_frames(frame_count):
    rng = np.random.default_rng(1)
    levels = rng.normal(-50, 10, (frame_count, 64)) + rng.normal(0, 8, (frame_count, 1))
    return levels.astype(np.float32)


def generate_glides(clip_count, seed):
    """Return synthetic tones that rise (class 0) or fall (class 1), at any pitch and length."""
    rng, labels = np.random.default_rng(seed), np.arange(clip_count) % 2
    contours = [rng.uniform(300, 500) * np.array([1, 1.6])[:: 1 - 2 * label] for label in labels]
    tones = [synthesise_tone(contour, rng.uniform(0.4, 0.8)) for contour in contours]
    return Features.of([STREAM], [Spectrogram().extract(tone) for tone in tones]), labels


def generate_faint_tones():
    """Return the frames of a minute of noise, with tones at 20 s and 45 s below its level."""
    samples = np.random.default_rng(2).normal(0, 0.01, 60 * RATE).astype(np.float32)
    tone = synthesise_tone([400, 500], 1)
    for start in 20 * RATE, 45 * RATE:
        samples[start : start + RATE] += tone * np.float32(0.005 / tone.std())
    return Spectrogram().extract(samples)[STREAM.name]


def test_onnx_matches_jax(weights, model):
    frames = generate_frames(model.span + 40)
    logits = jax.jit(network.compute_logits, static_argnums=0)(ARCHITECTURE, weights, frames)
    assert model.track(frames) == pytest.approx(np.array(jax.nn.softmax(logits.classes)), abs=1e-4)


@pytest.mark.parametrize("size", [1, 2, 7, 16, 56])
def test_pooling_by_doubling_matches_direct_sums(size):
    values = np.random.default_rng(0).integers(100, size=80)
    actual = network.pool_windows(np.add, network.crop_steps, values, size)
    assert np.array_equal(actual, np.convolve(values, np.ones(size), "valid"))


def test_one_pass_matches_each_window_alone(model):
    frames = generate_frames(4500)
    track = model.track(frames)
    assert len(track) == (4500 - model.span) // model.stride + 1
    for row in 0, 1, 999, 1000, len(track) - 1:
        window = frames[row * model.stride :][: model.span]
        assert np.array_equal(model.track(window), track[row : row + 1])
    assert model.track(frames[: model.span - 1]).shape == (0, 3)


def test_scores_do_not_depend_on_the_gain(model):
    frames = generate_frames(400)
    assert model.track(frames - 25) == pytest.approx(model.track(frames), abs=1e-4)


def test_gate_skips_stationary_noise_and_keeps_faint_tones(model, gated_model):
    frames = generate_faint_tones()
    is_active = activity.find_active_steps(frames, gated_model)
    times = (np.arange(len(is_active)) * model.stride + model.focus) * STREAM.hop / RATE
    assert is_active[(np.abs(times - 20.5) < 0.6) | (np.abs(times - 45.5) < 0.6)].all()
    assert is_active.mean() < 0.2
    track = gated_model.track(frames)
    assert np.array_equal(track[is_active], model.track(frames)[is_active])
    assert (track[~is_active] == [0, 0, 1]).all()


@pytest.mark.parametrize("excess_frames", range(4))
def test_exported_graph_matches_track(gated_model, excess_frames):
    frames = generate_faint_tones()[: 1400 + excess_frames]
    actual = Session(gated_model.to_onnx(), trusted=True).run({"frames": frames})["track"]
    assert actual == pytest.approx(gated_model.track(frames), abs=1e-5)


def test_learns_a_contour_and_survives_saving():
    features, labels = generate_glides(24, seed=0)
    fitted = Cnn(steps=40).fit(TrainingSet(features, labels, 2, np.arange(24), []), Run())
    test_features, test_labels = generate_glides(20, seed=1)
    probabilities = fitted.probabilities(test_features)
    assert np.array_equal(probabilities.argmax(axis=1), test_labels)
    restored = pickle.loads(pickle.dumps(Cnn().restore(fitted.state(), [STREAM], 2)))
    assert np.array_equal(restored.probabilities(test_features), probabilities)


def test_model_of_version_0_1_0_gives_its_stored_scores():
    """cryctl 0.1.0 wrote the model, with fewer channels to keep it small, and its scores."""
    samples = np.pad(np.sin(2 * np.pi * np.linspace(300, 600, 2 * RATE).cumsum() / RATE), RATE)
    result = cryctl.detect(
        0.1 * samples,
        rate=RATE,
        model=STORED_DIRECTORY / "cnn-0.1.0.cry",
        classes=["rise"],
        scores=True,
    )
    expected = np.loadtxt(STORED_DIRECTORY / "cnn-0.1.0-scores.txt")
    assert np.ptp(expected) > 0.2
    assert result.scores["p_rise"].to_numpy() == pytest.approx(expected, abs=2e-4)


def test_one_sample_of_silence_has_probabilities(model):
    features = Features.of([STREAM], [Spectrogram().extract(synthesise_noise(1)[:1])])
    assert model.probabilities(features).sum() == pytest.approx(1)


def test_other_streams_are_refused():
    mfcc = Stream("mfcc", ("c0",), 256)
    features = Features.of([mfcc], [{"mfcc": np.zeros((9, 1), np.float32)}] * 2)
    with pytest.raises(UsageError, match=r"takes the stream 'spectrogram'.*mfcc"):
        Cnn().fit(TrainingSet(features, np.arange(2), 2, np.arange(2), []), Run())


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"past_frames": 10**9}, "past_frames"),
        ({"future_frames": -1}, "future_frames"),
        ({"past_frames": 8, "is_gated": True}, "activity gate"),
    ],
)
def test_invalid_context_is_refused(model, context, message):
    with pytest.raises(ValueError, match=message):
        Cnn().restore({**model.state(), "context": context}, [STREAM], 3)


def test_graph_with_other_outputs_is_refused(model):
    with pytest.raises(ValueError, match="input and output"):
        Cnn().restore(model.state(), [STREAM], 2)
    graph = GraphBuilder()
    product = graph.add_node("MatMul", graph.add_input("frames", ["frames", 64]), np.ones((64, 2)))
    invalid_model = CnnModel(graph.to_bytes(product, "track", ["steps", 2]), 2, NetworkContext())
    with pytest.raises(DataError, match="no probabilities"):
        invalid_model.track(generate_frames(400))
