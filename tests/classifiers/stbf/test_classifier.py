import pickle
from dataclasses import replace

import numpy as np
import pytest

import cryctl
from cryctl.classifiers.stbf import Stbf
from cryctl.errors import UsageError
from cryctl.plugin.contracts import Features, Run, Stream, TrainingSet

STREAMS = (
    Stream("bands", tuple("abcdefghi"), 160, tuple(range(100, 1000, 100))),
    Stream("pitch", ("x", "y"), 320),
)
SMALL = Stbf(pool=400, rounds=200)
PAPER = Stbf(**Stbf.presets["paper"] | {"pool": 100, "candidates": 20})


def synthesise_features(labels, seed=0, strength=1.5):
    """Noise in which each class raises one of the three lowest bands."""
    generator = np.random.default_rng(seed)
    clips = []
    for label in labels:
        frames = generator.integers(10, 30)
        bands = generator.normal(size=(2 * frames, 9)) + strength * np.eye(9)[label]
        pitch = generator.normal(size=(frames, 2))
        clips.append({"bands": np.float32(bands), "pitch": np.float32(pitch)})
    return Features.of(STREAMS, clips)


def fit_model(classifier, labels, features=None, run=None, split_count=4):
    run, features = run or Run(), features or synthesise_features(labels)
    features = replace(features, prepared=classifier.prepare(features, run))
    speakers = np.arange(len(labels)) % 4
    splits = [
        (np.flatnonzero(speakers != n), np.flatnonzero(speakers == n)) for n in range(split_count)
    ]
    return classifier.fit(TrainingSet(features, labels, labels.max() + 1, speakers, splits), run)


LABELS = np.arange(60) % 3
TEST_FEATURES = synthesise_features(LABELS, seed=1)


@pytest.fixture(scope="module")
def model():
    return fit_model(SMALL, LABELS)


@pytest.mark.parametrize("classifier", [SMALL, PAPER])
def test_model_is_independent_of_thread_count_and_round_trips(classifier):
    model = fit_model(classifier, LABELS)
    probabilities = model.probabilities(TEST_FEATURES)
    assert np.mean(probabilities.argmax(axis=1) == LABELS) > 0.9
    prepared = replace(TEST_FEATURES, prepared=classifier.prepare(TEST_FEATURES, Run()))
    restored = pickle.loads(pickle.dumps(classifier.restore(model.state(), STREAMS, 3)))
    assert (model.probabilities(prepared) == probabilities).all()
    assert (restored.probabilities(TEST_FEATURES) == probabilities).all()
    assert (model.probabilities(TEST_FEATURES.take(np.array([7]))) == probabilities[7]).all()
    assert (
        fit_model(classifier, LABELS, run=Run(threads=3)).probabilities(TEST_FEATURES)
        == probabilities
    ).all()


def test_paper_preset_selects_15_filters_per_detector_on_the_paper_maps():
    model = fit_model(PAPER, np.arange(60) % 4)
    assert model.curves.shape[2] == 7
    assert model.curves.any(axis=1).sum(axis=0).max() == 15
    assert set(model.filters[:, 0]) == {0}


def test_pure_noise_triggers_early_stopping_and_low_confidence():
    fractions = []
    run = Run(progress=lambda fraction, note: fractions.append(fraction))
    model = fit_model(SMALL, LABELS, synthesise_features(LABELS, strength=0), run)
    assert fractions[-1] < 1
    assert model.probabilities(TEST_FEATURES).max(axis=1).mean() < 0.5


def test_rollback_discards_the_rounds_after_the_lowest_validation_loss():
    noise, classifier = synthesise_features(LABELS, strength=0), Stbf(pool=4000, rounds=80)
    kept, rolled_back = (
        fit_model(replace(classifier, rollback=rollback), LABELS, noise)
        for rollback in (False, True)
    )
    assert set(rolled_back.pool_indices) < set(kept.pool_indices)


def test_one_clip_per_class_is_sufficient():
    labels = np.arange(3)
    probabilities = fit_model(SMALL, labels, split_count=0).probabilities(
        synthesise_features(labels)
    )
    assert (probabilities.argmax(axis=1) == labels).all()


def test_identical_clips_give_uniform_probabilities():
    silence = Features.of(STREAMS, [{"bands": np.zeros((1, 9)), "pitch": np.zeros((1, 2))}] * 60)
    model = fit_model(SMALL, LABELS, silence)
    assert model.probabilities(TEST_FEATURES) == pytest.approx(1 / 3, abs=1e-3)
    assert model.describe(STREAMS, "abc")[0].endswith("Detectors: 3.")


def test_descriptions_name_the_discriminative_bands(model):
    regions = model.regions(STREAMS)
    assert all(r.stream == "bands" and r.first_column <= 2 for r in regions[:5])
    assert regions[0].weight == max(r.weight for r in regions)
    strongest = model.describe(STREAMS, ["a", "b", "c"])[3]
    assert strongest.startswith(f"  bands, {100 * (regions[0].first_column + 1)}")
    assert f" Hz, {1000 * regions[0].seconds:.0f} ms: " in strongest


@pytest.mark.parametrize("key", ["filters", "edges", "curves", "logistic"])
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda values: values[1:],
        lambda values: values[..., 1:],
        lambda values: values[:0],
        lambda values: values.ravel(),
        lambda values: values[None],
        lambda values: np.full_like(values, 2**31 if values.dtype == np.uint32 else np.nan),
        lambda values: "text",
        lambda values: None,
    ],
)
def test_corrupt_state_is_rejected(model, key, corrupt):
    state = dict(model.state())
    with pytest.raises(ValueError):
        SMALL.restore(state | {key: corrupt(state[key])}, STREAMS, 3)


def test_mismatched_streams_are_rejected(model):
    for streams in (STREAMS[::-1], (), (replace(STREAMS[0], hop=None), STREAMS[1])):
        with pytest.raises(ValueError):
            SMALL.restore(model.state(), streams, 3)


def test_vector_streams_are_rejected():
    vectors = Features((Stream("summary", ("a",)),), {"summary": np.zeros((2, 1), np.float32)})
    with pytest.raises(UsageError, match="summary"):
        SMALL.prepare(vectors, Run())


def test_speaker_independent_accuracy_on_emodb(corpora):
    settings = {"stbf.pool": 4096, "stbf.rounds": 1500}
    manifest = corpora / "emodb/paper.csv"
    evaluation = cryctl.evaluate(manifest, plugin="stbf", settings=settings, jobs=1)
    assert evaluation.results[0].metrics["accuracy"].value > 0.8
