"""Buffers a live stream's decoded blocks, so that the model scores them in batches."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Event, Thread

import numpy as np

from cryctl.audio.decoder import Block
from cryctl.plugin.contracts import RATE

BLOCK_SECONDS = 120
"""Every block repeats the computation of the model's context, so long blocks are cheaper."""
BLOCK_SAMPLES = BLOCK_SECONDS * RATE
_BATCH_TIMEOUT_SECONDS = 0.2
"""The latency that batching adds to live audio."""
_POLL_INTERVAL_SECONDS = 0.1
_QUEUE_SIZE = 32


def iter_buffered_blocks(blocks: Iterable[Block], stop: Event | None = None) -> Iterator[Block]:
    """Read ``blocks``, which have one sample rate, on a thread, and yield them concatenated.

    Live audio is yielded after a short timeout, and a piped file in blocks of ``BLOCK_SECONDS``.
    Once ``stop`` is set, the blocks already read are yielded and the iteration ends.
    """
    queue: Queue[Block | Exception | None] = Queue(_QUEUE_SIZE)
    is_closed = Event()
    stop = stop or Event()

    def read_blocks() -> None:
        try:
            for block in blocks:
                queue.put(block)
                if is_closed.is_set() or stop.is_set():
                    break
            queue.put(None)
        except Exception as error:
            # Ctrl-C also ends the program that writes the pipe, possibly within a frame.
            queue.put(None if stop.is_set() else error)

    def wait_for_item() -> Block | Exception | None:
        while True:
            with suppress(Empty):
                return queue.get(timeout=_POLL_INTERVAL_SECONDS)
            if stop.is_set():
                return None

    # A daemon, because a read from an idle pipe cannot be interrupted. It only decodes: soxr
    # prints leak warnings if a resampler is still alive at exit.
    Thread(target=read_blocks, daemon=True).start()
    try:
        item = wait_for_item()
        while isinstance(item, tuple):
            batch, sample_count, rate = [], 0, item[1]
            deadline = time.monotonic() + _BATCH_TIMEOUT_SECONDS
            try:
                while isinstance(item, tuple) and sample_count < BLOCK_SECONDS * rate:
                    batch.append(item[0])
                    sample_count += len(item[0])
                    item = queue.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                yield np.concatenate(batch), rate
                item = wait_for_item()
            else:
                yield np.concatenate(batch), rate
        if item is not None:
            raise item
    finally:
        is_closed.set()
        with suppress(Empty):
            while True:
                queue.get_nowait()
