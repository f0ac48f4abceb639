"""Every built-in satisfies the contracts, and the checks detect plugins that do not."""

from dataclasses import dataclass

import numpy as np
import pytest

from cryctl.neural.graph import GraphBuilder
from cryctl.plugin.contracts import Classifier, Evaluator, Extractor, Model, Stream
from cryctl.plugin.registry import HOST_PACKAGE, get_registry
from cryctl.probabilities import compute_softmax
from cryctl.testing import (
    check_classifier,
    check_evaluator,
    check_extractor,
    check_package,
    check_plugin,
)

# Compilation dominates their time; a few steps learn the task.
QUICK_NETWORK = {"ensemble": 1, "epochs": 8}
QUICK_SETTINGS = {
    "mlp": QUICK_NETWORK,
    "bilstm": QUICK_NETWORK,
    "combined": QUICK_NETWORK,
    "cnn": {"steps": 20},
}


@pytest.mark.parametrize(
    "name", [e.name for e in get_registry().entries if e.package == HOST_PACKAGE]
)
def test_built_in_plugin_satisfies_its_contract(name):
    check_plugin(name, **QUICK_SETTINGS.get(name, {}))


def test_a_package_that_is_not_installed_fails():
    with pytest.raises(AssertionError, match="not installed"):
        check_package("cryctl-absent")


@dataclass(frozen=True)
class PeakExtractor(Extractor):
    violation: str = ""

    def streams(self):
        return [Stream("peaks", ("peak",), hop=50 if self.violation == "hop" else 100, context=100)]

    def extract(self, samples):
        if self.violation == "writes":
            samples *= 2
        peaks = np.maximum.reduceat(np.abs(samples), np.arange(0, len(samples), 100))[:, None]
        variants = {
            "flat": lambda: peaks.ravel(),
            "empty": lambda: peaks[: len(samples) // 100],
            "doubles": lambda: peaks.astype(float),
            "log": lambda: np.log(peaks),
            "random": lambda: np.random.default_rng().permutation(peaks),
            "whole clip": lambda: peaks - peaks.max(),
        }
        return {"peaks": variants.get(self.violation, lambda: peaks)()}


@dataclass(frozen=True)
class MeansModel(Model):
    means: np.ndarray
    violation: str

    def probabilities(self, features):
        vectors = features.matrix()
        if self.violation == "batch":
            vectors = vectors - vectors.mean(axis=0)
        similarity = np.exp(-np.abs(vectors[:, None] - self.means).sum(axis=2))
        return (
            similarity
            if self.violation == "sum"
            else similarity / similarity.sum(axis=1, keepdims=True)
        )

    def to_onnx(self):
        if self.violation != "onnx":
            return None
        graph = GraphBuilder()
        logits = graph.add_node("MatMul", graph.add_input("vectors", (1, 2)), self.means.T)
        return graph.to_bytes(graph.add_node("Softmax", logits), "probabilities", (1, 3))

    def state(self):
        return {"means": self.means} | ({"owner": self} if self.violation == "object" else {})


@dataclass(frozen=True)
class NearestMeanStub(Classifier):
    violation: str = ""

    def fit(self, training, run):
        vectors, classes = training.features.matrix(), range(training.class_count)
        means = np.array([vectors[training.labels == label].mean(axis=0) for label in classes])
        variants = {"order": means[::-1], "threads": means + run.threads / 10}
        return MeansModel(variants.get(self.violation, means), self.violation)

    def restore(self, state, streams, class_count):
        if len(state["means"]) != class_count and self.violation != "trusting":
            raise ValueError("wrong shape")
        return MeansModel(
            state["means"].round() if self.violation == "lossy" else state["means"], self.violation
        )


@dataclass(frozen=True)
class RecallEvaluator(Evaluator):
    violation: str = ""

    def score(self, predictions, weights):
        confusion = predictions.confusion(None if self.violation == "unweighted" else weights)
        recalls = confusion.diagonal() / confusion.sum(axis=1)
        return {"loss": -np.nanmean(recalls), "absent": recalls.mean()}.get(
            self.violation, np.nanmean(recalls)
        )


def check_contract(plugin):
    if isinstance(plugin, Classifier):
        check_classifier(plugin, [Stream("vector", ("a", "b"))])
    else:
        (check_extractor if isinstance(plugin, Extractor) else check_evaluator)(plugin)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (PeakExtractor("hop"), "by its hop"),
        (PeakExtractor("writes"), "must not change its samples"),
        (PeakExtractor("flat"), r"shape \(160,\); expected \(160, 1\)"),
        (PeakExtractor("empty"), r"a single sample, peaks has shape \(0, 1\)"),
        (PeakExtractor("doubles"), "expected float32"),
        (PeakExtractor("log"), "silence, peaks has values that are not finite"),
        (PeakExtractor("random"), "same values again"),
        (PeakExtractor("whole clip"), "beyond its context"),
        (NearestMeanStub("sum"), "sum to 1"),
        (NearestMeanStub("order"), "easy task"),
        (NearestMeanStub("batch"), "that clip alone"),
        (NearestMeanStub("threads"), "any number of threads"),
        (NearestMeanStub("object"), "'owner' cannot be saved"),
        (NearestMeanStub("lossy"), "restored model"),
        (NearestMeanStub("onnx"), "to_onnx must predict the same"),
        (NearestMeanStub("trusting"), "damaged"),
        (RecallEvaluator("loss"), "must score higher"),
        (RecallEvaluator("unweighted"), "n copies"),
        (RecallEvaluator("absent"), "a class has no clip"),
    ],
    ids=str,
)
def test_a_contract_violation_is_named(plugin, message):
    check_contract(type(plugin)())
    with pytest.raises(AssertionError, match=message):
        check_contract(plugin)


@dataclass(frozen=True)
class FrameMeansModel(MeansModel):
    span, stride, focus = 4, 2, 1

    def probabilities(self, features):
        return self.score_vectors([clip.mean(axis=0) for clip in features.frames["frame"]])

    def score_vectors(self, vectors):
        return compute_softmax(-np.abs(np.array(vectors)[:, None] - self.means).sum(axis=2))

    def track(self, frames):
        starts = range(0, len(frames) - self.span + 1, self.stride)
        is_cumulative = self.violation == "cumulative"
        return self.score_vectors(
            [frames[0 if is_cumulative else start : start + self.span].mean(0) for start in starts]
        )


@dataclass(frozen=True)
class FrameMeansClassifier(NearestMeanStub):
    def fit(self, training, run):
        vectors = np.array([clip.mean(axis=0) for clip in training.features.frames["frame"]])
        means = np.array([vectors[training.labels == label].mean(axis=0) for label in range(3)])
        return FrameMeansModel(means, self.violation)

    def restore(self, state, streams, class_count):
        return FrameMeansModel(super().restore(state, streams, class_count).means, self.violation)


def test_a_tracker_must_score_each_window_independently():
    streams = [Stream("frame", ("a", "b"), hop=160)]
    check_classifier(FrameMeansClassifier(), streams)
    with pytest.raises(AssertionError, match="its window alone"):
        check_classifier(FrameMeansClassifier("cumulative"), streams)
