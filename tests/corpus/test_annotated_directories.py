"""Which files of a directory annotate its recordings."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from cryctl.annotations.segments import RecordingAnnotations, Segment
from cryctl.annotations.writing import SUFFIXES, AnnotationDestination
from cryctl.audio.samples import write_wav
from cryctl.corpus.clips import read_clips, read_manifest
from cryctl.errors import DataError
from tests.annotations.helpers import write_file

RTTM_LINE = "SPEAKER {} 1 {} 1 <NA> <NA> cry <NA> <NA>\n"


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    for name in "ab":
        write_wav(tmp_path / "study" / "rec" / f"{name}.wav", np.zeros(64_000, np.float32))
    monkeypatch.chdir(tmp_path / "study" / "rec")


def list_starts(directory="."):
    clips = read_clips(Path(directory), keep_empty=True)
    return [(Path(path).name, start) for path, start in clips.select("path", "start").rows()]


def write_detections(output, format):
    """Write what detect would: one event in a.wav, and none in b.wav."""
    audio = [Path(f"{name}.wav").resolve() for name in "ab"]
    events = pl.DataFrame({"path": [str(audio[0])], "start": 1.0, "end": 2.0, "label": "cry"})
    segments = [[Segment(1.0, 2.0, "cry")], []]
    recordings = [
        RecordingAnnotations(a, 4, ["cry"], s) for a, s in zip(audio, segments, strict=True)
    ]
    AnnotationDestination.plan(output, format, audio).write(events, recordings)


def test_found_events_are_used_only_without_another_annotation():
    write_file("a.csv", "path,start,end,label,score,time,age\na.wav,1,2,cry,0.9,21:30:01,3\n")
    write_file("b.csv", "path,start,end,label,score\n")
    assert list_starts() == [("a.wav", 1), ("b.wav", None)]
    write_file("a.txt", "2\t3\tcry\n")
    assert list_starts() == [("a.wav", 2), ("b.wav", None)]


@pytest.mark.parametrize("format", SUFFIXES)
def test_detections_in_another_directory_find_their_audio(format, tmp_path):
    write_detections("../out/", format)
    assert list_starts("../out") == [("a.wav", 1), ("b.wav", None)]
    copy = shutil.copytree(tmp_path / "study", tmp_path / "copy", copy_function=shutil.copyfile)
    paths = read_clips(copy / "out", keep_empty=True)["path"].to_list()
    assert paths == [str(copy / "rec" / f"{name}.wav") for name in "ab"]


def test_detections_in_a_subdirectory_do_not_replace_their_input():
    write_detections("out/", "textgrid")
    assert "start" not in read_clips(Path()).columns


def test_edited_annotation_is_backed_up_and_the_backup_is_not_read():
    write_file("a.txt", "2\t3\tcry\n")
    write_detections("./", "audacity")
    assert Path("a.txt.~1~").read_text() == "2\t3\tcry\n"
    assert list_starts() == [("a.wav", 1), ("b.wav", None)]


def test_named_time_columns_make_a_table_an_annotation():
    write_file("a.csv", "on,off,label\n1,2,cry\n")
    assert read_clips(Path(), columns={"start": "on", "end": "off"})["end"].to_list() == [2]


def test_rttm_file_is_not_skipped_for_one_missing_recording():
    write_file("all.rttm", RTTM_LINE.format("a", 1) + RTTM_LINE.format("gone", 2))
    with pytest.raises(DataError, match="no audio named gone"):
        list_starts()


def test_one_rttm_file_annotates_several_recordings():
    write_file("all.rttm", RTTM_LINE.format("a", 1) + RTTM_LINE.format("b", 2))
    assert list_starts() == [("a.wav", 1), ("b.wav", 2)]
    write_file("b.txt", "2\t3\tcry\n")
    with pytest.raises(DataError, match="annotate the same recording"):
        list_starts()


@pytest.mark.parametrize("name", ["all.uem", "ranges.uem"])
def test_uem_file_gives_the_coverage(name):
    write_file("all.rttm", RTTM_LINE.format("a", 1) + RTTM_LINE.format("b", 2))
    write_file(name, "a 1 0 2\na 1 3 4\nb 1 1.5 3\n")
    coverage = {Path(p).name: s.tolist() for p, s in read_manifest(Path()).coverage.items()}
    assert coverage == {"a.wav": [[0, 2], [3, 4]], "b.wav": [[1.5, 3]]}


def test_explicit_coverage_removes_the_labels_outside_it():
    truth = write_file("t.csv", "path,start,end,label\na.wav,0,1,x\na.wav,2,3,y\nb.wav,0,1,z\n")
    manifest = read_manifest(truth, coverage=write_file("c.csv", "path,start,end\na.wav,1,4\n"))
    assert manifest.clips["label"].to_list() == [None, "y", None]
    with pytest.raises(DataError, match="expected ranges for"):
        read_manifest(truth, coverage=write_file("c.uem", "other 1 0 1\n"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "2 naps, fed at 3\n"),
        ("a.txt", "2026 03 14 recorded at home\n"),
        ("a.txt", "14 03 2026 recorded at home\n"),
        ("a.txt", "14.03.2026 21.30 recorded at home\n"),
        ("a.txt", "2026-03-14 2130 recorded at home\n"),
        ("a.txt", "From the start, he slept.\nStart, then a pause, then more\n"),
        ("empty notes.txt", ""),
        ("a.csv", "frame,f0\n1,400\n"),
        ("a.csv", "path,start,end,p_cry\na.wav,0,1,0.5\n"),
        ("events.csv", "path,start,end,label,score\na.wav,0,1,cry,0.5\n"),
        ("visits.csv", "infant,start,end\nx,Monday,Friday\n"),
    ],
)
def test_other_files_are_not_annotations(name, content):
    write_file(name, content)
    assert "start" not in read_clips(Path()).columns


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "start\tend\tlabel\n1\t2\tcry\n"),
        ("a.csv", "Night 1\n\nStart;End;Label\n0:01,0;2,5;NA\n"),
        ("a.csv", "onset,duration\n1,1\n"),
        ("a.wav.tsv", "onset\toffset\tevent_label\n1\t2\tcry\n"),
        ("a.Table.1.selections.txt", "Selection\tBegin Time (s)\tEnd Time (s)\n1\t1\t2\n"),
    ],
)
def test_table_of_times_annotates_the_audio_of_the_same_name(name, content):
    write_file(name, content)
    assert list_starts() == [("a.wav", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("start,end,label\n1,2,bébé\n".encode("cp1252"), "not UTF-8"),
        ("start_ms,end_ms,label\n1000,2000,cry\n", "start=start_ms"),
        ("tmin,tmax,label\n1,2,cry\n", "start=tmin"),
        ("time,duration,label\n1,2,cry\n", "start=time"),
        ("début;fin;label\n1;2;cry\n", "start=début"),
        ("start,label\n1,cry\n", "no 'end' column"),
    ],
)
def test_unreadable_table_of_times_is_not_skipped(content, message):
    write_file("a.csv", content)
    with pytest.raises(DataError, match=message):
        list_starts()
