"""The plugin contracts as checks, for a plugin's own tests. All their data is synthetic.

A check returns ``None``, or raises an ``AssertionError`` that states the violated requirement.
"""

import json
import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from cryctl.errors import CryctlError
from cryctl.features.extraction import Extraction, get_streams
from cryctl.neural.signature import FRAMES, PROBABILITIES, SAMPLES, TRACK, VECTORS, join_frames
from cryctl.onnx_session import Session
from cryctl.plugin.configuration import Configuration
from cryctl.plugin.contracts import (
    RATE,
    Classifier,
    Evaluator,
    Extractor,
    Features,
    Floats,
    Model,
    Plugin,
    Predictions,
    Run,
    State,
    Stream,
    Tracker,
    TrainingSet,
)
from cryctl.plugin.registry import get_registry
from cryctl.plugin.settings import configure_plugin, get_settings

__all__ = [
    "check_classifier",
    "check_evaluator",
    "check_extractor",
    "check_package",
    "check_plugin",
]

_CLASS_COUNT, _SPEAKER_COUNT, _REPEAT_COUNT = 3, 4, 4
_SEGMENT_TOLERANCE_S = 0.02


def check_package(package: str) -> None:
    """Check every plugin of an installed package at its default settings, and load its models.

    Args:
        package: The distribution's name.
    """
    from cryctl.model.trained import load

    registry = get_registry()
    problems = [problem for problem in registry.problems if f"package {package} " in problem]
    _assert_true(not problems, " ".join(problems))
    entries = [entry for entry in registry.entries + registry.models if entry.package == package]
    _assert_true(entries, f"The package {package} is not installed, or registers nothing.")
    for entry in entries:
        if entry.kind == "model":
            load(entry.load_path())
        else:
            check_plugin(entry.name)


def check_plugin(name: str, /, **settings: Any) -> None:
    """Check one installed plugin.

    Args:
        name: The plugin's registered name.
        settings: Overrides of its settings, for example to make a slow plugin quick.
    """
    kind = get_registry().find_entry(None, name).kind
    configuration = Configuration({f"{name}.{key}": value for key, value in settings.items()})
    configured = configuration.build_plugin(kind, name)
    if kind == "extractor":
        get_streams(configured)
        check_extractor(configured.plugin)
    elif kind == "classifier":
        check_classifier(configured.plugin)
    else:
        check_evaluator(configured.plugin)


def check_extractor(extractor: Extractor) -> None:
    """Check shapes and values on edge-case clips, determinism, contexts, measures and ONNX.

    Args:
        extractor: An instance, which need not be installed.
    """
    _check_settings(extractor)
    streams = extractor.streams()
    for stream in streams:
        _check_stream(stream)
    tone = _synthesise_tone(RATE)
    clips = {
        "a tone": tone,
        "silence": np.zeros_like(tone),
        "a single sample": tone[:1],
        "10 ms": tone[: RATE // 100],
        "a constant": np.ones_like(tone[:4001]),
        "a clipped tone": np.sign(tone[:7999]),
    }
    results = []
    for clip_name, samples in clips.items():
        argument = samples.copy()
        results.append(extractor.extract(argument))
        _assert_true(np.array_equal(argument, samples), "extract must not change its samples.")
        for stream in streams:
            _assert_true(stream.name in results[-1], f"No {stream.name} for {clip_name}.")
            _check_values(np.asarray(results[-1][stream.name]), stream, clip_name, len(samples))
        _check_segments(extractor, samples, clip_name)
    with ThreadPoolExecutor(3) as pool:
        for first, second in zip(results, pool.map(extractor.extract, clips.values()), strict=True):
            _assert_true(
                all(np.array_equal(first[s.name], second[s.name]) for s in streams),
                "extract must give the same values again, also from several threads.",
            )
    if graph := extractor.to_onnx():
        actual = Session(graph, trusted=True).run({SAMPLES: tone})[FRAMES]
        expected = results[0][streams[0].name]
        _assert_true(
            actual.shape == expected.shape and np.allclose(actual, expected, rtol=1e-3, atol=1e-2),
            "The graph of to_onnx must give the frames of extract.",
        )
    for stream in streams:
        if stream.hop and stream.context is not None:
            _check_context(extractor, stream.name, stream.hop, stream.context)


def check_classifier(classifier: Classifier, streams: Sequence[Stream] | None = None) -> None:
    """Check accuracy on an easy task, determinism, saving, and the optional methods of its model.

    Args:
        classifier: An instance, which need not be installed.
        streams: Its input streams; by default those of the installed extractors that it names.
    """
    _check_settings(classifier)
    streams = _find_installed_streams(classifier.streams) if streams is None else streams
    training = _synthesise_training_set(classifier, streams, seed=0)
    test = _synthesise_training_set(classifier, streams, seed=1)
    features = replace(test.features, prepared=None)
    model = classifier.fit(training, Run())
    expected = _predict_probabilities(model, features)
    accuracy = np.mean(expected.argmax(axis=1) == test.labels)
    _assert_true(accuracy >= 0.75, f"Accuracy on an easy task is {accuracy:.0%}; expected 75%.")

    rows = np.arange(_CLASS_COUNT)
    singly = [model.probabilities(features.take(rows[[row]]))[0] for row in rows]
    _assert_close(singly, expected[rows], "A clip's probabilities must depend on that clip alone.")
    prepared = model.probabilities(test.features)
    _assert_close(prepared, expected, "A model must give the same probabilities without prepare.")
    subset = features.take(rows)
    prepared = model.probabilities(replace(subset, prepared=classifier.prepare(subset, Run())))
    _assert_close(prepared, expected[rows], "prepare must treat each clip independently.")
    refitted = classifier.fit(training, Run(threads=2)).probabilities(features)
    _assert_close(refitted, expected, "One seed must give one model, on any number of threads.")

    state = _round_trip_state(model.state())
    restored = classifier.restore(state, features.streams, _CLASS_COUNT)
    _assert_close(
        restored.probabilities(features), expected, "A restored model must predict the same."
    )
    model.describe(features.streams, [f"class {index}" for index in range(_CLASS_COUNT)])
    model.regions(features.streams)
    if tracker := restored.get_tracker():
        _check_tracker(tracker, restored.to_onnx(), features)
    elif graph := restored.to_onnx():
        _check_clip_graph(graph, features.take(rows), expected[rows])
    for key, damaged in _iter_damaged_states(state):
        try:
            damaged_model = classifier.restore(damaged, features.streams, _CLASS_COUNT)
            _predict_probabilities(damaged_model, features)
        except ValueError, KeyError, IndexError, TypeError, CryctlError:
            pass  # the host reports these as a damaged file
        except Exception as error:
            raise AssertionError(f"restore must refuse a damaged '{key}'. {error}") from error

    # The smallest valid training set: one clip per class, and therefore no inner split.
    minimal = TrainingSet(training.features.take(rows), training.labels[rows], len(rows), rows, ())
    _predict_probabilities(classifier.fit(minimal, Run()), features)


def check_evaluator(evaluator: Evaluator) -> None:
    """Check that correct predictions outscore random ones, and that weights act as counts.

    Args:
        evaluator: An instance, which need not be installed.
    """
    _check_settings(evaluator)
    random = np.random.default_rng(0)
    labels = np.arange(60) % _CLASS_COUNT
    noise = random.dirichlet(np.ones(_CLASS_COUNT), len(labels))
    guessed, correct = (
        evaluator.adjust(Predictions(labels, probabilities.argmax(axis=1), probabilities))
        for probabilities in (noise, 0.1 * noise + 0.9 * np.eye(_CLASS_COUNT)[labels])
    )
    ones = np.ones(len(labels))
    _assert_true(
        evaluator.score(correct, ones) > evaluator.score(guessed, ones),
        "Correct predictions must score higher than random ones.",
    )
    counts = random.integers(0, 3, len(labels))
    rows = np.repeat(np.arange(len(labels)), counts)
    copies = Predictions(labels[rows], guessed.predicted[rows], guessed.probabilities[rows])
    _assert_close(
        evaluator.score(guessed, counts.astype(float)),
        evaluator.score(copies, np.ones(len(rows))),
        "A clip of weight n must count as n copies of it.",
    )
    _assert_true(
        np.isfinite(evaluator.score(guessed, ones * (labels > 0))),
        "The score must be finite when a class has no clip.",
    )


def _check_settings(plugin: Plugin) -> None:
    plugin_class, name = type(plugin), type(plugin).__name__
    is_frozen = is_dataclass(plugin) and plugin.__dataclass_params__.frozen
    _assert_true(is_frozen, f"{name} must be a frozen dataclass.")
    _assert_true(pickle.loads(pickle.dumps(plugin)) == plugin, f"{name} must be picklable.")
    restored = configure_plugin(plugin_class, name, json.loads(json.dumps(get_settings(plugin))))
    _assert_true(restored == plugin, f"{name}'s settings must round-trip through JSON.")
    for preset in plugin.presets.values():
        configure_plugin(plugin_class, name, preset)


def _synthesise_tone(length: int) -> Floats:
    """Return a harmonic tone with vibrato, in noise."""
    seconds = np.arange(length) / RATE
    phase = 2 * np.pi * 400 * seconds + 20 * np.sin(2 * np.pi * 3 * seconds)
    tone = sum(np.cos(harmonic * phase) / harmonic for harmonic in range(1, 6))
    return np.asarray(0.2 * tone + np.random.default_rng(0).normal(0, 0.01, length), np.float32)


def _check_stream(stream: Stream) -> None:
    width, bands = len(stream.columns), stream.bands_hz
    _assert_true(len(set(stream.columns)) == width > 0, f"{stream.name} needs distinct columns.")
    _assert_true(bands is None or len(bands) == width, f"{stream.name} needs a band per column.")
    for measure in stream.measures:
        unknown = {measure.column, measure.missing_if_zero} - {None, *stream.columns}
        _assert_true(not unknown, f"A measure of {stream.name} names unknown columns: {unknown}.")


def _check_values(values: Floats, stream: Stream, clip_name: str, length: int) -> None:
    width, subject = len(stream.columns), f"For {clip_name}, {stream.name}"
    expected = (max(len(np.atleast_1d(values)), 1), width) if stream.hop else (width,)
    shape = values.shape
    _assert_true(shape == expected, f"{subject} has shape {shape}; expected {expected}.")
    _assert_true(values.dtype == np.float32, f"{subject} is {values.dtype}; expected float32.")
    _assert_true(np.isfinite(values).all(), f"{subject} has values that are not finite.")
    if stream.hop:
        # Long analysis windows may lose a few frames at the ends.
        _assert_true(
            abs(len(values) * stream.hop - length) <= stream.hop + RATE // 5,
            f"{subject} has {len(values)} frames; expected {length // stream.hop} by its hop.",
        )


def _check_segments(extractor: Extractor, samples: Floats, clip_name: str) -> None:
    columns = {column for s in extractor.streams() if not s.hop for column in s.columns}
    previous_start, limit = -_SEGMENT_TOLERANCE_S, len(samples) / RATE + _SEGMENT_TOLERANCE_S
    for segment in extractor.measure_segments(samples) or ():
        _assert_true(
            previous_start <= segment.start < segment.end <= limit,
            f"For {clip_name}, segments must be in time order and within the clip.",
        )
        _assert_true(
            segment.values.keys() <= columns and np.isfinite([*segment.values.values()]).all(),
            f"For {clip_name}, a segment's values must be finite, and keyed by vector columns.",
        )
        previous_start = segment.start


def _check_context(extractor: Extractor, name: str, hop: int, context: int) -> None:
    margin, count = context // hop + 1, 8
    tone = _synthesise_tone((6 * margin + count) * hop)
    tone[: margin * hop] *= 2  # reveals any normalisation over the whole clip
    whole = extractor.extract(tone)[name][3 * margin :][:count]
    block = extractor.extract(tone[2 * margin * hop : -2 * margin * hop])[name][margin:][:count]
    _assert_true(
        block.shape == whole.shape and np.allclose(block, whole, rtol=1e-3, atol=1e-3),
        f"The frames of {name} depend on samples beyond its context.",
    )


def _check_tracker(tracker: Tracker, graph: bytes | None, features: Features) -> None:
    span, stride, window_count = tracker.span, tracker.stride, 5
    _assert_true(
        stride > 0 and 0 <= tracker.focus <= span - stride,
        f"A tracker's focus is {tracker.focus}; expected 0 to span - stride, {span - stride}.",
    )
    (clips,) = features.frames.values()
    frames = np.concatenate(clips)
    frames = np.resize(frames, (span + (window_count - 1) * stride, frames.shape[1]))
    expected = _check_probabilities(tracker.track(frames), window_count)
    singly = [tracker.track(frames[index * stride :][:span])[0] for index in range(window_count)]
    _assert_close(singly, expected, "A tracker's score must depend on its window alone.")
    if graph:
        actual = Session(graph, trusted=True).run({FRAMES: frames})[TRACK]
        _assert_close(actual, expected, "The graph of to_onnx must give the scores of track.")


def _check_clip_graph(graph: bytes, features: Features, expected: Any) -> None:
    session = Session(graph, trusted=True)
    for row in range(len(features)):
        inputs = {VECTORS: features.matrix()[[row]]} if features.vectors else {}
        inputs |= {FRAMES: join_frames(features, row)} if features.frames else {}
        actual = session.run(inputs)[PROBABILITIES]
        _assert_close(actual, expected[[row]], "The graph of to_onnx must predict the same.")


def _find_installed_streams(names: Sequence[str]) -> Sequence[Stream]:
    entries = get_registry().get_extractors_by_stream()
    for name in names:
        _assert_true(name in entries, f"No installed extractor has the stream {name}.")
    extractor_names = {entries[name].name for name in names}
    extractors = [Configuration().build_plugin("extractor", name) for name in extractor_names]
    streams = {stream.name: stream for stream in Extraction.from_extractors(extractors).streams}
    return [streams[name] for name in names]


def _synthesise_training_set(
    classifier: Classifier, streams: Sequence[Stream], *, seed: int
) -> TrainingSet:
    """Return clips whose classes differ in the mean of every column, and in frames' variance."""
    rows = np.arange(_CLASS_COUNT * _SPEAKER_COUNT * _REPEAT_COUNT)
    labels, speakers = rows % _CLASS_COUNT, rows // _CLASS_COUNT % _SPEAKER_COUNT
    patterns, noise = np.random.default_rng(0), np.random.default_rng([1, seed])
    clips: list[dict[str, Floats]] = [{} for _ in rows]
    for stream in streams:
        levels = np.tile(np.linspace(-1, 1, _CLASS_COUNT)[:, None], len(stream.columns))
        means = patterns.permuted(levels, axis=0) + (0 if classifier.normalised else 2)
        for clip, label in zip(clips, labels, strict=True):
            frames = [int(noise.integers(RATE // 2, RATE)) // stream.hop + 1] if stream.hop else []
            shape = (*frames, len(stream.columns))
            deviation = 0.05 * 3**label if stream.hop else 0.1
            clip[stream.name] = noise.normal(means[label], deviation, shape).astype(np.float32)
    members = [Stream(name, tuple(map(str, range(_CLASS_COUNT)))) for name in classifier.members()]
    for stream in members:
        for clip, label in zip(clips, labels, strict=True):
            concentration = 1 + 20 * np.eye(_CLASS_COUNT)[label]
            clip[stream.name] = noise.dirichlet(concentration).astype(np.float32)
    features = Features.of([*streams, *members], clips)
    features = replace(features, prepared=classifier.prepare(features, Run()))
    splits = [(rows[speakers != s], rows[speakers == s]) for s in range(_SPEAKER_COUNT)]
    return TrainingSet(features, labels, _CLASS_COUNT, speakers, splits)


def _predict_probabilities(model: Model, features: Features) -> Any:
    return _check_probabilities(model.probabilities(features), len(features))


def _check_probabilities(values: Any, row_count: int) -> Any:
    values, expected = np.asarray(values), (row_count, _CLASS_COUNT)
    shape = values.shape
    _assert_true(shape == expected, f"The probabilities have shape {shape}; expected {expected}.")
    _assert_true((values >= 0).all(), "Probabilities must be numbers from 0 to 1.")
    _assert_close(values.sum(axis=1), 1, "Each row of probabilities must sum to 1.")
    return values


def _round_trip_state(state: State) -> dict[str, Any]:
    """Return the state as it would be read back from a model file."""
    restored = {}
    for key, value in state.items():
        if isinstance(value, np.ndarray):
            _assert_true(value.dtype.kind in "biuf", f"The state's array '{key}' must be numeric.")
            _assert_true(np.isfinite(value).all(), f"The state's array '{key}' must be finite.")
        elif not isinstance(value, bytes):
            try:
                value = json.loads(json.dumps(value))
            except TypeError as error:
                raise AssertionError(f"The state's '{key}' cannot be saved: {error}.") from error
        restored[key] = value
    return restored


def _iter_damaged_states(state: dict[str, Any]) -> Iterator[tuple[str, State]]:
    for key, value in state.items():
        yield key, {other: state[other] for other in state if other != key}
        if isinstance(value, bytes | list) or np.ndim(value):
            yield key, state | {key: value[:-1]}


def _assert_close(actual: Any, expected: Any, message: str) -> None:
    _assert_true(np.allclose(actual, expected, rtol=0, atol=1e-4), message)


def _assert_true(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)
