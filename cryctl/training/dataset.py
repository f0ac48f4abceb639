"""The features and labels of a set of clips, with the preprocessing that all folds share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cryctl.plugin.contracts import Features, Indices, Run
from cryctl.training.learner import Learner
from cryctl.training.normalisation import normalise_by_speaker

MAX_CLASSES = 1000
UNLABELLED = -1


@dataclass(frozen=True)
class Dataset:
    """Clips to train on and to predict. Each array has one entry per clip."""

    features: Features
    """One row per clip, followed by one such block of rows for each perturbed copy."""
    classes: tuple[str, ...]
    labels: Indices
    """An index into ``classes``, or ``UNLABELLED``."""
    speakers: Indices
    """A speaker code; a recording code where the speaker is unknown."""
    recordings: Indices
    inputs: tuple[tuple[object, Features], ...] = ()
    """The results of ``prepare_inputs``, by key. Plugins need not be hashable."""

    def prepare_inputs(self, learners: Iterable[Learner], run: Run) -> Dataset:
        """Return the dataset with the label-free preprocessing of ``learners`` and their members.

        Learners with the same streams, normalisation and preparation key share one result.
        Results from an earlier call are reused if needed, and dropped otherwise.
        """
        inputs: list[tuple[object, Features]] = []
        for learner in (member for root in learners for member in root.iter_learners()):
            key = _get_input_key(learner)
            if _find_inputs(inputs, key) is not None:
                continue
            features = _find_inputs(self.inputs, key)
            if features is None:
                features = select_inputs(learner, self.features, self.speakers)
                if learner.has_shared_inputs:
                    features = prepare_features(learner, features, run)
            inputs.append((key, features))
        return replace(self, inputs=tuple(inputs))

    def get_inputs(self, learner: Learner, clips: Indices, copy_count: int) -> Features:
        """Return the prepared rows of ``clips``, then of their first ``copy_count`` copies."""
        features = _find_inputs(self.inputs, _get_input_key(learner))
        assert features is not None, "prepare_inputs was not called for this learner"
        rows = expand_rows(clips, len(self.labels), copy_count)
        is_whole = np.array_equal(rows, np.arange(len(self.features)))
        return features if is_whole else features.take(rows)


def expand_rows(clips: Indices, clip_count: int, copy_count: int) -> Indices:
    """Return the rows of ``clips`` and of their copies, in blocks of ``clip_count`` rows."""
    return (clips + clip_count * np.arange(1 + copy_count)[:, None]).ravel()


def select_inputs(learner: Learner, features: Features, speakers: Indices | None) -> Features:
    """Return the streams of ``learner``, normalised per speaker if it asks for that."""
    selected = Features(
        learner.streams,
        {s.name: features.vectors[s.name] for s in learner.streams if not s.hop},
        {s.name: features.frames[s.name] for s in learner.streams if s.hop},
    )
    if learner.normalise != "personal":
        return selected
    assert speakers is not None
    return normalise_by_speaker(selected, speakers, learner.max_z_score)


def prepare_features(learner: Learner, features: Features, run: Run) -> Features:
    """Return ``features`` with the result of the classifier's ``prepare``."""
    entry = learner.classifier.entry
    with entry.wrap_plugin_errors():
        prepared = learner.classifier.plugin.prepare(features, run)
        if prepared is not None and len(prepared) != len(features):
            raise entry.make_contract_error(
                f"it prepared {len(prepared)} rows for {len(features)} clips"
            )
    return replace(features, prepared=prepared)


def _get_input_key(learner: Learner) -> object:
    preparation = None
    if learner.has_shared_inputs:
        with learner.classifier.entry.wrap_plugin_errors():
            preparation = learner.classifier.name, learner.classifier.plugin.get_preparation_key()
    stream_names = [stream.name for stream in learner.streams]
    return stream_names, learner.normalise == "personal", learner.max_z_score, preparation


def _find_inputs(inputs: Iterable[tuple[object, Features]], key: object) -> Features | None:
    return next((features for other, features in inputs if other == key), None)
