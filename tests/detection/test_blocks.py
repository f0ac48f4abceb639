from threading import Event

import numpy as np
import pytest

from cryctl.detection.blocks import BLOCK_SAMPLES, iter_buffered_blocks
from cryctl.errors import DataError


def buffer_samples(blocks, stop=None):
    buffered = iter_buffered_blocks(((block, 16_000) for block in blocks), stop)
    return (samples for samples, _ in buffered)


def test_blocks_are_bounded_and_complete():
    samples = np.arange(3 * BLOCK_SAMPLES + 5, dtype=np.float32)
    blocks = list(buffer_samples(np.array_split(samples, 100)))
    assert np.array_equal(np.concatenate(blocks), samples)
    assert max(map(len, blocks)) < 1.1 * BLOCK_SAMPLES


def generate_stalling_blocks(resume):
    yield np.ones(3, np.float32)
    assert resume.wait(30)
    raise DataError("broken")


def test_a_stalled_stream_yields_its_samples_and_then_its_error():
    resume = Event()
    blocks = buffer_samples(generate_stalling_blocks(resume))
    assert len(next(blocks)) == 3
    resume.set()
    with pytest.raises(DataError, match="broken"):
        next(blocks)


def test_stop_ends_a_stalled_stream():
    resume, stop = Event(), Event()
    blocks = buffer_samples(generate_stalling_blocks(resume), stop)
    assert len(next(blocks)) == 3
    stop.set()
    assert list(blocks) == []
    resume.set()


def test_stop_ends_an_infinite_stream():
    stop = Event()
    blocks = buffer_samples(iter(lambda: [0.0] * 16_000, None), stop)
    next(blocks)
    stop.set()
    assert sum(map(len, blocks)) < BLOCK_SAMPLES
