"""Builds scan results and detections without audio."""

import numpy as np
import polars as pl

from cryctl.detection.recordings import RecordingSet
from cryctl.detection.result import Detection
from cryctl.detection.scanning import Event, ScanResult
from cryctl.model.hysteresis_config import HysteresisConfig

HOP = 0.5


def build_scan_result(path, seconds, *spans, classes=("cry",), gaps=()):
    """Each span is ``(start, end, label)``, and scores 0.75."""
    scores = np.zeros((int(np.ceil(seconds / HOP)), len(classes)), np.float32)
    for start, end, label in spans:
        scores[int(start / HOP) : int(end / HOP), classes.index(label)] = 0.75
    events = [Event(path, *span, 0.75) for span in spans]
    return ScanResult(path, seconds, events, scores, gaps=np.reshape(gaps, (-1, 2)))


def build_detection(results, *, classes=("cry",), start_times=(), columns=None, **options):
    paths = [result.path for result in results]
    metadata = RecordingSet(
        pl.DataFrame({"path": paths, **(columns or {})}),
        {path: value for path, value in zip(paths, start_times, strict=False) if value},
    )
    return Detection(results, metadata, classes, "cry", 1.0, HOP, HysteresisConfig(), **options)
