"""The ``cnn`` classifier. Every step of a training clip has the clip's class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from cryctl.classifiers.cnn.model import CnnModel
from cryctl.errors import UsageError, format_list, require_extra
from cryctl.extractors.spectrogram import BANDS, STREAM
from cryctl.plugin.contracts import Classifier, Run, State, Stream, TrainingSet, setting


@dataclass(frozen=True, kw_only=True)
class Cnn(Classifier):
    """Convolutions over a spectrogram, with pooled context from the last few seconds."""

    streams: ClassVar[tuple[str, ...]] = (STREAM.name,)
    normalised: ClassVar[bool] = False

    steps: int = setting(600, "Training steps, each on 40 s of audio.", low=1, high=1_000_000)
    rate: float = setting(0.004, "The peak learning rate.", low=1e-6, high=1)

    def fit(self, training: TrainingSet, run: Run) -> CnnModel:
        if not _is_spectrogram(streams := training.features.streams):
            names = format_list(stream.name for stream in streams)
            raise UsageError(f"cnn takes the stream '{STREAM.name}' and no other, but got {names}.")
        with require_extra("neural", "Training cnn"):
            from cryctl.classifiers.cnn.fitting import fit_network

        return fit_network(training, self.steps, self.rate, run)

    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> CnnModel:
        if not _is_spectrogram(streams):
            names = format_list(stream.name for stream in streams)
            raise ValueError(f"the network's streams are {names}; expected '{STREAM.name}'")
        return CnnModel.from_state(state, class_count)


def _is_spectrogram(streams: Sequence[Stream]) -> bool:
    shapes = [(stream.name, stream.hop, len(stream.columns)) for stream in streams]
    return shapes == [(STREAM.name, STREAM.hop, BANDS)]
