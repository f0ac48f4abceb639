import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from cryctl.classifiers.cart import Cart
from cryctl.extractors.cry import Cry
from cryctl.plugin.contracts import Features, Run, Stream, TrainingSet

STREAMS = tuple(Cry().streams())
PITCH, PAUSE = (STREAMS[0].columns.index(name) for name in ("f0_median_hz", "pause_s"))


def make_training_set(matrix, labels, streams=STREAMS, folds=3):
    rows = np.arange(len(labels))
    splits = [(rows[rows % folds != k], rows[rows % folds == k]) for k in range(folds)]
    features = Features(streams, {streams[0].name: matrix.astype(np.float32)})
    return TrainingSet(features, labels, labels.max() + 1, rows % 3, splits)


def make_separable_set(column, **options):
    labels = np.arange(60) // 40
    matrix = np.random.default_rng(0).normal(size=(60, 11))
    matrix[:, column] = 400 + 201 * labels
    return make_training_set(matrix, labels, **options)


@pytest.mark.parametrize("folds", [0, 3])
def test_the_tree_is_printed_in_the_measures_units(folds):
    model = Cart().fit(make_separable_set(PITCH, folds=folds), Run())
    assert model.describe(STREAMS, ["calm", "pain"]) == [
        "all clips",
        "├─ f0_median_hz ≤ 500.5 → calm (p = 0.99, 40 clips)",
        "└─ f0_median_hz > 500.5 → pain (p = 0.98, 20 clips)",
    ]


def test_only_the_papers_measures_are_used_by_default():
    training = make_separable_set(PAUSE)
    assert Cart().fit(training, Run()).columns.max() < 6
    assert Cart(measures="all").fit(training, Run()).columns[0] == PAUSE


def test_every_column_of_another_stream_is_used():
    streams = (Stream("other", STREAMS[0].columns),)
    assert Cart().fit(make_separable_set(PAUSE, streams=streams), Run()).columns[0] == PAUSE


def test_the_size_grows_with_the_structure():
    matrix = np.random.default_rng(0).uniform(size=(600, 11))
    bands = [(matrix[:, 0] * count).astype(int) % 2 for count in (2, 6)]
    sizes = [len(Cart().fit(make_training_set(matrix, labels), Run()).clips) for labels in bands]
    assert sizes[0] == 3
    assert sizes[1] >= 11


def test_a_restored_tree_matches_scikit_learn():
    random = np.random.default_rng(1)
    training = make_training_set(random.normal(size=(300, 11)), random.integers(3, size=300))
    model = Cart().restore(Cart(leaves=20).fit(training, Run()).state(), STREAMS, 3)
    reference = DecisionTreeClassifier(
        max_leaf_nodes=20,
        class_weight="balanced",
        min_weight_fraction_leaf=0.05 / 3,
        random_state=0,
    ).fit(training.features.matrix()[:, :6], training.labels)
    test_matrix = random.normal(size=(200, 11)).astype(np.float32)
    shares = model.probabilities(Features(STREAMS, {"cry": test_matrix}))
    assert shares.argmax(axis=1).tolist() == reference.predict(test_matrix[:, :6]).tolist()
    assert shares.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "damage",
    [
        {"children": [[0, 1], [-1, -1], [-1, -1]]},
        {"children": [[1, 1], [2, 2], [-1, -1]]},
        {"children": [[-1, -1], [1, 2], [-1, -1]]},
        {"children": [[1, 3], [-1, -1], [-1, -1]]},
        {"columns": [11, 0, 0]},
        {"columns": [-1, 0, 0]},
        {"thresholds": [np.nan, 0, 0]},
        {"shares": np.ones((3, 2))},
        {"shares": np.ones((3, 1))},
        {"clips": []},
    ],
)
def test_a_damaged_tree_is_refused(damage):
    state = Cart(leaves=2).fit(make_separable_set(PITCH), Run()).state()
    with pytest.raises((ValueError, TypeError)):
        Cart().restore({**state, **damage}, STREAMS, 2)


def test_scoring_imports_no_scikit_learn():
    training = make_separable_set(PITCH)
    saved = pickle.dumps((Cart(leaves=2).fit(training, Run()).state(), training.features))
    check = (
        "import pickle, sys; from cryctl.classifiers.cart import Cart\n"
        "state, features = pickle.load(sys.stdin.buffer)\n"
        "Cart().restore(state, features.streams, 2).probabilities(features)\n"
        "assert not {'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], input=saved, check=True)
