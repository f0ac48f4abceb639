"""Detects cries in a stream with only onnxruntime and numpy, and prints the events as CSV.

    cryctl export cry -o detector.onnx
    arecord -t raw -f S16_LE -r 16000 -c 1 | python stream_onnx.py detector.onnx

Standard input is raw, mono, 16-bit audio at 16 kHz. The events are those of ``cryctl detect``.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import onnxruntime

BLOCK_BYTES = 16_000  # half a second
EPSILON = 1e-6


def iter_scores(
    session: onnxruntime.InferenceSession, metadata: dict[str, Any], source: BinaryIO
) -> Iterator[tuple[float, float, float]]:
    """Yield the start, end and score of each step, as soon as its context has arrived."""
    rate = metadata["sample_rate"]
    hop, before, after = (
        round(metadata[key] * rate) for key in ("hop_s", "context_before_s", "context_after_s")
    )
    column = metadata["classes"].index(metadata["default_classes"][0])
    # The buffer starts `before` samples ahead of the next step, and so on the grid of steps.
    buffer, position, is_final = np.zeros(before, np.float32), 0, False
    while not is_final:
        block = source.read(BLOCK_BYTES)
        is_final = len(block) < BLOCK_BYTES
        samples = np.frombuffer(block, "<i2", len(block) // 2).astype(np.float32) / 32768
        buffer = np.concatenate([buffer, samples])
        pending_count = len(buffer) - before
        step_count = -(-pending_count // hop) if is_final else (pending_count - after) // hop
        if step_count <= 0:
            continue
        (rows,) = session.run(["probabilities"], {"samples": buffer})
        stream_end = position + pending_count
        for score in rows[before // hop :][:step_count, column].tolist():
            yield position / rate, min(position + hop, stream_end) / rate, round(score, 4)
            position += hop
        buffer = buffer[step_count * hop :]


def iter_candidates(
    scores: Iterator[tuple[float, float, float]], metadata: dict[str, Any]
) -> Iterator[tuple[float, float, float]]:
    """Yield the start, end and peak of each run of scores at or above ``release``, merged."""
    candidate = None
    for start, end, score in scores:
        if score >= metadata["release"]:
            first, _, peak = candidate or (start, end, score)
            candidate = first, end, max(peak, score)
        elif candidate and end - candidate[1] > metadata["merge_gap_s"] - EPSILON:
            yield candidate
            candidate = None
    if candidate:
        yield candidate


def main() -> None:
    session = onnxruntime.InferenceSession(sys.argv[1])
    encoded = session.get_modelmeta().custom_metadata_map
    metadata = {key: json.loads(value) for key, value in encoded.items()}
    print("start,end,score")
    for start, end, peak in iter_candidates(
        iter_scores(session, metadata, sys.stdin.buffer), metadata
    ):
        if peak >= metadata["threshold"] and end - start > metadata["min_length_s"] - EPSILON:
            print(f"{start:.3f},{end:.3f},{peak}", flush=True)


if __name__ == "__main__":
    main()
