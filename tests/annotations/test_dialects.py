from datetime import timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import cryctl
from cryctl.annotations import read_annotations
from cryctl.corpus.clips import read_clips, read_manifest
from cryctl.errors import DataError, UsageError
from tests.annotations.helpers import list_rows, write_file

pytestmark = pytest.mark.usefixtures("recordings")

EXPECTED = [("a.wav", 1.5, 2, "cry"), ("b.wav", 3, 4.25, "laugh")]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t"
DIALECTS = {
    "childproject": "recording_filename,segment_onset,segment_offset,speaker_type,vcm_type\n"
    "a.wav,1500,2000,CHI,Y\nb.wav,3000,4250,CHI,L",
    "childproject chunks": "recording_filename,onset,offset,segment_onset,segment_offset,label\n"
    "a.wav,1500,2000,0,9000,cry\nb.wav,3000,4250,0,9000,laugh",
    "raven sequence": RAVEN + "Begin Path\tFile Offset (s)\tAnnotation\n"
    "1\tWaveform 1\t1\t1.5\t2\tC:\\x\\a.wav\t1.5\tcry\n"
    "1\tSpectrogram 1\t1\t1.5\t2\tC:\\x\\a.wav\t1.5\tcry\n"
    "2\tWaveform 1\t1\t11\t12.25\t/Users/x/b.wav\t3\tlaugh",
    "birdnet csv": "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    "1.5,2,X y,cry,0.9,/data/a.wav\n3,4.25,X z,laugh,0.8,/data/b.wav",
    "birdnet kaleidoscope": "INDIR,FOLDER,IN FILE,OFFSET,DURATION,common_name,confidence\n"
    "/d,x,a.wav,1.5,0.5,cry,0.9\n/d,x,b.wav,3,1.25,laugh,0.9",
    "birdnet raven": RAVEN + "Common Name\tConfidence\tBegin Path\tFile Offset (s)\n"
    "1\tSpectrogram 1\t1\t1.5\t2\tcry\t0.9\ta.wav\t1.5\n"
    "2\tSpectrogram 1\t1\t11\t12.25\tlaugh\t0.9\tb.wav\t3",
    "dcase": "filename\tscene_label\tonset\toffset\tevent_label\n"
    "a.wav\thome\t1.5\t2\tcry\nb.wav\thome\t3\t4.25\tlaugh",
    "dcase without header": "a.wav\t1.5\t2\tcry\nb.wav\t3\t4.25\tlaugh",
    "dcase with scenes": "a.wav\thome\t1.5\t2\tcry\nb.wav\thome\t3\t4.25\tlaugh",
    "audformat": "file,start,end,label\na.wav,0 days 00:00:01.500000,0 days 00:00:02,cry\n"
    "b.wav,0 days 00:00:03,0 days 00:00:04.250000,laugh",
    "start, duration": "path,Start (s),Duration (s),label\na.wav,1.5,0.5,cry\nb.wav,3,1.25,laugh",
    "offset and duration": "file,offset,duration,label\na.wav,1.5,0.5,cry\nb.wav,3,1.25,laugh",
    "onset and offset": "file,onset,offset,duration,label\na.wav,1.5,2,9,cry\nb.wav,3,4.25,9,laugh",
}


@pytest.mark.parametrize("content", DIALECTS.values(), ids=DIALECTS)
def test_dialects_give_the_same_segments(content):
    path = write_file("table.txt", content)
    for table in read_annotations(path), read_clips(path):
        assert list_rows(table) == EXPECTED
        assert all(Path(audio).is_file() for audio in table["path"])


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("path,start,end,category", {"label": "category"}),
        ("path,start,end,Call Type", {"label": "Call Type"}),
        ("path,start,end,manual_label", {"label": "manual_label"}),
        ("audio_filepath,start,end,label", {"path": "audio_filepath"}),
        ("clip,start,end,label", {"path": "clip"}),
        ("path,tmin,tmax,label", {"start": "tmin", "end": "tmax"}),
        ("path,startTime,endTime,label", {"start": "startTime", "end": "endTime"}),
        ("path,cry_onset,cry_offset,label", {"start": "cry_onset", "end": "cry_offset"}),
        ("path,start,stop_time,label", {"end": "stop_time"}),
        ("path,onset,end,label", {"start": "onset"}),
        (
            "Sound File,from,to,class",
            {"path": "Sound File", "start": "from", "end": "to", "label": "class"},
        ),
    ],
)
def test_unmapped_column_is_rejected_until_it_is_named(header, columns):
    path = write_file("table.csv", f"{header}\na.wav,1.5,2,cry\nb.wav,3,4.25,laugh\n")
    with pytest.raises(DataError, match="--column") as error:
        read_clips(path)
    assert all(f"{role}={name}" in str(error.value) for role, name in columns.items())
    assert list_rows(read_clips(path, columns=columns)) == EXPECTED


def test_named_columns_may_be_milliseconds_and_durations():
    path = write_file("t.csv", "path,start_ms,length_ms,label\na.wav,1500,500,cry\n")
    with pytest.raises(DataError, match="start=start_ms --column duration=length_ms"):
        read_clips(path)
    clips = read_clips(path, columns={"start": "START_MS", "duration": "length_ms"})
    assert list_rows(clips) == EXPECTED[:1]


def test_sample_indices_are_not_read_as_seconds():
    path = write_file("t.csv", "path,start_sample,end_sample\na.wav,1,2\n")
    with pytest.raises(DataError, match="has the unit 'sample'"):
        read_clips(path, columns={"start": "start_sample", "end": "end_sample"})


@pytest.mark.parametrize(
    "content",
    [
        "path,duration,age,recorded_at\na.wav,8,3,2026-03-14T21:30\n",
        "path,label,start_time,time\na.wav,cry,2026-03-14 21:30,2026-03-14T21:30:05\n",
        "path,label,category,f0_start,onset_strength\na.wav,cry,x,400,0.5\n",
        "path,source,source_start,source_end,label\na.wav,b.wav,1,2,cry\n",
        "path,start,end,label,score,time,manifest_label\na.wav,1,2,cry,1,21:30:05.120,x\n",
        "id,label,speaker,onset,duration_ms\nx,cry,s,0.3,20\n",
        "path,emotion,recipe,fingerprint\na.wav,anger,{},1-2\n",
    ],
)
def test_ordinary_columns_are_kept(content):
    clips = read_clips(write_file("t.csv", content))
    assert clips.columns[:-1] == content.partition("\n")[0].split(",")


def test_empty_role_keeps_the_column_and_derived_tables_readable():
    path = write_file("t.csv", "path,category\na.wav,x\n")
    clips = read_clips(path, columns={"label": ""})
    assert clips.select("category", "label").rows() == [("x", None)]
    assert read_clips(clips).equals(clips)
    assert read_clips(path, label="^(.)")["label"].to_list() == ["a"]


def test_override_displaces_or_copies_a_standard_column():
    path = write_file("t.csv", "path,label,speaker,sex\na.wav,cry,s1,f\n")
    clips = read_clips(path, columns={"label": "sex"})
    assert clips.select("label", "manifest_label").rows() == [("f", "cry")]
    clips = read_clips(path, columns={"label": "speaker"})
    assert clips.select("label", "speaker").rows() == [("s1", "s1")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"lable": "x"}, "Did you mean 'label'"), ({"speaker": "infnat"}, "Did you mean 'infant'")],
)
def test_unknown_role_or_column_is_rejected(columns, message):
    with pytest.raises(UsageError, match=message):
        read_clips(write_file("t.csv", "path,infant\na.wav,1\n"), columns=columns)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RAVEN + "Begin File\n1\tS\t1\t1\t2\ta.wav\n2\tS\t1\t9\t10\tb.wav", "File Offset"),
        (RAVEN + "Begin File\tEnd File\n1\tS\t1\t7\t9\ta.wav\tb.wav", "ends in b.wav"),
        (RAVEN + "Peak Freq (Hz)\tWho\n1\tS\t1\t1\t2\t400\tbaby", "label=Who"),
        ("file,start,end,my_scheme\na.wav,0 days,NaT,cry", "label=my_scheme"),
        (
            "recording_filename,segment_onset,segment_offset\na.wav,1.500,2.000",
            "without separators",
        ),
        ("path,start,end\na.wav,1,2\nTotal,1,2", "row 3: 'Total' is a footer"),
        ("label,speaker,pred\ncry,a,cry", "predicted=pred"),
        ("set,recording_filename,range_onset,range_offset\nx,a.wav,0,1\ny,a.wav,0,1", "sets x, y"),
    ],
)
def test_ambiguous_tables_are_rejected(content, message):
    with pytest.raises(DataError, match=message):
        read_clips(write_file("t.csv", content))


def test_birdnet_placeholder_row_is_no_event():
    content = RAVEN + "Common Name\tConfidence\n1\tSpectrogram 1\t1\t0\t3\tnocall\t1.0\n"
    path = write_file("a.BirdNET.selection.table.txt", content)
    assert list_rows(read_annotations(path)) == [("a.wav", None, None, None)]


def test_childproject_data_set_gives_audio_and_coverage():
    audio = write_file("set/recordings/raw/x/day_1.wav", Path("a.wav").read_bytes()).resolve()
    header = "segment_onset,segment_offset,speaker_type,vcm_type,raw_filename\n"
    directory = Path("set/annotations/lab/converted/x")
    write_file(directory / "day_1_0_2000.csv", header + "500,1500,CHI,Y,d.eaf\n")
    write_file(directory / "day_1_5000_7000.csv", header)
    manifest = read_manifest(directory.parent)
    assert list_rows(manifest.clips) == [("day_1.wav", 0.5, 1.5, "cry")]
    assert manifest.coverage[str(audio)].tolist() == [[0, 2], [5, 7]]
    write_file(directory / "day_1_6000_8000.csv", header)
    with pytest.raises(DataError, match="annotate the same recording"):
        read_manifest(directory)


def test_childproject_range_is_not_taken_from_a_recording_name():
    Path("a.wav").rename("a_1000_3000.wav")
    path = write_file("a_1000_3000.csv", "segment_onset,segment_offset\n4000,5000\n")
    assert read_manifest(path).coverage == {}
    with pytest.raises(DataError, match="no segment is in it"):
        read_manifest(path.rename("b_1000_3000.csv"))


def test_childproject_output_has_chi_only_for_infant_classes():
    labels = ["cry", "fuss", "dog", "FEM"]
    events = pl.DataFrame({"path": "a.wav", "start": 1.0, "end": 2.0, "label": labels})
    [path] = cryctl.export_annotations(events, "a.childproject.csv")
    assert path.read_text().splitlines() == [
        "segment_onset,segment_offset,speaker_type,vcm_type,transcription,raw_filename",
        "1000,2000,CHI,Y,NA,a.childproject.csv",
        "1000,2000,CHI,U,[class: fuss],a.childproject.csv",
        "1000,2000,NA,NA,[class: dog],a.childproject.csv",
        "1000,2000,FEM,NA,NA,a.childproject.csv",
    ]
    assert read_annotations(path)["label"].to_list() == labels


def test_opensmile_arff_has_a_class_attribute():
    content = (
        "@relation openSMILE_features\n\n@attribute name string\n@attribute F0[1] numeric\n"
        "@attribute class {a,b}\n\n@data\n\n'unknown',1.5e+00,a\n'unknown',2.5e+00,?\n"
    )
    clips = read_clips(write_file("f.arff", content))
    assert clips.columns[:-1] == ["name", "F0[1]", "label"]
    assert clips["label"].to_list() == ["a", None]


def test_pandas_frame_with_an_audformat_index():
    frame = pd.DataFrame(
        {
            "file": [Path("a.wav"), Path("b.wav")],
            "start": [timedelta(seconds=1.5), timedelta(seconds=3)],
            "end": [timedelta(seconds=2), pd.NaT],
            "label": pd.Categorical(["cry", None]),
        }
    ).set_index(["file", "start", "end"])
    assert list_rows(read_clips(frame)) == [EXPECTED[0], ("b.wav", 3, None, None)]
    assert cryctl.score_events(frame[:1], frame[:1]).f1 == 1
