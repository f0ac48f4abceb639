import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl.classifiers.networks import Bilstm, Combined, Mlp, layers
from cryctl.classifiers.networks.batches import BatchSampler, pack_sequences
from cryctl.classifiers.networks.conversion import build_onnx_graph
from cryctl.classifiers.networks.front_end import Affine, FrontEnd
from cryctl.classifiers.networks.model import NetworkModel
from cryctl.errors import DataError, UsageError
from cryctl.neural.graph import GraphBuilder
from cryctl.plugin.contracts import Features, Run, Stream, TrainingSet

VECTOR = Stream("vector", tuple("abcdef"))
FRAME = Stream("frame", tuple("xyz"), hop=160)
STREAMS = {Mlp: (VECTOR,), Bilstm: (FRAME,), Combined: (VECTOR, FRAME)}
QUICK_SETTINGS = {"ensemble": 1, "epochs": 25}


def make_order_task(kind, seed, lengths=range(40, 136)):
    """Class 0 has a burst of x and then one of y; class 1, the reverse. Vectors ignore order."""
    random, clips = np.random.default_rng(seed), []
    labels = np.arange(len(lengths)) % 2
    for label, length in zip(labels, lengths, strict=True):
        frames = random.normal(0, 0.3, (length, 3)).astype(np.float32)
        for n, burst in enumerate(np.array_split(frames, 6)[2:4]):
            burst[:, n ^ label] += 2
        clips.append({"frame": frames, "vector": np.hstack([frames.mean(0), frames.std(0)])})
    return TrainingSet(Features.of(STREAMS[kind], clips), labels, 2, np.arange(len(clips)) % 3, ())


def compute_accuracy(model, test):
    return np.mean(model.probabilities(test.features).argmax(axis=1) == test.labels)


@pytest.fixture(scope="module")
def combined():
    return Combined(**QUICK_SETTINGS).fit(make_order_task(Combined, 0), Run())


def test_only_the_temporal_networks_learn_order(combined):
    assert compute_accuracy(combined, make_order_task(Combined, 1)) > 0.9
    assert (
        compute_accuracy(
            Bilstm(**QUICK_SETTINGS).fit(make_order_task(Bilstm, 0), Run()),
            make_order_task(Bilstm, 1),
        )
        > 0.9
    )
    assert (
        compute_accuracy(
            Mlp(**QUICK_SETTINGS).fit(make_order_task(Mlp, 0), Run()), make_order_task(Mlp, 1)
        )
        < 0.7
    )


def test_mlp_learns_a_non_linear_boundary():
    def make_xor_task(seed):
        values = np.random.default_rng(seed).normal(size=(200, 6)).astype(np.float32)
        labels = (values[:, 0] * values[:, 1] > 0).astype(np.intp)
        return TrainingSet(Features((VECTOR,), {"vector": values}), labels, 2, np.arange(200), ())

    assert (
        compute_accuracy(Mlp(ensemble=1, epochs=150).fit(make_xor_task(0), Run()), make_xor_task(1))
        > 0.8
    )


def test_a_seed_fixes_the_network_in_any_thread(combined):
    def fit_state(run):
        return Combined(**QUICK_SETTINGS).fit(make_order_task(Combined, 0), run).state()

    with ThreadPoolExecutor(2) as threads:
        same, other = threads.map(fit_state, [Run(seed=0, threads=2), Run(seed=1)])
    assert same == combined.state() != other


def compute_jax_probabilities(weights, sampler, features):
    """Pack all clips into two lanes, with padding values that must have no effect."""
    batch = {"dense_dropout_mask": np.ones(2), "lstm_dropout_mask": np.ones(2)}
    if sampler.vectors:
        batch["vectors"] = sampler.vectors.front_end(features.matrix())
    if sampler.frames:
        clips = [sampler.frames.front_end(clip) for clip in features.frames["frame"]]
        lengths = np.array([len(clip) for clip in clips])
        slots, _, _ = pack_sequences(lengths, lengths.sum() + len(clips), 2)
        frames = np.full((*slots.shape, clips[0].shape[1]), 7.0)
        for slot, clip in enumerate(clips):
            frames[slots == slot] = clip
        pooling = (slots.ravel() == np.arange(len(clips))[:, None]) / lengths[:, None]
        batch |= {"frames": frames, "step_mask": (slots >= 0)[..., None], "pooling": pooling}

    @jax.jit
    def predict_clips(weights):
        embeddings, step_logits = layers.apply_trunks(weights, batch)
        if "head" in weights:
            return jax.nn.softmax(layers.apply_head(weights, embeddings))
        return batch["pooling"] @ jax.nn.softmax(step_logits)

    return np.mean([predict_clips(member) for member in weights], axis=0)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=12), st.integers(1, 12))
def test_packed_sequences_are_contiguous_and_separated(lengths, lane_count):
    slots, positions, packed = pack_sequences(np.array(lengths), 32, lane_count)
    for slot, length in enumerate(packed):
        assert positions[slots == slot].tolist() == list(range(length))
        assert len(set(np.nonzero(slots == slot)[1])) == min(length, 1)
    assert ((slots[:-1] == slots[1:]) | (slots[:-1] < 0) | (slots[1:] < 0)).all()
    if lane_count >= len(lengths):
        assert packed.tolist() == np.minimum(lengths, 32).tolist()


def test_compression_matches_numpy_arcsinh():
    values = np.float32([[0], [1e-5], [-0.3], [2], [-1e4], [1e12]])
    front_end = FrontEnd(knee=Affine(np.float32([0]), np.float32([1])))
    assert front_end(values) == pytest.approx(np.arcsinh(values), rel=1e-6, abs=1e-6)


def test_training_leaves_the_environment_unchanged(combined):
    assert "PJRT_NPROC" not in os.environ


@pytest.mark.parametrize(
    "settings",
    [Mlp(), Bilstm(), Combined(), Combined(**Combined.presets["paper"])],
    ids=["mlp", "bilstm", "combined", "paper"],
)
def test_onnx_agrees_with_jax(settings):
    training, random = make_order_task(type(settings), 0), np.random.default_rng(0)
    sampler, streams = BatchSampler.from_training_set(settings, training), training.features.streams
    inputs = {"vectors": sampler.vectors, "frames": sampler.frames}
    start = layers.initialise_weights(
        random, *(i.column_count if i else 0 for i in inputs.values()), 2
    )
    weights = [
        jax.tree.map(lambda w: w + random.normal(0, 0.1, w.shape).astype("f"), start) for _ in "12"
    ]
    graph = build_onnx_graph(weights, {n: i.front_end for n, i in inputs.items() if i}, streams, 2)
    features = make_order_task(type(settings), 1, [1, 4, 5, 6, 83, 620]).features
    actual = NetworkModel(graph, streams, 2).probabilities(features)
    assert actual == pytest.approx(compute_jax_probabilities(weights, sampler, features), abs=1e-4)
    assert np.ptp(actual[:, 0]) > 0.005


def test_a_prediction_depends_on_all_of_its_clip_and_nothing_else(combined):
    features = make_order_task(Combined, 2, [1, 50, 6000]).features
    together = combined.probabilities(features)
    assert (together[[2, 0]] == combined.probabilities(features.take(np.array([2, 0])))).all()
    features.frames["frame"][2][:50] += 3
    assert (combined.probabilities(features)[2] != together[2]).all()


def test_paper_batches_are_the_last_500_frames_with_labelled_padding():
    clips = make_order_task(Bilstm, 0, [20, 30, 700, 40])
    training = replace(clips, labels=np.array([0, 0, 1, 0]))
    settings = Bilstm(**Bilstm.presets["paper"])
    batch = next(
        BatchSampler.from_training_set(settings, training).iter_batches(np.random.default_rng(0))
    )
    assert batch["frames"].shape == (500, 32, 3)
    assert batch["step_mask"].all()
    assert (batch["lstm_dropout_mask"] == 0).mean() == pytest.approx(0.25, abs=0.01)
    for frames, target in zip(batch["frames"].swapaxes(0, 1), batch["targets"], strict=True):
        [row] = [
            n for n, c in enumerate(clips.features.frames["frame"]) if c[-1, 0] == frames[-1, 0]
        ]
        clip = clips.features.frames["frame"][row][-500:]
        assert (frames[-len(clip) :] == clip).all()
        assert not frames[: -len(clip)].any()
        assert target == pytest.approx([0, 2] if row == 2 else [2 / 3, 0])


def test_training_reaches_every_part_of_a_long_clip():
    training = make_order_task(Bilstm, 0, [20] * 30 + [400])
    training.features.frames["frame"][-1][:, 2] = 100 + np.arange(400)
    frames = BatchSampler.from_training_set(Bilstm(compress=False, augment=False), training).frames
    random = np.random.default_rng(0)
    seen = np.array(
        [frames.sample_batch(np.full(32, 30), random)["frames"][..., 2] for _ in range(200)]
    )
    assert frames.step_count < 400
    assert set(seen.ravel()) == set(range(100, 500))


def test_two_constant_clips_of_one_frame_give_finite_batches():
    clips = [{"frame": np.zeros((1, 3), "f"), "vector": np.zeros(6, "f")}] * 2
    training = TrainingSet(Features.of((VECTOR, FRAME), clips), np.arange(2), 2, np.zeros(2), ())
    batch = next(
        BatchSampler.from_training_set(Combined(), training).iter_batches(np.random.default_rng(0))
    )
    assert all(np.isfinite(values).all() for values in batch.values())
    assert batch["pooling"].sum(axis=1).tolist() == [1] * 16


def test_progress_shows_a_falling_loss():
    notes = []
    training = make_order_task(Combined, 0)
    Combined(ensemble=2, epochs=12).fit(training, Run(progress=lambda *note: notes.append(note)))
    fractions, losses = [fraction for fraction, _ in notes], [float(n.split()[1]) for _, n in notes]
    assert fractions == pytest.approx(np.arange(1, 73) / 72)
    assert losses[-1] < losses[0]


def test_frame_streams_need_one_hop():
    training = make_order_task(Bilstm, 0)
    clips, slow = training.features.frames["frame"], replace(FRAME, name="slow", hop=320)
    features = Features((FRAME, slow), frames={"frame": clips, "slow": [c[::2] for c in clips]})
    with pytest.raises(UsageError, match="frame 10 ms, slow 20 ms"):
        Bilstm().fit(replace(training, features=features), Run())


def test_state_and_pickle_round_trip(combined):
    features = make_order_task(Combined, 1, [30, 60]).features
    restored = Combined().restore(combined.state(), features.streams, 2)
    for model in (restored, pickle.loads(pickle.dumps(combined))):
        assert (model.probabilities(features) == combined.probabilities(features)).all()


@pytest.mark.parametrize(
    ("streams", "classes"),
    [((VECTOR, FRAME), 3), ((VECTOR,), 2), ((replace(VECTOR, columns=("a",)), FRAME), 2)],
)
def test_a_graph_of_other_shapes_is_refused(combined, streams, classes):
    with pytest.raises(ValueError, match="inputs and output"):
        Combined().restore(combined.state(), streams, classes)


def test_a_graph_that_gives_no_probabilities_is_reported():
    graph = GraphBuilder()
    scores = graph.add_node("MatMul", graph.add_input("vectors", (1, 6)), np.full((6, 2), np.nan))
    model = Mlp().restore({"network": graph.to_bytes(scores, "probabilities", (1, 2))}, [VECTOR], 2)
    with pytest.raises(DataError, match="no probabilities"):
        model.probabilities(make_order_task(Mlp, 0, [9]).features)
