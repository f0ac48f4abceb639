"""Reads a source on one thread and detects on another, so that a blocked read is noticed."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from queue import Empty, Full, Queue
from threading import Event, Thread

import numpy as np

from cryctl.audio.conversion import SampleConverter
from cryctl.audio.tracks import Block
from cryctl.monitor.messages import Message
from cryctl.monitor.sources import AudioSource, Disconnection
from cryctl.monitor.stream_detector import StreamDetector
from cryctl.plugin.contracts import Floats

_BATCH_INTERVAL_S = 0.25
"""The latency that batching adds. Every batch recomputes the model's context."""
_MAX_BATCH_S = 30
_QUEUE_SIZE = 64
_NO_SAMPLES = np.empty(0, np.float32)

_log = logging.getLogger(__name__)

type _Item = Block | Disconnection | Exception | None


def iter_detections(
    source: AudioSource,
    detector: StreamDetector,
    stop: Event,
    *,
    channel: int | None,
    stall_timeout: float,
    status_interval: float,
) -> Iterator[tuple[Floats, list[Message]]]:
    """Yield batches of samples at ``RATE`` with their messages, until the end or ``stop``."""
    converter: tuple[int, SampleConverter] | None = None
    last_audio = last_status = time.monotonic()
    last_reason = None

    def flush_converter() -> Iterator[tuple[Floats, list[Message]]]:
        nonlocal converter
        samples, converter = converter[1].flush() if converter else _NO_SAMPLES, None
        yield samples, detector.push_samples(samples)

    for item in _iter_batches(source, stop):
        now = time.monotonic()
        if isinstance(item, tuple):
            block, rate = item
            if converter is None or converter[0] != rate:
                yield from flush_converter()
                converter = rate, SampleConverter(rate, channel, source.name)
            samples = converter[1].convert_block(block)
            yield samples, detector.push_samples(samples)
            last_audio, last_reason = time.monotonic(), None
        elif isinstance(item, Exception):
            yield from flush_converter()
            yield _NO_SAMPLES, detector.flush()
            raise item
        elif item or (last_reason is None and now - last_audio >= stall_timeout):
            reason = item.reason if item else f"no audio for {stall_timeout:g} s"
            if reason != last_reason:
                _log.warning("%s: %s.", source.name, reason)
                yield from flush_converter()
                yield _NO_SAMPLES, detector.report_stream_lost(reason)
                last_reason, last_status = reason, now
        elif last_reason and now - last_status >= status_interval:
            last_status = now
            yield _NO_SAMPLES, [detector.report_status()]
    yield from flush_converter()
    yield _NO_SAMPLES, detector.flush()


def _iter_batches(source: AudioSource, stop: Event) -> Iterator[_Item]:
    """Yield concatenated blocks, failures, and ``None`` for an interval in which nothing came."""
    queue: Queue[_Item] = Queue(_QUEUE_SIZE)
    is_closed, is_behind = Event(), Event()

    def put_item(item: _Item) -> None:
        while not is_closed.is_set():
            if queue.qsize() >= _QUEUE_SIZE // 2 or not isinstance(item, tuple):
                is_behind.set()
            with suppress(Full):
                queue.put(item, timeout=_BATCH_INTERVAL_S)
                return

    def read_source() -> None:
        try:
            for item in source.iter_blocks(is_closed):
                put_item(item)
                if is_closed.is_set():
                    return
            put_item(None)
        except Exception as error:
            put_item(error)

    # A daemon, because a read from an idle pipe cannot be interrupted.
    Thread(target=read_source, daemon=True).start()
    try:
        while not stop.is_set():
            # Sleeping for the interval costs less than waking for each 20 ms packet.
            if queue.qsize() < _QUEUE_SIZE // 2:
                is_behind.wait(_BATCH_INTERVAL_S)
            is_behind.clear()
            blocks: list[Block] = []
            seconds = 0.0
            with suppress(Empty):
                while seconds < _MAX_BATCH_S:
                    if not isinstance(item := queue.get_nowait(), tuple):
                        yield from _concatenate_blocks(blocks)
                        # Ctrl-C also ends the program that writes a pipe, possibly within a frame.
                        if item is None or stop.is_set():
                            return
                        blocks = []
                        yield item
                    else:
                        blocks.append(item)
                        seconds += len(item[0]) / item[1]
                else:
                    is_behind.set()
            yield from _concatenate_blocks(blocks) if blocks else [None]
    finally:
        is_closed.set()


def _concatenate_blocks(blocks: list[Block]) -> Iterator[Block]:
    for (rate, *_), group in groupby(blocks, lambda b: (b[1], b[0].shape[1], b[0].dtype)):
        yield np.concatenate([samples for samples, _ in group]), rate
