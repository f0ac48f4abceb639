import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from cryctl.annotations.segments import RecordingAnnotations, Segment
from cryctl.annotations.writing import SUFFIXES, AnnotationDestination
from cryctl.audio.samples import write_wav
from cryctl.errors import DataError, UsageError
from cryctl.operations.score_events import score_events
from tests.annotations.helpers import write_file


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_wav(tmp_path / f"{name}.wav", np.zeros(18 * 16_000, np.float32))


def write_table(name, *rows):
    return write_file(name, "\n".join(["path,start,end,label", *rows]))


def test_formats_can_differ_and_the_audio_gives_the_duration():
    found = write_table("found.csv", "a.wav,1,3,cry", "a.wav,10,11,cry")
    scores = score_events(write_file("a.txt", "1\t4\tCry\n10\t12\tspeech\n"), found)
    assert (scores.precision, scores.recall) == (2 / 3, 2 / 3)
    assert (scores.false_alarms_per_hour, scores.true_labels) == (200, ("Cry",))


def test_unlisted_recording_is_quiet_in_a_table_and_skipped_in_a_directory():
    found = write_table("found.csv", "a.wav,1,3,cry", "b.wav,1,3,cry")
    scores = score_events(write_table("truth.csv", "a.wav,1,3,cry"), found)
    assert (scores.false_alarms, scores.seconds) == (1, 36)
    write_file("a.txt", "1\t3\tcry\n")
    assert score_events(".", found).false_alarms == 0
    write_file("b.txt", "")
    assert score_events(".", found).false_alarms == 1


@pytest.mark.parametrize("name", ["none.txt", "none.csv", "none.rttm"])
def test_no_found_events_scores_zero(name):
    scores = score_events(
        write_table("truth.csv", "a.wav,1,3,cry", "b.wav,,,"), write_file(name, "")
    )
    assert (scores.recall, scores.f1, scores.precision, scores.seconds) == (0, 0, None, 36)


def test_empty_truth_makes_every_event_false():
    scores = score_events(write_table("truth.csv"), write_table("found.csv", "a.wav,1,3,cry"))
    assert (scores.precision, scores.false_alarms_per_hour) == (0, 200)


@pytest.mark.parametrize("path", ["-", "moved/a.flac"])
def test_stream_or_moved_file_matches_its_recording(path):
    found = write_table("found.csv", f"{path},1,3,cry")
    assert score_events(write_table("truth.csv", "a.wav,1,3,cry"), found).f1 == 1


def test_different_recordings_are_rejected():
    with pytest.raises(DataError, match=r"about a\.wav, but the events are about b\.wav"):
        score_events(
            write_table("truth.csv", "a.wav,1,3,cry"), write_table("found.csv", "b.wav,1,3,cry")
        )


def test_each_class_is_scored_against_itself():
    truth = write_table("truth.csv", "a.wav,1,3,cry", "a.wav,7,9,laugh")
    found = write_table("found.csv", "a.wav,1,3,cry", "a.wav,7,9,cry", "a.wav,1,3,laugh")
    assert score_events(truth, found).f1 == pytest.approx(2 * 2 / 10)
    assert score_events(truth, found, classes="cry").precision == 0.5


def test_disjoint_labels_need_class():
    truth = write_table("truth.csv", "a.wav,1,3,Y", "a.wav,7,9,L")
    found = write_table("found.csv", "a.wav,1,3,cry")
    with pytest.raises(UsageError, match="only L, Y"):
        score_events(truth, found)
    assert score_events(truth, found, classes="Y").f1 == 1
    with pytest.raises(UsageError, match="Unknown class"):
        score_events(truth, found, classes="X")


def test_times_beyond_the_recording_are_rejected():
    with pytest.raises(DataError, match="at 3000 s, but lasts 18"):
        score_events(write_table("truth.csv", "a.wav,1000,3000,cry"), write_table("found.csv"))


def test_frames_need_no_audio():
    truth = pl.DataFrame({"start": [0, 30], "end": [2, 36]})
    scores = score_events(truth, pl.DataFrame({"start": [10.0], "end": [11.0]}))
    assert (scores.false_alarms_per_hour, len(scores.audio_missing)) == (100, 1)


@pytest.mark.parametrize("label", ["crying", "Baby_cry", "cry 2", "cried", "cry?", "no cry", "cyr"])
def test_label_variants_need_class(label):
    truth = write_table("truth.csv", "a.wav,1,3,cry", f"a.wav,5,7,{label}")
    found = write_table("found.csv", "a.wav,1,3,cry")
    with pytest.raises(UsageError, match=f"{re.escape(label)}.*--class"):
        score_events(truth, found)
    assert score_events(truth, found, classes="cry").recall == 1
    assert score_events(truth, found, classes=["cry", label]).recall == 0.5
    assert score_events(truth, found, classes="*").recall == 0.5


@pytest.mark.parametrize("label", ["speech", "other", "7", "0"])
def test_single_unrelated_label_is_not_a_cry(label):
    truth, found = (
        write_table("truth.csv", f"a.wav,1,3,{label}"),
        write_table("found.csv", "a.wav,1,3,cry"),
    )
    with pytest.raises(UsageError, match="--class cry if none does"):
        score_events(truth, found)
    assert score_events(truth, found, classes="cry").precision == 0


def test_repeated_names_are_matched_by_directory():
    truth = write_table("truth.csv", "old/anna/night.wav,1,3,cry", "old/ben/night.wav,7,9,cry")
    found = write_table("found.csv", "new/ben/night.wav,7,9,cry", "new/anna/night.wav,1,3,cry")
    assert score_events(truth, found).f1 == 1
    found = write_table("found.csv", "new/ben/night.wav,7,9,cry", "new/cleo/night.wav,1,3,cry")
    assert score_events(truth, found).precision == 0.5
    with pytest.raises(DataError, match="Cannot match"):
        score_events(truth, write_table("found.csv", "new/night.wav,7,9,cry"))


def test_found_file_is_not_its_own_truth():
    found = write_table("a.csv", "a.wav,1,3,cry")
    with pytest.raises(DataError, match="has no annotation"):
        score_events(".", found)
    write_file("a.txt", "1\t5\tcry\n")
    assert score_events(".", found).recall == 0.5


def write_detections(output, format=None, classes=("cry",)):
    """Write what detect would, with one cry in a.wav."""
    audio = Path("a.wav").resolve()
    events = pl.DataFrame(
        {"path": [str(audio)], "start": 1.0, "end": 3.0, "label": "cry", "score": 0.9}
    )
    recording = RecordingAnnotations(audio, 18, classes, [Segment(1.0, 3.0, "cry")])
    AnnotationDestination.plan(output, format, [audio]).write(events, [recording])
    return output


@pytest.mark.parametrize("format", SUFFIXES)
def test_unedited_detections_in_a_directory_are_never_truth(format):
    write_detections("./", format)
    found = write_table("found.csv", "a.wav,1,3,cry")
    with pytest.raises(DataError, match="unedited output"):
        score_events(".", found)
    assert score_events(f"a{SUFFIXES[format]}", found).truth_is_detector_output


def test_edited_detections_are_truth():
    write_detections("./", "audacity")
    write_file("a.txt", "1\t5\tcry\n")
    write_detections("./", "rttm")
    assert score_events(".", ".").recall == 0.5


def test_untagged_copy_of_the_found_table_is_not_truth():
    shutil.copyfile(write_detections("found.csv"), "a.csv")
    with pytest.raises(DataError, match="the found events"):
        score_events(".", "found.csv")


def test_searched_classes_are_scored_even_without_events():
    truth = write_table("truth.csv", "a.wav,1,3,cry", "a.wav,5,7,fuss", "a.wav,9,15,door")
    scores = score_events(truth, write_detections("found.csv", classes=["cry", "fuss"]))
    assert [(row.label, row.recall) for row in scores.classes] == [("cry", 1), ("fuss", 0)]
    assert scores.recall == 0.5
    assert scores.json()["not_scored"] == ({"label": "door", "events": 1, "minutes": 0.1},)


def test_table_of_several_classes_is_scored_on_every_true_class():
    truth = write_table("truth.csv", "a.wav,1,3,cry", "a.wav,5,7,L", "a.wav,9,11,fuss")
    found = write_table("found.csv", "a.wav,1,3,cry", "a.wav,5,7,laugh")
    assert score_events(truth, found).recall == 1 / 3
    assert score_events(truth, found, classes=["cry", "fuss"]).recall == 1 / 2
    assert score_events(truth, found, classes=["cry", "L=laugh"]).f1 == 1


def test_other_true_classes_are_not_missed_cries():
    scores = score_events(write_file("a.txt", "1\t3\tdoor\n"), write_table("found.csv"))
    assert (scores.recall, scores.not_scored[0].label) == (None, "door")


@pytest.mark.parametrize(
    ("labels", "recall"),
    [(["", "", ""], 1 / 3), (["1", "2", "3"], 1 / 3), (["cry", "", "?"], 1)],
)
def test_unlabelled_rows_count_only_in_a_file_without_labels(labels, recall):
    rows = [f"a.wav,{4 * i},{4 * i + 2},{label}" for i, label in enumerate(labels)]
    found = write_table("found.csv", "a.wav,0,2,cry")
    assert score_events(write_table("truth.csv", *rows), found).recall == recall


def test_childproject_file_of_only_na_rows_has_no_events():
    truth = write_file("a.csv", "segment_onset,segment_offset,speaker_type\n0,2000,NA\n")
    assert score_events(truth, write_table("found.csv", "a.wav,0,2,cry")).precision == 0


def test_class_name_in_an_unmapped_column_is_rejected():
    truth = write_file("a.csv", "start,end,was\n1,3,Cry\n5,7,dog\n")
    found = write_table("found.csv", "a.wav,1,3,cry")
    with pytest.raises(DataError, match="label=was"):
        score_events(truth, found)
    assert score_events(truth, found, columns={"label": "was"}).recall == 1
    assert score_events(truth, found, columns={"label": ""}).recall == 0.5


def test_only_the_coverage_is_scored():
    truth = write_file("a.txt", "1\t3\tcry\n")
    found = write_table("found.csv", "a.wav,1,3,cry", "a.wav,8,14,cry", "b.wav,0,9,cry")
    scores = score_events(truth, found, coverage=write_file("c.csv", "path,start,end\na.wav,0,9"))
    assert (scores.precision, scores.seconds, scores.unannotated_seconds) == (2 / 3, 9, 9)
    write_file("a.uem", "a 1 0 6\n")
    assert score_events(truth, found).precision == 1
    assert score_events(truth, found, coverage="all").precision == 0.25


def test_recording_that_only_the_uem_file_lists_has_no_true_events():
    truth = write_table("truth.csv", "a.wav,1,3,cry")
    write_file("truth.uem", "a 1 0 6\nb 1 0 6\n")
    scores = score_events(truth, write_table("found.csv", "a.wav,1,3,cry", "b.wav,4,9,cry"))
    assert (scores.precision, scores.seconds) == (0.5, 12)


def test_review_covers_only_its_labelled_windows():
    rows = ["a.wav,0,2,Cry", "a.wav,4,6,babble", "a.wav,8,10,unsure", "a.wav,12,14,", "b.wav,0,2,"]
    header = "path,start,end,label,sample_stratum,stratum_windows\n"
    truth = write_file("review.csv", header + "".join(f"{row},1,9\n" for row in rows))
    scores = score_events(truth, write_table("found.csv", "a.wav,0,18,cry", "b.wav,0,9,cry"))
    assert (scores.precision, scores.seconds, scores.recordings) == (0.5, 4, 1)


@pytest.mark.parametrize("with_scores", [True, False])
def test_checked_subset_of_the_found_events_needs_a_coverage(with_scores):
    starts = np.arange(6) * 3 + 0.24
    found = pl.DataFrame({"path": "a.wav", "start": starts, "end": starts + 0.4, "label": "cry"})
    found = found.with_columns(score=0.9) if with_scores else found
    found[:4].with_columns(label=pl.Series(["cry"] * 3 + ["dog"])).write_csv("checked.csv")
    with pytest.raises(DataError, match=r"4 of the 6 found events.*--coverage checked\.csv"):
        score_events("checked.csv", found)
    assert score_events("checked.csv", found, coverage="checked.csv").precision == 0.75
    assert score_events("checked.csv", found, coverage="all").precision == 0.5


def test_different_files_of_one_name_are_different_recordings():
    write_wav(Path("other/a.wav"), np.full(18 * 16_000, 0.1, np.float32))
    truth = write_table("truth.csv", "a.wav,1,3,cry")
    found = write_table("found.csv", "other/a.wav,1,3,cry")
    with pytest.raises(DataError, match="expected the same recordings"):
        score_events(truth, found)
    shutil.copy("a.wav", "other/a.wav")
    assert score_events(truth, found).f1 == 1


def test_command_prints_a_row_for_each_label(run_cryctl):
    truth = write_table("truth.csv", "a.wav,1,3,cry", "a.wav,6,12,door")
    result = run_cryctl("eval", truth, "--events", write_table("found.csv", "a.wav,1,2,cry"))
    assert re.search(r"cry +100\.0 +50\.0", result.out)
    assert re.search(r"not scored.*door +1 +0\.10", result.out, re.DOTALL)
