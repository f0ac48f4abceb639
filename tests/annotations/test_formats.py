"""Round trips of every format, and the readers of Audacity, Praat, RTTM and LENA files."""

import codecs
import shutil
import subprocess
from pathlib import PureWindowsPath

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cryctl.annotations import read_annotations
from cryctl.annotations.reading import AnnotationReader
from cryctl.annotations.segments import RecordingAnnotations, Segment
from cryctl.annotations.writing import SUFFIXES, AnnotationDestination, mirror_directories
from cryctl.corpus.clips import read_clips
from cryctl.errors import DataError, UsageError
from tests.annotations.helpers import list_rows, read_segments, write_file

EVENTS = [(0.0, 1.25, "cry"), (2.5, 3.001, "cry"), (2.75, 4.0, "laugh")]
SIDECAR_FORMATS = ["childproject", "raven", "audacity", "textgrid", "rttm", "eaf"]
SHORT_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

0 4 <exists> 2 ! two tiers
"IntervalTier" "sounds" 0 4 4
0 6.25e-05 ""
6.25e-05 1 "bébé ""item [2]"" 7"
1 2 "-"
2 4 " 03 "
"TextTier" "clicks" 0 4 1
1.5 "click"
"""


def write_events(audio, format, events, output=None):
    output = output or audio.with_name(audio.stem + SUFFIXES[format])
    labels = list(dict.fromkeys(label for *_, label in events if label)) or ["cry"]
    schema = {"path": pl.String, "start": pl.Float64, "end": pl.Float64, "label": pl.String}
    table = pl.DataFrame([(str(audio), *event) for event in events], schema, orient="row")
    segments = [Segment(start, end, label or "") for start, end, label in events]
    recording = RecordingAnnotations(audio, 8.0, labels, segments)
    AnnotationDestination.plan(output, None, [audio]).write(table, [recording])
    return output


@pytest.mark.parametrize("format", SUFFIXES)
@given(
    st.lists(
        st.tuples(st.integers(0, 30), st.integers(1, 30), st.sampled_from(["cry", "dog", None])),
        min_size=1,
        max_size=5,
    )
)
@settings(max_examples=8)
@example([(0, 10, "cry"), (5, 10, "cry"), (5, 10, "cry"), (20, 1, None)])
def test_events_round_trip_even_if_they_overlap(shared_audio, format, eighths):
    events = [(start / 8, (start + length) / 8, label) for start, length, label in eighths]
    path = write_events(shared_audio, format, events)
    assert sorted(read_segments(path), key=str) == sorted(events, key=str)
    assert set(read_annotations(path)["path"]) == {str(shared_audio)}


@pytest.mark.parametrize("format", [*SIDECAR_FORMATS, "csv"])
def test_empty_annotation_has_one_row_with_its_recording(audio, format):
    path = write_events(audio, format, [])
    expected = [(audio.name, None, None, None)]
    assert list_rows(read_annotations(path)) == expected
    path.write_bytes(b"")
    assert list_rows(read_annotations(path)) == expected


@pytest.mark.parametrize("format", [name for name in SUFFIXES if name != "rttm"])
def test_labels_stay_text(audio, format):
    labels = ['=1+1 "x" <b>&amp;', "03", "true", "code", "pleur de bébé 泣\u200c泣"]
    events = [(i + 0.0, i + 0.5, label) for i, label in enumerate(labels)]
    assert read_segments(write_events(audio, format, events)) == events


@pytest.mark.parametrize("format", ["audacity", "rttm", "eaf", "raven", "childproject"])
def test_control_characters_in_a_label_add_no_row(audio, format):
    assert len(read_segments(write_events(audio, format, [(0, 1, "a\n2\t3\tb\x0b")]))) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_textgrid_encodings_and_newlines(audio, encoding, newline):
    byte_order_mark = codecs.BOM_UTF16_BE if encoding == "utf-16-be" else b""
    content = byte_order_mark + SHORT_TEXTGRID.replace("\n", newline).encode(encoding)
    path = write_file(audio.with_suffix(".TEXTGRID"), content)
    assert read_segments(path) == [(6.25e-05, 1, 'bébé "item [2]" 7'), (2, 4, "03")]


def test_tier_can_be_the_label(audio):
    path = write_file(audio.with_suffix(".TextGrid"), SHORT_TEXTGRID)
    assert [row[2] for row in read_segments(path, columns={"label": "tier"})] == ["sounds"] * 2


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
def test_textgrid_round_trips_through_praat(audio):
    events = [*EVENTS[:2], (2.75, 4.0, 'rire "é"')]
    path, resaved = write_events(audio, "textgrid", events), audio.with_suffix(".textgrid")
    script = f'Read from file: "{path}"\nSave as text file: "{resaved}"\n'
    subprocess.run(["praat", "--run", write_file(audio.with_suffix(".praat"), script)], check=True)
    assert read_segments(resaved) == events


def test_published_textgrids_match_their_manifest(corpora):
    directory = corpora / "donateacry"
    actual = list_rows(read_clips(directory / "textgrids"))
    expected = list_rows(pl.read_csv(directory / "intervals.csv"))
    assert sorted((p, round(s, 3), round(e, 3), label) for p, s, e, label in actual) == sorted(
        expected
    )


def test_audacity_variants(audio):
    text = (
        "\ufeff0,500000\t1,25\tsoft cry \r\n\\\t300.0\t900.0\r\n\r\n2 3\r\n3.5\t3.5\tpoint\r\n"
        "4\t5\t?\r\n5\t6\tcry\t0.91\r\n"
    )
    expected = [(0.5, 1.25, "soft cry"), (2, 3, None), (4, 5, None), (5, 6, "cry")]
    assert read_segments(write_file(audio.with_suffix(".txt"), text)) == expected


def test_rttm_with_several_recordings(audio):
    audio.with_name("b.FLAC").touch()
    text = (
        ";; comment\nSPKR-INFO b 1 <NA> <NA> <NA> child CHI <NA>\n"
        "SPEAKER b 1 0.1 0.2 <NA> <NA> CHI <NA> <NA>\n"
        "SPEAKER first_night_é 1 1 2 <NA> <NA> <NA> <NA>\n"
    )
    actual = list_rows(read_annotations(write_file(audio.with_name("all.rttm"), text)))
    assert actual == [("b.FLAC", 0.1, 0.3, "CHI"), (audio.name, 1, 3, None)]


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("SPEAKER first night é 1 2 0.5 <NA> <NA> cry <NA> <NA>", "cry"),
        ("SPEAKER day 7 12 1 2 0.5 <NA> <NA> cry", "cry"),
        ("SPEAKER a 1 2 0.5 <NA> <NA> loud cry <NA>", "loud cry"),
        ("SPEAKER a 1 2 0.5 <NA> <NA> child 2 <NA> <NA>", "child 2"),
        ("SPEAKER a 1 2 0.5 <NA> <NA> 3 0.9 <NA>", "3"),
        ("SPEAKER a 1 2 0.5 NA NA cry NA NA", "cry"),
        ("SPEAKER a 1 2 0.5 hello <NA> FEM 1", "FEM"),
        ("SPEAKER\ta b\t1\t2\t0.5\tgood night\t<NA>\tthe mother\t<NA>", "the mother"),
        ("NON-LEX a 1 2 0.5 <NA> laugh CHI <NA>", "laugh"),
    ],
)
def test_rttm_fields_with_spaces(audio, line, label):
    assert read_segments(write_file(audio.with_suffix(".rttm"), line)) == [(2, 2.5, label)]


def test_rttm_noscore_is_outside_the_coverage(audio):
    text = "SPEAKER a 1 1 1 <NA> <NA> cry <NA>\nNOSCORE a 1 3 2 <NA> <NA> <NA> <NA>\n"
    annotations = AnnotationReader().read_segments(write_file(audio.with_suffix(".rttm"), text))
    assert annotations.coverage[str(audio)].tolist() == [[0, 3], [5, float("inf")]]


def test_lena_child_segments_are_split_into_their_parts(audio):
    text = """<ITS><ProcessingUnit><Recording num="1"><Conversation>
        <Segment spkr="FAN" startTime="PT0.00S" endTime="PT1.00S" />
        <Segment spkr="CHN" startTime="PT1.00S" endTime="PT5.00S" startUtt1="PT1.00S"
            endUtt1="PT1.50S" startCry1="PT2.00S" endCry1="PT2.50S" startCry2="P3S" endCry2="P4S"
            startVfx1="PT4.50S" endVfx1="PT5.00S" />
        </Conversation><Pause><Segment spkr="SIL" startTime="PT5.00S" endTime="PT6.00S" /></Pause>
        </Recording><Recording num="2"><Pause>
        <Segment spkr="CHF" startTime="PT1M1.5S" endTime="PT1H0M0S" />
        </Pause></Recording></ProcessingUnit></ITS>"""
    assert read_segments(write_file(audio.with_suffix(".its"), text)) == [
        (0, 1, "FAN"),
        (1, 1.5, "utterance"),
        (2, 2.5, "cry"),
        (3, 4, "cry"),
        (4.5, 5, "vegetative"),
        (61.5, 3600, "CHF"),
    ]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".txt", "0\t1\tcry\n3\t2\tcry\n", "line 2: the segment from 3 s ends at 2 s"),
        (".txt", "0\t1\tcry\n1\tnan\tcry\n", "line 2: 'nan' is not a time"),
        (".txt", "1\t1\tcry\n", "only points"),
        (".txt", "1\t2\t1\tcry\n", "line 1: has 4 fields"),
        (".txt", "0\t1\tcry\n1 200,5\t1 234,7\tcry\n", "line 2: '1 200,5' is not a time"),
        (".txt", "Night 1\n0.5\t1.5\tcry\n", "line 1: 'Night' is not a time"),
        (".txt", "0\t1\tbébé\n".encode("cp1252"), "not UTF-8"),
        (".txt", "0\t1\tcry\n".encode("utf-16"), "not UTF-8"),
        (".TextGrid", SHORT_TEXTGRID[:-60], "truncated"),
        (".TextGrid", SHORT_TEXTGRID.replace('2 4 " 03', '-2 4 " 03'), "interval 4: .* at -2 s"),
        (".TextGrid", SHORT_TEXTGRID.replace("> 2", "> 1"), "more intervals follow"),
        (".TextGrid", b"ooBinaryFile\x08TextGrid", "Save as text file"),
        (".rttm", "SPEAKER a 1 0 1 oh dear <NA> MOT <NA>", "line 1: is not RTTM"),
        (".rttm", "SPEAKER a 1 0 1", "line 1: is not RTTM"),
        (".eaf", "<ANNOTATION_DOCUMENT>", "Save it again from ELAN"),
        (".its", "<html/>", "expected ITS"),
        (".its", '<ITS><Segment spkr="FAN" startTime="1"/></ITS>', "segment 1: startTime is '1'"),
        (".csv", "start,end\n1,2\n\n2,1\n", "row 4"),
        (".csv", "note,label\n1,cry\n", "no 'start' column"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_errors_name_the_file_and_location(audio, suffix, content, message):
    with pytest.raises(DataError, match=f"first night é.*{message}"):
        read_annotations(write_file(audio.with_suffix(suffix), content))


def test_missing_audio_is_an_error_unless_optional(audio):
    path = write_events(audio, "audacity", EVENTS)
    audio.unlink()
    with pytest.raises(DataError, match="no audio named first night é"):
        read_annotations(path)
    assert len(read_annotations(path, need_audio=False)) == 3


def test_audio_is_recognised_by_content(audio):
    path = write_events(audio, "audacity", EVENTS)
    renamed = audio.rename(audio.with_suffix(".dat"))
    assert set(read_annotations(path)["path"]) == {str(renamed)}


@pytest.mark.parametrize("format", SIDECAR_FORMATS)
@given(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=4) | st.just(b"9e999"))
@example(0.5, 0, b"")
def test_corrupt_file_is_rejected_or_gives_valid_segments(
    shared_audio, format, position, deleted_count, inserted
):
    path = write_events(shared_audio, format, EVENTS)
    original = path.read_bytes()
    offset = int(position * len(original))
    corrupt = original[:offset] + inserted + original[offset + deleted_count :]
    path.write_bytes(corrupt)
    try:
        segments = read_segments(path, need_audio=False)
    except DataError as error:
        assert corrupt != original
        assert path.name in str(error)
    else:
        assert corrupt != original or segments == EVENTS
        assert all(0 <= (start or 0) < (end or float("inf")) for start, end, _ in segments)
        # One edit of at most 30 bytes cannot affect the times of all three events.
        assert {row[:2] for row in segments} & {row[:2] for row in EVENTS}
    finally:
        path.unlink()


def test_output_directory_mirrors_the_recordings(tmp_path):
    audio = [tmp_path / "a" / "n.1.wav", tmp_path / "b" / "n.1.wav"]
    files = AnnotationDestination.plan(f"{tmp_path}/out/", "TextGrid", audio).files
    assert list(files.values()) == [tmp_path / "out" / name / "n.1.TextGrid" for name in "ab"]
    for output in "all.TextGrid", "all.rttm", "all.xlsx":
        with pytest.raises(UsageError):
            AnnotationDestination.plan(output, None, audio)


def test_each_windows_drive_is_mirrored_as_a_directory():
    paths = map(PureWindowsPath, [r"C:\x\a.wav", r"D:\x\a.wav", r"\\server\share\a.wav"])
    directories = mirror_directories(list(paths))
    assert [directory.as_posix() for directory in directories] == ["C/x", "D/x", "server_share"]
