"""A small classification tree: Huckvale (2018), section 2.

Node 0 is the root, children come after their parent, and a leaf has -1 for its children.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from cryctl.evaluators.counts import Uar
from cryctl.extractors.cry import MEASURES, PAPER_MEASURES
from cryctl.plugin.contracts import (
    Classifier,
    Doubles,
    Features,
    Floats,
    Indices,
    Model,
    Predictions,
    Run,
    State,
    Stream,
    TrainingSet,
    setting,
)

_MAX_LEAVES = 1000
_LEAVES_PER_CLASS = (1, 1.5, 2, 3, 4, 6)
_LEAVES_PER_CLASS_UNTUNED = 2
_MIN_LEAF_CLASS_FRACTION = 0.05


@dataclass(frozen=True)
class DecisionTree(Model):
    """Sends a clip to the first child where its value is at most the threshold."""

    columns: Indices
    thresholds: Doubles
    children: Indices
    """``(nodes, 2)``."""
    shares: Doubles
    """``(nodes, classes)``: class probabilities under a uniform prior."""
    clips: Indices

    def probabilities(self, features: Features) -> Doubles:
        return self.shares[self.find_leaves(features.matrix())]

    def find_leaves(self, matrix: Floats) -> Indices:
        """Return the leaf index of each row."""
        nodes = np.zeros(len(matrix), np.intp)
        while len(rows := np.flatnonzero(self.children[nodes, 0] >= 0)):
            at = nodes[rows]
            above = matrix[rows, self.columns[at]] > self.thresholds[at]
            nodes[rows] = self.children[at, above.astype(np.intp)]
        return nodes

    def state(self) -> State:
        return dict(vars(self))

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        names = [column for stream in streams for column in stream.columns]
        lines = []
        stack = [(0, "", "", "all clips")]
        while stack:
            node, branch, indent, condition = stack.pop()
            below, above = self.children[node]
            if below < 0:
                best = self.shares[node].argmax()
                share, count = self.shares[node, best], self.clips[node]
                clips = f"{count} clip" + "s" * int(count != 1)
                lines.append(f"{branch}{condition} → {classes[best]} (p = {share:.2f}, {clips})")
                continue
            lines.append(branch + condition)
            name = names[self.columns[node]]
            threshold = np.format_float_positional(
                self.thresholds[node], 4, fractional=False, trim="-"
            )
            stack.append((above, f"{indent}└─ ", f"{indent}   ", f"{name} > {threshold}"))
            stack.append((below, f"{indent}├─ ", f"{indent}│  ", f"{name} ≤ {threshold}"))
        return lines


@dataclass(frozen=True)
class Cart(Classifier):
    """A readable decision tree on six cry measures."""

    streams = ("cry",)
    normalised = False
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {"measures": "paper"}}

    measures: Literal["paper", "all"] = setting(
        "paper", "Which columns of the cry stream to use: the paper's six, or all."
    )
    leaves: int | None = setting(
        None,
        "The maximum number of leaves; by default, chosen on the training speakers.",
        low=2,
        high=_MAX_LEAVES,
    )

    def fit(self, training: TrainingSet, run: Run) -> Model:
        leaves = self.leaves or self._select_leaf_count(training, run)
        return self._fit_tree(training, np.arange(len(training.labels)), leaves, run.seed)

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> Model:
        columns, children, clips = (
            np.asarray(state[name]).astype(np.intp, casting="same_kind")
            for name in ("columns", "children", "clips")
        )
        thresholds, shares = (np.asarray(state[n], np.float64) for n in ("thresholds", "shares"))
        nodes = len(columns)
        if not 0 < nodes < 2 * _MAX_LEAVES:
            raise ValueError(f"the tree has {nodes} nodes; expected 1 to {2 * _MAX_LEAVES - 1}")
        expected_shapes = dict.fromkeys(("columns", "thresholds", "clips"), (nodes,))
        for name, shape in {
            **expected_shapes,
            "children": (nodes, 2),
            "shares": (nodes, class_count),
        }.items():
            if np.shape(state[name]) != shape:
                raise ValueError(f"{name} has shape {np.shape(state[name])}; expected {shape}")
        parents = np.flatnonzero(children[:, 0] >= 0)
        has_one_parent = np.array_equal(np.sort(children[parents], axis=None), np.arange(1, nodes))
        if not has_one_parent or (children[parents] <= parents[:, None]).any():
            raise ValueError("children is not a tree; expected one earlier parent for each node")
        width = sum(len(stream.columns) for stream in streams)
        if not ((columns >= 0) & (columns < width) & np.isfinite(thresholds)).all():
            raise ValueError(f"expected columns from 0 to {width - 1}, with finite thresholds")
        if not ((shares >= 0).all() and np.allclose(shares.sum(axis=1), 1)):
            raise ValueError("expected non-negative shares that sum to 1 in each row")
        return DecisionTree(columns, thresholds, children, shares, clips)

    def _select_leaf_count(self, training: TrainingSet, run: Run) -> int:
        """Return the number of leaves with the best UAR on held-out speakers; ties go to fewer."""
        if not training.splits:
            return min(_LEAVES_PER_CLASS_UNTUNED * training.class_count, _MAX_LEAVES)
        sizes = [min(round(n * training.class_count), _MAX_LEAVES) for n in _LEAVES_PER_CLASS]
        matrix = training.features.matrix()
        labels = np.concatenate([training.labels[held_out] for _, held_out in training.splits])
        scores: list[float] = []
        for size in sizes:
            parts = []
            for rows, held_out in training.splits:
                run.progress(len(scores) / len(sizes), f"{size} leaves")
                tree = self._fit_tree(training, rows, size, run.seed)
                parts.append(tree.shares[tree.find_leaves(matrix[held_out])])
            shares = np.concatenate(parts)
            predictions = Predictions(labels, shares.argmax(axis=1), shares)
            scores.append(Uar().score(predictions, np.ones(len(labels))))
        return sizes[np.argmax(scores)]

    def _fit_tree(
        self, training: TrainingSet, rows: Indices, leaves: int, seed: int
    ) -> DecisionTree:
        from sklearn.tree import DecisionTreeClassifier

        selected = self._select_columns(training.features.streams)
        estimator = DecisionTreeClassifier(
            max_leaf_nodes=leaves,
            class_weight="balanced",
            min_weight_fraction_leaf=_MIN_LEAF_CLASS_FRACTION / training.class_count,
            random_state=seed % 2**32,
        )
        estimator.fit(training.features.matrix()[np.ix_(rows, selected)], training.labels[rows])
        tree = estimator.tree_
        clips = tree.n_node_samples.astype(np.intp)
        # Additive smoothing with one pseudo-count keeps probabilities away from 0 and 1.
        counts = tree.value[:, 0] * clips[:, None] + 1 / training.class_count
        return DecisionTree(
            columns=selected[np.maximum(tree.feature, 0)],
            thresholds=tree.threshold.copy(),
            children=np.stack([tree.children_left, tree.children_right], axis=1),
            shares=counts / counts.sum(axis=1, keepdims=True),
            clips=clips,
        )

    def _select_columns(self, streams: Sequence[Stream]) -> Indices:
        extra_columns = {
            ("cry", measure.column) for measure in MEASURES if measure not in PAPER_MEASURES
        }
        is_selected = [
            self.measures == "all" or (stream.name, column) not in extra_columns
            for stream in streams
            for column in stream.columns
        ]
        # --select may have kept none of the six.
        return np.flatnonzero(is_selected) if any(is_selected) else np.arange(len(is_selected))
