"""A fitted learner: a classifier's model, with the host's transforms before and after it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cryctl.calibration import Calibration
from cryctl.plugin.contracts import Doubles, Features, Indices, Model, Region, Stream
from cryctl.training.dataset import Dataset, select_inputs
from cryctl.training.learner import Learner
from cryctl.training.normalisation import Scaling
from cryctl.training.selection import Selection

_SUM_TOLERANCE = 1e-3


@dataclass(frozen=True)
class FittedLearner:
    """Everything that was learnt from one training set."""

    learner: Learner
    class_count: int
    model: Model
    scaling: Scaling | None = None
    selection: Selection | None = None
    members: tuple[FittedLearner, ...] = ()
    calibration: Calibration | None = None

    @property
    def streams(self) -> tuple[Stream, ...]:
        """The streams that the model receives."""
        return get_model_streams(self.learner, self.selection, self.class_count)

    def describe(self, classes: Sequence[str]) -> list[str]:
        """Return the model's description, followed by each member's, indented."""
        with self.learner.classifier.entry.wrap_plugin_errors():
            lines = list(self.model.describe(self.streams, classes))
        for member in self.members:
            lines.append(f"{member.learner.name}:")
            lines += (f"  {line}" for line in member.describe(classes))
        return lines

    def regions(self) -> list[Region]:
        """Return the regions of the model and of its members."""
        with self.learner.classifier.entry.wrap_plugin_errors():
            regions = list(self.model.regions(self.streams))
        return regions + [region for member in self.members for region in member.regions()]

    def predict_probabilities(
        self, features: Features, speakers: ArrayLike | None = None, copies: Sequence[Features] = ()
    ) -> Doubles:
        """Return ``(clips, classes)`` for extracted ``features``.

        Only personal normalisation needs ``speakers``. The probabilities are averaged with those
        of the perturbed ``copies``, each of which is row-aligned with ``features``.
        """
        rows = features
        if copies:
            from cryctl.features.batch import concatenate_features

            rows = concatenate_features([features, *copies])
        codes = None if speakers is None else np.unique(speakers, return_inverse=True)[1]
        probabilities = self.predict_rows(lambda learner: select_inputs(learner, rows, codes))
        return self._combine_copies(probabilities, len(features))

    def predict_clips(self, dataset: Dataset, clips: Indices) -> Doubles:
        """Return ``(clips, classes)`` for some clips of a prepared ``dataset``."""
        copy_count = self.learner.averaged_copies
        probabilities = self.predict_rows(lambda each: dataset.get_inputs(each, clips, copy_count))
        return self._combine_copies(probabilities, len(clips))

    def predict_rows(self, get_inputs: Callable[[Learner], Features]) -> Doubles:
        """Return the uncalibrated probabilities of the rows that ``get_inputs`` returns."""
        features = get_inputs(self.learner)
        if self.scaling:
            features = self.scaling.transform(features, self.learner.max_z_score)
        if self.selection:
            features = self.selection.transform(features)
        member_outputs = [member.predict_rows(get_inputs) for member in self.members]
        features = append_member_streams(features, self.streams, member_outputs)
        entry, expected_shape = self.learner.classifier.entry, (len(features), self.class_count)
        with entry.wrap_plugin_errors():
            probabilities = np.asarray(self.model.probabilities(features), dtype=np.float64)
        if probabilities.shape != expected_shape:
            raise entry.make_contract_error(
                f"its probabilities have the shape {probabilities.shape}; expected {expected_shape}"
            )
        totals = probabilities.sum(axis=1, keepdims=True)
        if not ((probabilities >= 0).all() and (np.abs(totals - 1) < _SUM_TOLERANCE).all()):
            raise entry.make_contract_error("its probabilities are negative or do not sum to 1")
        return np.asarray(probabilities / totals)

    def _combine_copies(self, probabilities: Doubles, clip_count: int) -> Doubles:
        averaged = average_copies(probabilities, clip_count)
        return self.calibration.apply(averaged) if self.calibration else averaged


def average_copies(probabilities: Doubles, clip_count: int) -> Doubles:
    """Return the mean of the consecutive blocks of ``clip_count`` rows."""
    return np.asarray(probabilities.reshape(-1, clip_count, probabilities.shape[1]).mean(axis=0))


def get_model_streams(
    learner: Learner, selection: Selection | None, class_count: int
) -> tuple[Stream, ...]:
    """Return the selected streams, followed by one stream of probabilities for each member."""
    columns = tuple(f"p_{index}" for index in range(class_count))
    return (
        *(selection.select_streams(learner.streams) if selection else learner.streams),
        *(Stream(f"{n}. {member.name}", columns) for n, member in enumerate(learner.members, 1)),
    )


def append_member_streams(
    features: Features, streams: tuple[Stream, ...], member_outputs: Sequence[Doubles]
) -> Features:
    """Add the members' probabilities to ``features``, as the last of ``streams``."""
    member_streams = streams[len(features.streams) :]
    vectors = {
        stream.name: probabilities.astype(np.float32)
        for stream, probabilities in zip(member_streams, member_outputs, strict=True)
    }
    return replace(features, streams=streams, vectors={**features.vectors, **vectors})
