"""The three networks of Huckvale (2018), section 3.4."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from cryctl.classifiers.networks.model import NetworkModel
from cryctl.classifiers.networks.settings import (
    ENSEMBLE_HELP,
    DenseSettings,
    NetworkSettings,
    RecurrentSettings,
)
from cryctl.errors import require_extra
from cryctl.plugin.contracts import Classifier, Model, Run, State, Stream, TrainingSet, setting

_PAPER = {
    "ensemble": 1,
    "epochs": 30,
    "batch_size": 32,
    "rate": 1e-3,
    "optimiser": "rmsprop",
    "balance": "weights",
    "compress": False,
    "augment": False,
}
_PAPER_DENSE = {"dense_dropout": 0.25}
_PAPER_RECURRENT = {"lstm_dropout": 0.25, "pool": 1, "last_frames": 500, "clip_loss": False}


class NetworkClassifier(NetworkSettings, Classifier):
    """Trains with JAX, and stores the result as ONNX."""

    def fit(self, training: TrainingSet, run: Run) -> Model:
        with require_extra("neural", "Training a network"):
            from cryctl.classifiers.networks.fitting import fit_network
        graph = fit_network(self, training, run)
        return NetworkModel(graph, training.features.streams, training.class_count)

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> Model:
        return NetworkModel(state["network"], streams, class_count)


@dataclass(frozen=True, kw_only=True)
class Mlp(DenseSettings, NetworkClassifier):
    """Vectors → 64 → 64 → classes, with tanh."""

    streams = ("compare",)
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": _PAPER | _PAPER_DENSE}

    ensemble: int = setting(3, ENSEMBLE_HELP, low=1, high=32)


@dataclass(frozen=True, kw_only=True)
class Bilstm(RecurrentSettings, NetworkClassifier):
    """Two bidirectional layers of 32 units per direction, and the mean of each step's softmax."""

    streams = ("compare_frames",)
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": _PAPER | _PAPER_RECURRENT}


@dataclass(frozen=True, kw_only=True)
class Combined(RecurrentSettings, DenseSettings, NetworkClassifier):
    """Both trunks, concatenated after their second layers."""

    streams = ("compare", "compare_frames")
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": _PAPER | _PAPER_DENSE | _PAPER_RECURRENT
    }
