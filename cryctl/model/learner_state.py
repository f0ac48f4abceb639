"""Converts a fitted learner to and from archive members, whose names start with a prefix."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from cryctl.calibration import Calibration
from cryctl.training.fitted import FittedLearner, get_model_streams
from cryctl.training.learner import Learner
from cryctl.training.normalisation import Scaling
from cryctl.training.selection import Selection

_MAX_FLOAT32 = 1e38


def serialise_learner(fitted: FittedLearner, prefix: str) -> dict[str, Any]:
    """Return the archive members of ``fitted`` and of its ensemble members."""
    learner = fitted.learner
    with learner.classifier.entry.wrap_plugin_errors():
        members = {f"{prefix}/state/{key}": value for key, value in fitted.model.state().items()}
    for index, stream in enumerate(learner.streams):
        if fitted.scaling:
            members[f"{prefix}/mean/{index}"] = fitted.scaling.mean[stream.name]
            members[f"{prefix}/scale/{index}"] = fitted.scaling.scale[stream.name]
        if fitted.selection and not stream.hop:
            members[f"{prefix}/selected/{index}"] = fitted.selection.columns[stream.name]
    if fitted.calibration:
        members |= {f"{prefix}/{key}": value for key, value in asdict(fitted.calibration).items()}
    for index, child in enumerate(fitted.members):
        members |= serialise_learner(child, f"{prefix}/{index}")
    return members


def restore_learner(
    learner: Learner, prefix: str, members: Mapping[str, Any], class_count: int
) -> FittedLearner:
    """Invert ``serialise_learner``, validating every array."""

    def get_vector(name: str, length: int) -> Any:
        values = members[f"{prefix}/{name}"]
        if values.shape != (length,) or values.dtype.kind != "f":
            raise ValueError(
                f"{prefix}/{name} has shape {values.shape} and dtype {values.dtype}; "
                f"expected {length} floats"
            )
        if not (abs(values) < _MAX_FLOAT32).all():
            raise ValueError(f"{prefix}/{name} has values that are not finite in float32")
        return values

    def get_stream_vectors(kind: str) -> dict[str, Any]:
        return {
            stream.name: get_vector(f"{kind}/{index}", len(stream.columns)).astype(np.float32)
            for index, stream in enumerate(streams)
        }

    streams = learner.streams
    if len({stream.name for stream in streams}) < len(streams):
        raise ValueError(f"{prefix} lists a stream twice")
    children = tuple(
        restore_learner(child, f"{prefix}/{index}", members, class_count)
        for index, child in enumerate(learner.members)
    )
    scaling = selection = calibration = None
    if learner.normalise == "global":
        scaling = Scaling(get_stream_vectors("mean"), get_stream_vectors("scale"))
    if learner.select:
        selection = Selection(
            {
                stream.name: members[f"{prefix}/selected/{index}"]
                for index, stream in enumerate(streams)
                if not stream.hop
            }
        )
    if learner.calibrate:
        calibration = Calibration(
            get_vector("power", class_count), get_vector("shift", class_count)
        )
    state = select_members(members, f"{prefix}/state/")
    model_streams = get_model_streams(learner, selection, class_count)
    model = learner.classifier.plugin.restore(state, model_streams, class_count)
    return FittedLearner(learner, class_count, model, scaling, selection, children, calibration)


def select_members(members: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Return the members whose names start with ``prefix``, with the prefix removed."""
    return {
        name.removeprefix(prefix): value
        for name, value in members.items()
        if name.startswith(prefix)
    }
