import numpy as np
import pytest

import cryctl
from cryctl import _native
from cryctl.classifiers.intermediate import (
    Intermediate,
    StumpDetectors,
    _sample_filters,
    _sample_outputs,
)
from cryctl.classifiers.stbf.filters import BoxFilter
from cryctl.errors import UsageError
from cryctl.plugin.contracts import Features, Run, Stream, TrainingSet
from cryctl.testing import check_classifier

STREAM = Stream("map", tuple("abcdefg"), hop=256)


def create_features(clips):
    return Features((STREAM,), frames={"map": [np.float32(clip) for clip in clips]})


def compute_reference_outputs(frames, code):
    """Return the kernel's output at every frame, by direct summation."""
    box = BoxFilter(*code.tolist())
    cell = np.ones((box.cell_columns, box.cell_frames)) / (box.cell_columns * box.cell_frames)
    kernel = np.kron(_native.BOX_KERNELS[box.kernel], cell).T
    padded = np.pad(frames, ((len(kernel) // 2, len(kernel)), (0, 0)), mode="edge")
    band = padded[:, box.first_column : box.last_column + 1]
    return np.array(
        [(band[frame : frame + len(kernel)] * kernel).sum() for frame in range(len(frames))]
    )


def test_scores_match_direct_sums_across_chunks_and_lanes():
    generator = np.random.default_rng(0)
    # A chunk is 768 frames long.
    clips = [generator.normal(size=(n, 7)) for n in (1700, 768, 769, *range(1, 17))]
    filters = _sample_filters(STREAM, range(6), generator)[[*range(10), 0, 0]].reshape(3, 4, -1)
    thresholds, votes = generator.normal(0, 0.3, (2, 3, 4)).astype(np.float32)
    actual = StumpDetectors(filters, thresholds, votes, False).compute_scores(
        create_features(clips), Run(threads=2)
    )
    for clip, scores in zip(clips, actual, strict=True):
        outputs = np.array(
            [[compute_reference_outputs(clip, code)[::3] for code in row] for row in filters]
        )
        rates = (outputs > thresholds[..., None]).mean(axis=2)
        np.testing.assert_allclose(scores, (rates * votes).sum(axis=1), atol=1e-6)


def test_training_outputs_match_prediction_outputs():
    generator = np.random.default_rng(0)
    clip, pool = generator.normal(size=(40, 7)), _sample_filters(STREAM, range(6), generator)[:60]
    expected = np.array([compute_reference_outputs(clip, code) for code in pool])
    sampled = _sample_outputs([clip], np.array([100]), pool, False, generator)
    distances = np.abs(sampled[:, :, None] - expected[:, None]).max(axis=0)
    assert distances.min(axis=1).max() < 1e-4
    assert len(set(distances.argmin(axis=1))) > 30


@pytest.mark.parametrize(
    ("kernels", "is_separable"), [("six", True), ("three", True), ("two", False)]
)
def test_a_constant_spectral_slope_needs_a_frequency_kernel(kernels, is_separable):
    rising = np.tile(np.arange(7), (30, 1))
    features, labels = create_features([rising, rising[:, ::-1]] * 4), np.arange(8) % 2
    classifier = Intermediate(kernels, rounds=5, moments=64, relative=False)
    model = classifier.fit(TrainingSet(features, labels, 2, np.arange(8), ()), Run())
    likelihoods = model.probabilities(features)[np.arange(8), labels]
    assert (likelihoods.min() > 0.6) == is_separable


def test_a_single_column_stream_uses_the_kernels_that_fit():
    check_classifier(Intermediate(rounds=20, moments=256), [Stream("level", ("level",), hop=160)])


@pytest.mark.parametrize("field", ["map", "first_column", "cell_frames", "interval", "energy"])
def test_a_corrupt_filter_is_rejected_on_loading(field):
    features, labels = create_features(np.random.default_rng(0).random((4, 9, 7))), np.arange(4) % 2
    classifier = Intermediate(rounds=2, moments=16)
    state = classifier.fit(TrainingSet(features, labels, 2, np.arange(4), ()), Run()).state()
    classifier.restore(state, [STREAM], 2)
    state["filters"][0, 0, BoxFilter._fields.index(field)] += 70 if field == "cell_frames" else 7
    with pytest.raises(ValueError, match=r"does not fit|sampling"):
        classifier.restore(state, [STREAM], 2)


def test_two_streams_are_rejected(small_corpus):
    with pytest.raises(UsageError, match="expected one frame stream"):
        cryctl.evaluate(small_corpus, plugin="intermediate:mfcc+lpcc", jobs=1)


def test_paper_preset_uses_two_temporal_kernels_and_the_frequency_contrast():
    features = create_features(np.random.default_rng(0).random((8, 40, 7)))
    classifier = Intermediate(**Intermediate.presets["paper"], rounds=40, moments=256)
    model = classifier.fit(TrainingSet(features, np.arange(8) % 2, 2, np.arange(8), ()), Run())
    kernels = np.unique(model.state()["filters"][..., BoxFilter._fields.index("kernel")])
    expected = [[[-1], [1]], [[-1, 1]], [[-1, 2, -1]]]
    assert [_native.BOX_KERNELS[kernel] for kernel in kernels] == expected


@pytest.mark.parametrize(
    ("preset", "rounds", "min_accuracy"), [(None, 100, 0.68), ("paper", 15, 0.5)]
)
def test_emodb_accuracy_does_not_regress(corpora, preset, rounds, min_accuracy):
    """The paper preset does not reach the paper's 65.7 %; 15 rounds keep its test short."""
    evaluation = cryctl.evaluate(
        corpora / "emodb/paper.csv",
        plugin="intermediate",
        preset=preset,
        settings={"intermediate.rounds": rounds},
        jobs=1,
    )
    assert evaluation.results[0].metrics["accuracy"].value >= min_accuracy
