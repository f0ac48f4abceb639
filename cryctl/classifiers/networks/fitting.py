"""Trains an ensemble and converts it to ONNX. Importing it needs the ``neural`` extra."""

import math
from functools import partial

import numpy as np

from cryctl.classifiers.networks.batches import BatchSampler
from cryctl.classifiers.networks.conversion import build_onnx_graph
from cryctl.classifiers.networks.layers import NetworkLoss, initialise_weights
from cryctl.classifiers.networks.settings import NetworkSettings, RecurrentSettings
from cryctl.neural.signature import FRAMES, VECTORS
from cryctl.neural.training import TrainingSchedule, train_network
from cryctl.plugin.contracts import Run, TrainingSet

_EPOCHS = 35
_MIN_STEPS = 300
_WEIGHT_DECAY = 0.2


def fit_network(settings: NetworkSettings, training: TrainingSet, run: Run) -> bytes:
    """Return the graph of the trained ensemble."""

    def report_progress(member: int, fraction: float, note: str) -> None:
        run.progress((member + fraction) / settings.ensemble, note)

    sampler = BatchSampler.from_training_set(settings, training)
    inputs = {VECTORS: sampler.vectors, FRAMES: sampler.frames}
    vector_columns, frame_columns = (each.column_count if each else 0 for each in inputs.values())
    loss = NetworkLoss(isinstance(settings, RecurrentSettings) and settings.clip_loss)
    schedule, ensemble = _build_schedule(settings, len(training.labels)), []
    for member in range(settings.ensemble):
        random = np.random.default_rng([run.seed, member])
        weights = initialise_weights(random, vector_columns, frame_columns, training.class_count)
        ensemble.append(
            train_network(
                weights,
                loss,
                sampler.iter_batches(random),
                schedule,
                partial(report_progress, member),
            )
        )
    front_ends = {name: each.front_end for name, each in inputs.items() if each}
    return build_onnx_graph(ensemble, front_ends, training.features.streams, training.class_count)


def _build_schedule(settings: NetworkSettings, clip_count: int) -> TrainingSchedule:
    epoch_steps, is_adam = math.ceil(clip_count / settings.batch_size), settings.optimiser == "adam"
    return TrainingSchedule(
        steps=settings.epochs * epoch_steps
        if settings.epochs
        else max(_EPOCHS * epoch_steps, _MIN_STEPS),
        rate=settings.rate,
        optimiser=settings.optimiser,
        anneal=is_adam,
        weight_decay=_WEIGHT_DECAY if is_adam else 0,
    )
