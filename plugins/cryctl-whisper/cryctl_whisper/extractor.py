"""Pools every layer of Whisper's encoder over a clip."""

import math
import threading
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from cryctl import RATE, Extractor, Floats, Stream, setting
from cryctl.onnx_session import Session
from cryctl_whisper.spectrogram import compute_log_mel
from cryctl_whisper.weights import RELEASES, locate_weights

_load_lock = threading.Lock()


@dataclass(frozen=True)
class Whisper(Extractor):
    """Each layer's mean and standard deviation over time, without Whisper's padding to 30 s."""

    model: Literal["tiny", "base", "small"] = setting(
        "small", "The weights: openai/whisper-tiny, -base or -small."
    )
    precision: Literal["int8", "float32"] = setting(
        "int8", "The numeric type; int8 is over twice as fast and scores about the same."
    )
    piece_seconds: float = setting(
        10.0, "Longer clips are cut into equal pieces of at most this length.", low=1, high=30
    )

    def streams(self) -> list[Stream]:
        release = RELEASES[self.model]
        columns = tuple(
            f"whisper_layer{layer + 1}_{statistic}_{unit}"
            for layer in range(release.layer_count)
            for statistic in ("mean", "std")
            for unit in range(release.width)
        )
        return [Stream("whisper", columns)]

    def extract(self, samples: Floats) -> dict[str, Floats]:
        with _load_lock:
            session = _load_encoder(self.model, self.precision)
        sums = np.zeros((len(session.outputs), 2, RELEASES[self.model].width))
        step_count = 0
        for piece in np.array_split(samples, math.ceil(len(samples) / (self.piece_seconds * RATE))):
            layers = session.run({"mel": compute_log_mel(piece)[None]}).values()
            for layer_sums, layer in zip(sums, layers, strict=True):
                values = layer[0].astype(np.float64)
                layer_sums += values.sum(axis=0), np.einsum("tu,tu->u", values, values)
            step_count += len(values)
        mean, mean_square = sums[:, 0] / step_count, sums[:, 1] / step_count
        deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))
        return {"whisper": np.hstack([mean, deviation]).ravel().astype(np.float32)}


@cache
def _load_encoder(model: str, precision: str) -> Session:
    # Importing onnx is slow, and a table that already holds the stream needs no encoder.
    from cryctl_whisper.encoder import build_encoder_graph

    release = RELEASES[model]
    return Session(
        build_encoder_graph(release, locate_weights(release), int8=precision == "int8"),
        trusted=True,
    )
