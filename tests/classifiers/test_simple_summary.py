from dataclasses import replace

import numpy as np
import pytest

import cryctl
from cryctl.classifiers.simple_summary import SimpleSummary, summarise_frames
from cryctl.plugin.contracts import Features, Run, Stream, TrainingSet
from cryctl.testing import check_classifier

STREAM = Stream("frames", ("a", "b"), hop=256)


def create_features(clips):
    return Features((STREAM,), frames={"frames": [np.float32(clip) for clip in clips]})


def test_summaries_of_a_worked_example():
    features = create_features([[[0, 5], [2, 5], [0, 5], [2, 5], [0, 5]], [[3, 4]]])
    expected = np.array([[0.8, 5, 0.96**0.5, 0, 2, 0], [3, 4, 0, 0, 0, 0]])
    np.testing.assert_allclose(summarise_frames(features, changes=True), expected, rtol=1e-6)
    np.testing.assert_allclose(
        summarise_frames(features, changes=False), expected[:, :4], rtol=1e-6
    )


@pytest.mark.parametrize("changes", [True, False])
def test_frame_order_matters_only_with_changes(changes):
    ramp = np.column_stack([np.arange(20), np.ones(20)])
    features = create_features([ramp, np.random.default_rng(0).permutation(ramp)] * 4)
    classifier, labels = SimpleSummary(changes=changes), np.arange(8) % 2
    prepared = replace(features, prepared=classifier.prepare(features, Run()))
    model = classifier.fit(TrainingSet(prepared, labels, 2, np.arange(8), ()), Run())
    likelihoods = model.probabilities(features)[np.arange(8), labels]
    assert likelihoods.mean() == pytest.approx(0.85 if changes else 0.5, abs=0.15)


def test_logistic_variant_satisfies_the_contract():
    check_classifier(SimpleSummary(changes=False, combination="logistic"))


@pytest.mark.parametrize(("preset", "min_accuracy"), [(None, 0.68), ("paper", 0.56)])
def test_emodb_accuracy_does_not_regress(corpora, preset, min_accuracy):
    manifest = corpora / "emodb/paper.csv"
    evaluation = cryctl.evaluate(manifest, plugin="simple-summary", preset=preset, jobs=1)
    assert evaluation.results[0].metrics["accuracy"].value >= min_accuracy
