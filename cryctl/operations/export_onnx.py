"""``export_onnx``: a model as one ONNX graph, for programs that do not run cryctl."""

import json
import logging
from pathlib import Path
from typing import Any

from cryctl import __version__
from cryctl.corpus.options import PathInput
from cryctl.detection.scanning import create_scanner
from cryctl.errors import DataError, UsageError, require_extra
from cryctl.model.trained import ModelInput, TrainedModel, resolve_model, resolve_model_path
from cryctl.outputs import check_output, write_atomically
from cryctl.plugin.contracts import RATE, Tracker
from cryctl.tables.table_io import TABLE_SUFFIXES

_log = logging.getLogger(__name__)


def export_onnx(model: ModelInput, output: PathInput) -> None:
    """Write a model as one ONNX graph, with its normalisation, selection and calibration.

    The graph of a detector, such as ``cry`` or any ``cnn`` model, maps raw samples to the
    probabilities of each step. Any other graph maps one clip's raw features to the probabilities
    that ``predict`` gives. The graph's metadata names the classes and describes the inputs.

    Args:
        model: A model file, the name of an installed model, or a model in memory.
        output: The ``.onnx`` file to write.
    """
    path, name, input_paths = Path(output), "The model", []
    if not isinstance(model, TrainedModel):
        if Path(model).suffix.lower() in TABLE_SUFFIXES:
            raise UsageError(f"{model} is a table; expected a model, such as model.cry or cry.")
        name, input_paths = str(model), [resolve_model_path(model)]
    check_output(path, input_paths)
    trained = resolve_model(model)
    with require_extra("neural", "Writing ONNX"):
        graph = _build_graph(trained, name)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(graph)
    _log.info("Wrote the network of %s to %s.", trained.fitted.learner.name, path)


def _build_graph(model: TrainedModel, name: str) -> bytes:
    from cryctl.operations.standalone_graph import build_clip_graph, build_detector_graph

    if model.cascade:
        raise DataError(
            f"{name} is an adapted model, whose second stage has no ONNX form. Export the model "
            "that it was adapted from, or run it with cryctl."
        )
    fitted, learner = model.fitted, model.fitted.learner
    with learner.classifier.entry.wrap_plugin_errors():
        network, tracker = fitted.model.to_onnx(), fitted.model.get_tracker()
    if network is None or fitted.members:
        raise DataError(
            f"{name} holds {learner.name}, which has no ONNX form. Train a neural network with "
            "--plugin; 'cryctl plugins' lists the classifiers."
        )
    if learner.personal:
        raise DataError(
            f"{name} normalises each speaker by their own clips, which a graph of one clip cannot "
            "do. Train it with --normalise global."
        )
    metadata = {
        "classes": model.classes,
        "streams": [{"name": s.name, "hop": s.hop, "columns": s.columns} for s in learner.streams],
        "extractors": model.extraction.to_record()["extractors"],
        "sample_rate": RATE,
        "window": model.window,
        "licence": model.licence,
        "cryctl": __version__,
    }
    if tracker is None:
        return build_clip_graph(fitted, network, _encode_metadata(metadata))
    front_end = _export_front_end(model, name)
    if fitted.scaling or fitted.calibration:
        _log.warning(
            "%s is normalised or calibrated. The graph applies that to each step, whereas detect "
            "applies it to whole windows, so their scores differ.",
            name,
        )
    metadata |= _describe_detector(model, tracker)
    return build_detector_graph(fitted, tracker, front_end, network, _encode_metadata(metadata))


def _export_front_end(model: TrainedModel, name: str) -> bytes:
    extractors, streams = model.extraction.extractors, model.extraction.streams
    if len(extractors) == len(streams) == 1:
        with extractors[0].entry.wrap_plugin_errors():
            if front_end := extractors[0].plugin.to_onnx():
                return front_end
    raise DataError(
        f"{name} reads the stream '{streams[0].name}', whose extractor has no ONNX form, so no "
        "graph can start from samples."
    )


def _describe_detector(model: TrainedModel, tracker: Tracker) -> dict[str, Any]:
    """Return the metadata that a program needs to stream audio and to find ``detect``'s events."""
    (stream,), scanner = model.extraction.streams, create_scanner(model)
    frame_hop, frame_context = stream.hop or 1, stream.context or 0
    step = tracker.stride * frame_hop
    past_steps = -(-(tracker.focus * frame_hop + frame_context) // step)
    future_frames = tracker.span - tracker.focus - tracker.stride - 1
    return {
        "hop_s": step / RATE,
        "context_before_s": past_steps * step / RATE,
        "context_after_s": max(future_frames * frame_hop + frame_context, 0) / RATE,
        "default_classes": scanner.classes,
        "threshold": scanner.hysteresis.threshold,
        "release": scanner.hysteresis.release,
        "min_length_s": scanner.hysteresis.min_length,
        "merge_gap_s": scanner.hysteresis.merge_gap,
    }


def _encode_metadata(metadata: dict[str, Any]) -> dict[str, str]:
    return {key: json.dumps(value) for key, value in metadata.items()}
