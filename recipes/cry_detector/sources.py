"""Builds the dataset from the corpora and the Debian packages, and assigns its partitions.

The negative corpora are distributed as Opus. Every other file is encoded as Opus here, so that the
codec does not predict the class. Training starts from the detector of cryctl 0.1.0, so the
validation and test partitions contain only recordings on which that did not train.
"""

import json
import re
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import av
import numpy as np
import polars as pl
import soxr

from cryctl.audio.samples import read_audio
from cryctl.features.hashing import hash_file
from cryctl.plugin.contracts import RATE, Floats
from recipes.cry_detector.dataset import INDEX_NAME, SAMPLE_RATE, Partition, Recording
from recipes.cry_detector.signals import find_loud_spans

_BIT_RATE = 24_000
_MIN_SAMPLE_COUNT = SAMPLE_RATE // 20
_HELD_OUT_ACTORS: dict[str, Partition] = {"13": "validation", "12": "test", "16": "test"}
_TEST_CORVIN_INFANT_COUNT = 2
_TEST_LANGUAGES = ("es", "ro", "bg")
_ESC_CATEGORIES = {
    "online_cry": ("baby_cry",),
    "cat": ("cat",),
    "laughter": ("laughing",),
    "animal": ("rooster", "hen", "crow", "sheep", "cow", "pig", "dog_bark", "frog"),
    "human": ("person_sneeze", "coughing", "snoring", "breathing"),
    "tonal": (
        *("siren", "door_wood_creaks", "car_horn", "clock_alarm", "church_bells", "chainsaw"),
        *("hand_saw", "chirping_birds", "insects"),
    ),
}
"""Every other label of ESC-50 is in the category ``noise``."""
_SCRATCH_CATEGORIES = {
    "cat": "Animal/(Cat|Kitten|Meow)",
    "animal": "Animal/",
    "laughter": "Human/Laugh",
    "human": "Human/|Vocals/",
    "music": "Instruments/|Music Loops/",
    "sample": "",
}
"""The first pattern that matches a path gives its category."""


def prepare_dataset(corpora: Path, debian: Path, directory: Path) -> None:
    """Write the dataset to ``directory``. ``debian`` holds the extracted packages."""
    recordings = []
    for root, listed in (
        (corpora, list_corpus_recordings(corpora)),
        (debian, list_package_recordings(debian)),
    ):
        for entry in listed:
            source, output = root / entry.source, directory / entry.path
            recording = replace(entry, source_hash=hash_file(source))
            output.parent.mkdir(parents=True, exist_ok=True)
            if source.suffix == ".opus":
                shutil.copyfile(source, output)
                recordings.append(recording)
                continue
            samples = soxr.resample(read_audio(source), RATE, SAMPLE_RATE)
            if len(samples) < _MIN_SAMPLE_COUNT or not samples.any():
                continue
            # libsndfile rejects an Opus file of a single Ogg page, which lasts 1 s.
            _write_opus(output, np.pad(samples, (0, max(2 * SAMPLE_RATE - len(samples), 0))))
            is_untimed = recording.category in ("clean_cry", "online_cry")
            spans = {"cry": find_loud_spans(samples).tolist()} if is_untimed else recording.spans
            recordings.append(replace(recording, end=len(samples) / SAMPLE_RATE, spans=spans))
    index = [asdict(recording) for recording in recordings]
    (directory / INDEX_NAME).write_text(json.dumps(index))


def _create_recording(
    source: str, category: str, group: str, partition: Partition = "train"
) -> Recording:
    path = source if source.endswith(".opus") else f"{source}.opus"
    return Recording(source, path, category, group, partition, 0, None, {})


def list_corpus_recordings(corpora: Path) -> Iterator[Recording]:
    def read_manifest(name: str) -> pl.DataFrame:
        manifest = pl.read_csv(corpora / name, schema_overrides={"speaker": pl.String})
        return manifest.with_columns(path=f"{Path(name).parent}/" + pl.col("path"))

    def list_spans(segments: pl.DataFrame, path: str) -> dict[str, list[list[float]]]:
        labels = segments.filter(path=path).group_by("label", maintain_order=True)
        return {label: rows["start", "end"].to_numpy().tolist() for (label,), rows in labels}

    uploads, cries = read_manifest("donateacry/cry.csv"), read_manifest("donateacry/intervals.csv")
    held_out: dict[str, Partition] = {
        uploader: "test" if zlib.crc32(uploader.encode()) % 2 else "validation"
        for uploader in uploads.filter(fold=5, label="cry")["speaker"]
    }
    for path, label, uploader in uploads["path", "label", "speaker"].rows():
        partition = held_out.get(uploader, "train")
        recording = _create_recording(path, f"phone_{label}", uploader, partition)
        yield replace(recording, spans=list_spans(cries, path))

    corvin = read_manifest("corvin/pain.csv")
    test_infants = sorted(set(corvin["speaker"]))[:_TEST_CORVIN_INFANT_COUNT]
    for path, infant in corvin["path", "speaker"].rows():
        yield _create_recording(
            path, "clean_cry", infant, "test" if infant in test_infants else "train"
        )

    for path, actor in read_manifest("emodb/all.csv")["path", "speaker"].rows():
        yield _create_recording(
            path, "acted_speech", f"actor {actor}", _HELD_OUT_ACTORS.get(actor, "train")
        )

    categories = {label: name for name, labels in _ESC_CATEGORIES.items() for label in labels}
    for corpus in "esc10", "esc40":
        # One recordist often uploads several recordings of the same animal.
        attribution = (corpora / corpus / "ATTRIBUTION.txt").read_text()
        recordists = dict(re.findall(r"/people/[^/]+/sounds/(\d+)/\) by (.+) \[", attribution))
        clips = read_manifest(f"{corpus}/all.csv")
        last_fold = {recordists[sound] for sound in clips.filter(fold=5)["speaker"]}
        for path, label, sound in clips["path", "label", "speaker"].rows():
            is_held_out = corpus == "esc40" and recordists[sound] in last_fold
            partition = "validation" if is_held_out else "train"
            yield _create_recording(
                path, categories.get(label, "noise"), recordists[sound], partition
            )

    for corpus, category in ("children", "child_speech"), ("cats", "cat"):
        segments = read_manifest(f"{corpus}/all.csv")
        held_out = dict.fromkeys(sorted(set(segments["speaker"]))[3::4], "validation")
        for path, start, end, speaker in segments["path", "start", "end", "speaker"].rows():
            recording = _create_recording(path, category, speaker, held_out.get(speaker, "train"))
            yield replace(recording, start=start, end=end)

    segments = read_manifest("homebank/segments.csv")
    for path, infant in segments["path", "speaker"].unique(maintain_order=True).rows():
        recording = _create_recording(path, "homebank", infant)
        yield replace(recording, spans=list_spans(segments, path))


def list_package_recordings(debian: Path) -> Iterator[Recording]:
    def find_files(pattern: str) -> list[str]:
        if not (paths := sorted(debian.glob(f"usr/share/{pattern}"))):
            raise SystemExit(f"No file in {debian} matches usr/share/{pattern}.")
        return [path.relative_to(debian).as_posix() for path in paths]

    for path in find_files("asterisk/sounds/en_US_f_Allison/*.wav")[::2]:
        yield _create_recording(path, "animal" if "monkeys" in path else "read_speech", "asterisk")
    for path in find_files("asterisk/moh/*.wav"):
        yield _create_recording(path, "music", path)
    for path in find_files("sonic-pi/samples/*.flac"):
        yield _create_recording(path, "sample", path)
    for path in find_files("scratch/Media/Sounds/*/*"):
        if "BabyCry" not in path:
            name = next(k for k, pattern in _SCRATCH_CATEGORIES.items() if re.search(pattern, path))
            yield _create_recording(path, name, "scratch cats" if name == "cat" else path)
    # Tux Paint's stamps are under the GPL, so they only test.
    for path in find_files("tuxpaint/stamps/**/*.ogg"):
        if "_desc" not in path and "/symbols/" not in path:
            yield _create_recording(path, "stamp", path, "test")
    for language in _TEST_LANGUAGES:
        for path in find_files(f"tuxpaint/stamps/**/*_desc_{language}.ogg")[::12]:
            yield _create_recording(path, "read_speech", language, "test")


def _write_opus(path: Path, samples: Floats) -> None:
    peak = max(float(np.abs(samples).max()), 1)
    frame = av.AudioFrame.from_ndarray(samples[None] / peak, "flt", "mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(path, "w", "ogg") as container:
        stream = container.add_stream("libopus", SAMPLE_RATE, {"compression_level": "2"})
        stream.layout, stream.format, stream.bit_rate = "mono", "flt", _BIT_RATE
        container.mux(stream.encode(frame) + stream.encode(None))
