"""The settings of the networks. Vectors feed a dense trunk, and frames a recurrent one."""

from dataclasses import dataclass
from typing import Literal

from cryctl.plugin.contracts import setting

HIDDEN_WIDTH = 64
"""The number of outputs of every hidden layer."""
ENSEMBLE_HELP = "Networks trained from different initial weights; their probabilities are averaged."


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """The settings that all three networks have."""

    ensemble: int = setting(2, ENSEMBLE_HELP, low=1, high=32)
    epochs: int | None = setting(
        None, "Passes over the clips. By default 35, or more to make 300 steps.", low=1
    )
    batch_size: int = setting(32, "Clips per step.", low=1, high=1024)
    rate: float = setting(8e-3, "The peak learning rate.", low=1e-8, high=1)
    optimiser: Literal["adam", "rmsprop"] = setting(
        "adam", "adam: AdamW with warm-up and linear decay. rmsprop: a constant learning rate."
    )
    balance: Literal["sampling", "weights"] = setting(
        "sampling",
        "sampling: sample all classes equally often, and require a wider margin of rare ones. "
        "weights: weight each clip's loss.",
    )
    compress: bool = setting(True, "Compress each column's tails with asinh.")
    augment: bool = setting(True, "Crop training clips, add offsets and drop input columns.")


@dataclass(frozen=True, kw_only=True)
class DenseSettings(NetworkSettings):
    """The settings of a network with a trunk over vectors."""

    dense_dropout: float = setting(0.5, "The dropout rate of dense units.", low=0, high=0.9)


@dataclass(frozen=True, kw_only=True)
class RecurrentSettings(NetworkSettings):
    """The settings of a network with a trunk over frames."""

    lstm_dropout: float = setting(0.25, "The dropout rate of LSTM outputs.", low=0, high=0.9)
    pool: int | None = setting(
        None,
        "Frames pooled into one step, as their mean and standard deviation. By default an 18th of "
        "the median clip, up to 0.25 s.",
        low=1,
        high=1000,
    )
    last_frames: int | None = setting(
        None,
        "Keep only the last so many frames, and left-pad a shorter clip with zeros. "
        "By default clips are whole.",
        low=1,
        high=10_000,
    )
    clip_loss: bool = setting(True, "Give each trunk its own clip-level loss.")
