"""Each sliding strategy against a reference that scores every window separately."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cryctl.detection.chunks import ChunkSplitter
from cryctl.detection.scanning import Scanner
from cryctl.detection.sliding import create_window_scorer
from cryctl.errors import DataError, UsageError
from cryctl.model.hysteresis_config import HysteresisConfig
from cryctl.plugin.contracts import RATE, Features, Stream

HOP, CONTEXT = 80, 130


class FakeExtraction:
    """Frames whose values change if any sample within their context is missing or shifted."""

    foreign = ()

    def __init__(self, context, hops=(HOP,)):
        self.streams = tuple(Stream(f"s{hop}", ("sum",), hop, context=context) for hop in hops)
        self.sample_count = 0

    def extract(self, samples):
        self.sample_count += len(samples)
        sums = np.convolve(samples.astype(float), np.linspace(0, 1, 2 * CONTEXT + 1))
        return {s.name: sums[CONTEXT : -CONTEXT : s.hop, None] for s in self.streams}


def score_frames(*streams):
    total = sum(frames[:, 0] @ np.linspace(1, 2, len(frames)) for frames in streams)
    probability = 0.5 + 0.5 * np.sin(total / 50)
    return [probability, 1 - probability]


class FakeTracker:
    span, stride, focus = 9, 2, 6

    def track(self, frames):
        starts = range(0, len(frames) - self.span + 1, self.stride)
        return np.array([score_frames(frames[start : start + self.span]) for start in starts])


def make_model(extraction, tracker=None, window=0.1, personal=False):
    def probabilities(features):
        clips = zip(*features.frames.values(), strict=True)
        return np.array([score_frames(*clip) for clip in clips])

    entry = SimpleNamespace(wrap_plugin_errors=nullcontext)
    learner = SimpleNamespace(personal=personal, classifier=SimpleNamespace(entry=entry))
    host_steps = dict.fromkeys(["scaling", "selection", "members", "calibration"])
    plugin_model = SimpleNamespace(get_tracker=lambda: tracker)
    return SimpleNamespace(
        classes=("cry", "other"),
        window=window,
        extraction=extraction,
        fitted=SimpleNamespace(model=plugin_model, learner=learner, **host_steps),
        probabilities=probabilities,
    )


def generate_noise(sample_count, seed=0):
    return np.random.default_rng(seed).standard_normal(sample_count).astype(np.float32)


def make_scanner(model, hop=None):
    return Scanner(create_window_scorer(model, hop), model.classes, HysteresisConfig())


def score_in_blocks(model, samples, block_size, hop=None):
    stream = make_scanner(model, hop).open_stream()
    updates = [stream.push(samples[i:][:block_size]) for i in range(0, len(samples), block_size)]
    return np.concatenate([update.scores for update in [*updates, stream.flush()]])


def track_padded(model, samples):
    (frames,) = model.extraction.extract(np.pad(samples, (6 * HOP, 20 * HOP))).values()
    return [score_frames(frames[2 * step :][:9]) for step in range(-(-len(samples) // 160))]


lengths = st.integers(1, 6000) | st.sampled_from([1599, 1600, 1601, 3200])
block_sizes = st.sampled_from([7, 160, 333, 2500, 6000])
hops = st.sampled_from([0.02, 0.1])


@given(lengths, block_sizes, hops)
def test_windows_are_centred_and_clamped_to_the_recording(length, block_size, hop):
    model, samples, step = make_model(FakeExtraction(None)), generate_noise(length), hop * RATE
    starts = (np.arange(0, length, step) + step // 2 - 800).clip(0, max(length - 1600, 0))
    clips = [model.extraction.extract(samples[start:][:1600]) for start in starts.astype(int)]
    expected = model.probabilities(Features.of(model.extraction.streams, clips))
    assert np.array_equal(score_in_blocks(model, samples, block_size, hop), expected.round(4))


@settings(max_examples=60)
@given(lengths, block_sizes, hops)
def test_shared_frames_equal_those_of_the_whole_recording(length, block_size, hop):
    model, samples = make_model(FakeExtraction(CONTEXT, (80, 160))), generate_noise(length)
    step = round(hop * RATE)
    fine, coarse = model.extraction.extract(samples).values()
    starts = (np.arange(0, length, step) + step // 2 - 800).clip(0, max(length - 1600, 0)) // 160
    expected = [score_frames(fine[2 * start :][:20], coarse[start:][:10]) for start in starts]
    assert np.array_equal(score_in_blocks(model, samples, block_size, hop), np.round(expected, 4))


@settings(max_examples=60)
@given(lengths, block_sizes)
def test_a_tracker_scores_the_zero_padded_recording(length, block_size):
    model, samples = make_model(FakeExtraction(CONTEXT), FakeTracker()), generate_noise(length)
    expected = np.round(track_padded(model, samples), 4)
    assert np.array_equal(score_in_blocks(model, samples, block_size), expected)


@given(st.lists(lengths, min_size=2, max_size=5))
def test_batched_chunks_do_not_affect_each_other(recording_lengths):
    model = make_model(FakeExtraction(CONTEXT), FakeTracker())
    scorer, chunks, expected = create_window_scorer(model), [], []
    for seed, length in enumerate(recording_lengths):
        samples, splitter = generate_noise(length, seed), ChunkSplitter(scorer.layout, 10)
        chunks += [*map(splitter.push_samples, np.array_split(samples, 2)), splitter.flush()]
        expected += track_padded(model, samples)
    actual = scorer.score_chunks([chunk for chunk in chunks if chunk and chunk.steps])
    assert np.concatenate(actual) == pytest.approx(np.array(expected))


def test_frames_with_a_context_are_computed_about_once():
    model = make_model(FakeExtraction(CONTEXT))
    score_in_blocks(model, generate_noise(4 * RATE), 2 * RATE)
    assert model.extraction.sample_count < 1.2 * 4 * RATE


def test_a_score_is_returned_as_soon_as_its_window_is_complete():
    stream = make_scanner(make_model(FakeExtraction(None)), 0.02).open_stream()
    counts = [len(stream.push(generate_noise(size)).scores) for size in (1599, 1, 319, 1)]
    assert counts == [0, 3, 0, 1]


def test_unsupported_models_and_hops_are_refused():
    with pytest.raises(UsageError, match="--hop"):
        create_window_scorer(make_model(FakeExtraction(None)), 0.2)
    with pytest.raises(DataError, match="another tool"):
        create_window_scorer(make_model(FakeExtraction(None), window=None))
    with pytest.raises(DataError, match="--normalise personal"):
        create_window_scorer(make_model(FakeExtraction(None), personal=True))
