"""The contracts between the host and its plugins.

Samples are mono float32 at ``RATE``, with full scale ±1. A vector stream has one float32 row per
clip. A frame stream has one ``(frames, columns)`` float32 array per clip, with at least one frame.
Classes are indexed from 0. A plugin is a frozen dataclass whose fields are its settings. The host
calls it from several threads at once, and pickles it to send it to a cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from cryctl.probabilities import compute_balanced_weights

RATE = 16_000

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Split = tuple[Indices, Indices]
"""The training rows and the held-out rows."""
type State = Mapping[str, Any]
"""Each value is a numeric array, an ONNX graph as ``bytes``, or a JSON value."""


def setting[T](default: T, help: str, *, low: float | None = None, high: float | None = None) -> T:
    """Declare a plugin's setting as a dataclass field.

    Its type is ``bool``, ``int``, ``float``, ``str``, a ``Literal``, a ``tuple[X, ...]`` of one of
    those, or any of them ``| None``.

    Args:
        default: The default value.
        help: The description that ``cryctl plugins NAME`` shows.
        low: The minimum of a number, inclusive.
        high: The maximum of a number, inclusive.
    """
    return field(default=default, metadata={"help": help, "low": low, "high": high})


@dataclass(frozen=True)
class Measure:
    """Presentation metadata for one column of a vector stream."""

    column: str
    title: str
    unit: str = ""
    missing_if_zero: str | None = None
    """The column of the same stream that is 0 when this one could not be measured."""
    primary: bool = True
    """Whether ``describe`` lists it first and uses it to select a typical clip."""
    help: str = ""


@dataclass(frozen=True)
class MeasuredSegment:
    """One unit of sound in a clip, such as a single cry, in seconds from the clip's start."""

    start: float
    end: float
    values: Mapping[str, float]
    """By column of the extractor's vector streams. A missing measure is omitted."""
    pitch_hz: Floats | None = None
    """A contour at equal steps from ``start`` to ``end``, 0 where unvoiced, for spectrograms."""


@dataclass(frozen=True)
class Stream:
    """One output of an extractor."""

    name: str
    columns: tuple[str, ...]
    hop: int | None = None
    """Samples from one frame to the next; ``None`` for one vector per clip."""
    bands_hz: tuple[float, ...] | None = None
    """Each column's centre frequency, if the columns are frequency bands."""
    context: int | None = None
    """Frame ``t`` depends only on the samples within this many of sample ``t * hop``, so the frames
    of a long recording can be computed in blocks. ``None``: it may depend on the whole clip."""
    measures: tuple[Measure, ...] = ()
    """Titles, units and missing-value rules for any of a vector stream's columns."""

    def mask_missing(self, values: Floats) -> Floats:
        """Return ``values``, of shape ``(clips, columns)``, with NaN for missing measures."""
        masked = values.copy() if self.measures else values
        for measure in self.measures:
            if measure.missing_if_zero is not None:
                is_missing = values[:, self.columns.index(measure.missing_if_zero)] == 0
                masked[is_missing, self.columns.index(measure.column)] = np.nan
        return masked


@dataclass(frozen=True)
class Features:
    """The stream values of a set of clips."""

    streams: tuple[Stream, ...]
    vectors: Mapping[str, Floats] = field(default_factory=dict)
    """By stream name, ``(clips, columns)``."""
    frames: Mapping[str, Sequence[Floats]] = field(default_factory=dict)
    """By stream name, one ``(frames, columns)`` array per clip."""
    prepared: NDArray[Any] | None = None
    """These clips' rows of ``Classifier.prepare``. Always set in ``fit``. A model receives them
    only in cross-validation, and must return the same probabilities without them."""

    @classmethod
    def of(cls, streams: Sequence[Stream], clips: Sequence[Mapping[str, Floats]]) -> Features:
        """Combine the results of ``Extractor.extract``, one per clip."""
        return cls(
            tuple(streams),
            {s.name: np.stack([clip[s.name] for clip in clips]) for s in streams if not s.hop},
            {s.name: [clip[s.name] for clip in clips] for s in streams if s.hop},
        )

    def __len__(self) -> int:
        name = self.streams[0].name
        return len(self.vectors[name] if name in self.vectors else self.frames[name])

    def matrix(self) -> Floats:
        """Return the vector streams concatenated by column, in the order of ``streams``."""
        parts = [self.vectors[stream.name] for stream in self.streams if not stream.hop]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def take(self, rows: Indices) -> Features:
        """Return the clips at ``rows``."""
        return Features(
            self.streams,
            {name: values[rows] for name, values in self.vectors.items()},
            {name: [clips[row] for row in rows] for name, clips in self.frames.items()},
            None if self.prepared is None else self.prepared[rows],
        )


@dataclass(frozen=True)
class Run:
    """The seed, thread limit and progress callback of one call to a classifier."""

    seed: int = 0
    threads: int = 1
    """The maximum number of threads. The result must not depend on it."""
    progress: Callable[[float, str], None] = lambda fraction, note: None
    """Call it at least once a second with the fraction completed and a short note, such as the
    loss. It raises after the user has interrupted the run; do not catch that exception."""


@dataclass(frozen=True)
class TrainingSet:
    """The training clips of one fold. Each of the two or more classes has a clip."""

    features: Features
    labels: Indices
    class_count: int
    speakers: Indices
    """Each clip's speaker index; its recording's, if speakers are unknown."""
    splits: Sequence[Split]
    """Inner splits for tuning, early stopping and calibration, by speaker if there are enough.
    Every training side has every class; a held-out side may not. A tiny set may have no split."""

    def balanced_weights(self) -> Doubles:
        """Return one weight per clip, with mean 1, such that every class has equal weight."""
        return compute_balanced_weights(self.labels)


@dataclass(frozen=True)
class Region:
    """A time-frequency region of a frame stream that a model uses, and its importance."""

    stream: str
    first_column: int
    last_column: int
    seconds: float
    weight: float


class Plugin:
    """The base class of extractors, classifiers and evaluators."""

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Named sets of settings, for ``--preset``."""


class Extractor(Plugin, ABC):
    """Computes streams from one clip's samples."""

    version: ClassVar[int] = 1
    """Increment it whenever the values change, so that older tables and models are not mixed in."""

    @abstractmethod
    def streams(self) -> Sequence[Stream]:
        """Describe what ``extract`` returns."""

    @abstractmethod
    def extract(self, samples: Floats) -> Mapping[str, Floats]:
        """Return finite values for every stream, even for silence or a single sample."""

    def to_onnx(self) -> bytes | None:
        """Return the extractor as an ONNX graph of opset 17 for ``export``, or ``None``.

        Only an extractor of one frame stream can have one. It maps ``samples``, ``(samples,)``,
        to ``frames``, ``(frames, columns)``, as ``extract`` does.
        """
        return None

    def measure_segments(self, samples: Floats) -> Sequence[MeasuredSegment] | None:
        """Return the clip's segments in time order, or ``None`` if there is no segmentation."""
        return None

    def diagnose_measures(self, measures: Mapping[str, Doubles]) -> Sequence[str]:
        """Return notes for ``describe``, given each column over a corpus, NaN where missing."""
        return ()


@runtime_checkable
class Tracker(Protocol):
    """A model of one frame stream that scores overlapping windows in a single pass."""

    span: int
    """The number of frames in a window."""
    stride: int
    """The number of frames from one window to the next."""
    focus: int
    """The offset in its window of the ``stride`` frames that a score describes."""

    def track(self, frames: Floats) -> NDArray[np.floating[Any]]:
        """Return the probabilities of every complete window, ``(windows, classes)``."""


class Model(ABC):
    """A fitted classifier."""

    @abstractmethod
    def probabilities(self, features: Features) -> NDArray[np.floating[Any]]:
        """Return ``(clips, classes)``. Each row sums to 1 and depends only on its own clip."""

    @abstractmethod
    def state(self) -> State:
        """Return everything that ``Classifier.restore`` needs."""

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        """Return lines of plain text that summarise the model, for ``inspect``."""
        return ()

    def regions(self, streams: Sequence[Stream]) -> Sequence[Region]:
        """Return the regions of its frame streams that the model uses, for reports."""
        return ()

    def get_tracker(self) -> Tracker | None:
        """Return a one-pass scorer for ``detect``: by default the model itself, if it is one."""
        return self if isinstance(self, Tracker) else None

    def to_onnx(self) -> bytes | None:
        """Return the model as an ONNX graph of opset 17 for ``export``, or ``None``.

        The graph of a model with a tracker maps ``frames``, ``(frames, columns)``, to ``track``,
        as ``Tracker.track`` does. Any other graph scores one clip: it maps ``vectors``,
        ``(1, columns)``, and ``frames``, each the concatenated streams of that kind, to
        ``probabilities``, ``(1, classes)``.
        """
        return None


class Classifier(Plugin, ABC):
    """Fits a model to features, labels and speakers."""

    streams: ClassVar[tuple[str, ...]] = ()
    """The default streams. Users may replace vectors with vectors, and frames with frames."""
    normalised: ClassVar[bool] = True
    """Whether the host converts the streams to z-scores unless ``--normalise`` is given."""
    max_classes: ClassVar[int | None] = None
    """The most classes that it can fit in reasonable time. The host refuses more at once."""

    def members(self) -> Sequence[str]:
        """Name other classifiers, as in ``--plugin``, whose probabilities are inputs to this one.

        Each becomes a vector stream with one column per class. In ``fit`` its values are
        out-of-fold predictions.
        """
        return ()

    def prepare(self, features: Features, run: Run) -> NDArray[Any] | None:
        """Precompute what all folds share: one row per clip, which depends only on that clip."""
        return None

    def get_preparation_key(self) -> object:
        """Return the settings that ``prepare`` depends on, so that ``--tune`` can share it."""
        return self

    @abstractmethod
    def fit(self, training: TrainingSet, run: Run) -> Model:
        """Train a model. The same training set and seed give the same model."""

    @abstractmethod
    def restore(self, state: State, streams: Sequence[Stream], class_count: int) -> Model:
        """Rebuild a model without importing a training library.

        The state comes from an untrusted file. Raise ``ValueError`` if it is invalid. The host also
        reports ``KeyError``, ``IndexError`` and ``TypeError`` as a damaged file.
        """


@dataclass(frozen=True)
class Predictions:
    """Held-out predictions, pooled over folds."""

    labels: Indices
    predicted: Indices
    probabilities: Doubles
    """``(clips, classes)``. A class may have no clip in ``labels``."""

    def confusion(self, weights: Doubles | None = None) -> Doubles:
        """Count clips by true class (rows) and predicted class (columns)."""
        size = self.probabilities.shape[1]
        counts = np.bincount(self.labels * size + self.predicted, weights, size * size)
        return counts.reshape(size, size).astype(np.float64)


class Evaluator(Plugin, ABC):
    """Scores predictions; higher is better."""

    optimistic: ClassVar[bool] = False
    """Whether the score is tuned on the clips that it scores."""
    needs_probabilities: ClassVar[bool] = False

    def adjust(self, predictions: Predictions) -> Predictions:
        """Precompute whatever is too slow to repeat for each bootstrap sample."""
        return predictions

    @abstractmethod
    def score(self, predictions: Predictions, weights: Doubles) -> float:
        """Score the clips, counting each as many times as its weight, which may be 0."""
