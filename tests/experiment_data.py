"""Synthetic feature tables, and a classifier that records what the host gives it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import cryctl
from cryctl.plugin.configuration import ConfiguredPlugin
from cryctl.plugin.registry import PluginEntry


def make_feature_table(speaker_count=6, clips_per_speaker=12, column_count=8, separation=1.0):
    """Return two classes that differ by ``separation`` in the columns ``f0`` and ``f1``."""
    rows = np.arange(speaker_count * clips_per_speaker)
    values = np.random.default_rng(0).normal(size=(len(rows), column_count))
    values[:, :2] += separation * (rows[:, None] % 2)
    return pl.DataFrame(values, [f"f{index}" for index in range(column_count)]).with_columns(
        label=np.array(["calm", "cry"])[rows % 2],
        speaker=pl.Series([f"s{index}" for index in rows // clips_per_speaker]),
    )


def get_probabilities(table):
    return table.select("^p_.*$").to_numpy()


def swap_labels(table, condition):
    swapped = pl.col("label").replace({"calm": "cry", "cry": "calm"})
    return table.with_columns(label=pl.when(condition).then(swapped).otherwise("label"))


@dataclass(frozen=True)
class UniformModel(cryctl.Model):
    class_count: int

    def probabilities(self, features):
        return np.full((len(features), self.class_count), 1 / self.class_count)

    def state(self):
        return {}


class SpyClassifier(cryctl.Classifier):
    streams = ("cry",)

    def __init__(self, normalised=False):
        self.normalised, self.training_sets, self.prepared_counts = normalised, [], []

    def prepare(self, features, run):
        self.prepared_counts.append(len(features))

    def fit(self, training, run):
        self.training_sets.append(training)
        return UniformModel(training.class_count)

    def restore(self, state, streams, class_count):
        return UniformModel(class_count)

    def to_plugin(self):
        entry = PluginEntry("classifier", cryctl.Component("spy", "", ""), "cryctl")
        return ConfiguredPlugin(entry, self)
