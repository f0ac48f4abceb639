"""Ruvolo's "Intermediate Aggregation" (2010, section 3.1), after Casagrande et al. (2005).

A detector is discrete AdaBoost over decision stumps, each a threshold on one box filter at one
moment (a position in a clip). Training moments have their clip's label. A detector's output is
averaged over the clip, and logistic regression combines the detectors of the class splits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, ClassVar, Literal

import numpy as np

from cryctl import _native
from cryctl.classifiers.adaboost import fit_adaboost
from cryctl.classifiers.class_splits import PAPER_SPLIT_COUNT, generate_class_splits
from cryctl.classifiers.logistic import Logistic
from cryctl.classifiers.stbf.filters import BoxFilter, FilterCodes, ignore_progress
from cryctl.classifiers.validation import check_array
from cryctl.errors import UsageError
from cryctl.plugin.contracts import (
    RATE,
    Classifier,
    Doubles,
    Features,
    Floats,
    Indices,
    Model,
    Run,
    State,
    Stream,
    TrainingSet,
    setting,
)

_OUTPUT_HOP = RATE // 20
"""Samples from one output to the next: 50 ms."""
_MAX_KERNEL_FRAMES = 32
_KERNEL_SETS = {"two": (1, 3), "three": (1, 3, 0), "six": range(6)}
"""Indices into ``BOX_KERNELS``: 1 and 3 lie along time, and 0 is the contrast across frequency."""
_POOL_SIZE = 512
_RIDGE = 2.0
_LEVEL_FLOOR = 1.0
"""One sone is added to a band's mean level, so that noise in a quiet band is not amplified."""
_BATCH_CLIPS = 512


@dataclass(frozen=True)
class Intermediate(Classifier):
    """Box filters without STBF's learnt statistic over the long time scale."""

    kernels: Literal["six", "three", "two"] = setting(
        "six", "STBF's six kernels, Casagrande's two, or those plus a contrast across frequency."
    )
    rounds: int = setting(100, "Decision stumps per detector.", low=1, high=2000)
    moments: int = setting(8192, "Training moments, balanced by class.", low=16, high=100_000)
    relative: bool = setting(
        True, "Divide each band by its mean level in the clip; the paper does not."
    )
    shrinkage: float = setting(0.7, "The learning rate; plain AdaBoost has 1.", low=1e-4, high=1)
    # More candidates fit the training speakers better, and other speakers worse.
    candidates: int | None = setting(
        64, "Random stumps evaluated per round; none searches all of them.", low=1, high=4096
    )

    streams = ("sones_32",)
    normalised = False
    max_classes: ClassVar[int | None] = 500
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"kernels": "three", "relative": False, "shrinkage": 1.0, "candidates": None}
    }

    def fit(self, training: TrainingSet, run: Run) -> IntermediateModel:
        generator = np.random.default_rng(run.seed)
        stream = _get_single_stream(training.features.streams)
        clips = training.features.frames[stream.name]
        weights = training.balanced_weights()
        moment_counts = generator.multinomial(self.moments, weights / weights.sum())
        pool = _sample_filters(stream, _KERNEL_SETS[self.kernels], generator)
        splits = generate_class_splits(training.class_count, seed=run.seed)
        indices, thresholds, votes = fit_adaboost(
            _sample_outputs(clips, moment_counts, pool, self.relative, generator),
            splits[:, training.labels.repeat(moment_counts)],
            generator,
            run,
            round_count=self.rounds,
            shrinkage=self.shrinkage,
            candidate_count=self.candidates,
        )

        detectors = StumpDetectors(pool[indices], thresholds, votes, self.relative)
        scores = detectors.compute_scores(training.features, run)
        scale = scores.std(axis=0) + 1e-3
        logistic = Logistic.fit(
            scores / scale, training.labels, training.class_count, ridge=_RIDGE, weights=weights
        )
        coefficients = logistic.coefficients / np.append(scale, 1)[:, None]
        return IntermediateModel(detectors, Logistic(coefficients))

    def restore(
        self, state: State, streams: Sequence[Stream], class_count: int
    ) -> IntermediateModel:
        votes = check_array(state, "votes", np.float32, (None, self.rounds), limit=1e3)
        if len(votes) > (max_count := max(PAPER_SPLIT_COUNT, class_count)):
            raise ValueError(f"votes has {len(votes)} detectors; expected at most {max_count}")
        thresholds = check_array(state, "thresholds", np.float32, votes.shape)
        filters = check_array(state, "filters", np.uint32, (*votes.shape, len(BoxFilter._fields)))
        detectors = StumpDetectors(filters, thresholds, votes, self.relative)
        # Scoring one frame makes the native code validate the filters.
        frame = {stream.name: np.zeros((1, len(stream.columns)), np.float32) for stream in streams}
        detectors.compute_scores(Features.of(streams, [frame]), Run())
        return IntermediateModel(detectors, Logistic.restore(state, len(votes), class_count))


@dataclass(frozen=True)
class StumpDetectors:
    """Each array has one row per detector and one column per round."""

    filters: FilterCodes
    thresholds: Floats
    votes: Floats
    relative: bool

    def compute_scores(self, features: Features, run: Run) -> Doubles:
        """Return ``(clips, detectors)``: the summed votes of active stumps, averaged over time."""
        stream = _get_single_stream(features.streams)
        scores = []
        for batch in batched(features.frames[stream.name], _BATCH_CLIPS, strict=False):
            rates = _native.compute_stump_rates(
                [_normalise_levels(clip, self.relative) for clip in batch],
                len(stream.columns),
                self.filters.reshape(self.votes.size, -1),
                self.thresholds.ravel().tolist(),
                run.threads,
                lambda fraction: run.progress(1, "averaging over the clips"),
            )
            by_detector = rates.reshape(-1, *self.votes.shape)
            scores.append(np.einsum("cdr,dr->cd", by_detector, self.votes, dtype=np.float64))
        return np.concatenate(scores)


@dataclass(frozen=True)
class IntermediateModel(Model):
    """The detectors, and the logistic regression that combines them."""

    detectors: StumpDetectors
    logistic: Logistic

    def probabilities(self, features: Features) -> Doubles:
        return self.logistic.probabilities(self.detectors.compute_scores(features, Run()))

    def state(self) -> State:
        arrays = {key: getattr(self.detectors, key) for key in ("filters", "thresholds", "votes")}
        return {**arrays, **self.logistic.state()}

    def describe(self, streams: Sequence[Stream], classes: Sequence[str]) -> Sequence[str]:
        detector_count, round_count = self.detectors.votes.shape
        return [f"Detectors: {detector_count}. Stumps in each: {round_count}."]


def _get_single_stream(streams: Sequence[Stream]) -> Stream:
    if len(streams) != 1 or not streams[0].hop:
        names = ", ".join(stream.name for stream in streams)
        raise UsageError(
            f"intermediate got the features {names}; expected one frame stream, such as sones_32."
        )
    return streams[0]


def _normalise_levels(frames: Floats, relative: bool) -> Floats:
    """If ``relative``, remove each band's constant gain, which the voice and microphone cause."""
    levels = np.abs(frames).mean(axis=0, dtype=float) + _LEVEL_FLOOR if relative else 1
    return np.ascontiguousarray(frames / np.asarray(levels, np.float32), np.float32)


def _sample_filters(
    stream: Stream, kernels: Sequence[int], generator: np.random.Generator
) -> FilterCodes:
    """Sample the pool, with log-uniform cell sizes."""
    column_count = len(stream.columns)
    interval = min(max(round(_OUTPUT_HOP / (stream.hop or 1)), 1), _native.BOX_MAX_INTERVAL)
    template = BoxFilter(*[0] * len(BoxFilter._fields))._replace(
        interval=interval, end=100, statistic=_native.BOX_MEAN
    )
    usable = [kernel for kernel in kernels if len(_native.BOX_KERNELS[kernel]) <= column_count]
    pool = []
    for kernel in generator.choice(usable, _POOL_SIZE).tolist():
        row_count, step_count = np.shape(_native.BOX_KERNELS[kernel])
        height = int((column_count // row_count + 1) ** generator.random())
        length = int((_MAX_KERNEL_FRAMES // step_count + 1) ** generator.random())
        first_column = int(generator.integers(column_count - row_count * height + 1))
        pool.append(
            template._replace(
                first_column=first_column, kernel=kernel, cell_columns=height, cell_frames=length
            )
        )
    return np.array(pool, np.uint32)


def _sample_outputs(
    clips: Sequence[Floats],
    moment_counts: Indices,
    pool: FilterCodes,
    relative: bool,
    generator: np.random.Generator,
) -> Floats:
    """Return ``(filters, moments)``, for ``moment_counts[n]`` random moments of clip ``n``."""
    centre, windows = _MAX_KERNEL_FRAMES // 2, []
    for row in np.flatnonzero(moment_counts).tolist():
        frames = _normalise_levels(clips[row], relative)
        starts = generator.integers(len(frames), size=moment_counts[row]) - centre
        windows.extend(frames.take(starts[:, None] + np.arange(_MAX_KERNEL_FRAMES), 0, mode="clip"))
    # A filter that samples only the centre of a window responds with its output at that moment.
    centred = pool.copy()
    centred[:, BoxFilter._fields.index("phase")] = centre
    centred[:, BoxFilter._fields.index("interval")] = _MAX_KERNEL_FRAMES
    maps = [windows], [clips[0].shape[1]]
    return np.ascontiguousarray(_native.compute_box_responses(maps, centred, 1, ignore_progress).T)
