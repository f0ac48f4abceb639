import os
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from cryctl.audio.samples import encode_wav
from cryctl.corpus.clips import read_clips
from cryctl.corpus.directory import list_audio_files, resolve_manifest
from cryctl.errors import DataError, UsageError
from cryctl.tables.headers import ROW_NUMBER

WAV = encode_wav(np.zeros(16))
CLEAN = "path,start,end,label,speaker\nin/a.wav,0.5,61.1,NA,03\nin/é b.wav,1,2.25,true,4\n"


def write_files(directory, *names, content=WAV):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / names[0]


def list_rows(clips, directory):
    """Return the rows with relative paths and without their numbers."""
    return [
        (os.path.relpath(path, directory), *rest) for path, *rest in clips.drop(ROW_NUMBER).rows()
    ]


VARIANTS = {
    "clean": CLEAN,
    "semicolons": "path;start;end;label;speaker\nin/a.wav;0,5;61,1;NA;03\nin/é b.wav;1;2,25;true;4",
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("2.25", '"2,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.replace("path,start,end,label", "Path,START,End,Label"),
    "units": CLEAN.replace("start,end", "Start (s),End (s)"),
    "spaces": CLEAN.replace(",", " , ").replace("NA", '"NA"').replace("true", "\u00a0true"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "title": 'sep=,\nFile list, "pilot",,,\nSpeaker: all; label: any\n\n' + CLEAN,
    "repeated header": CLEAN.replace("03\n", "03\n\ufeffpath,start,end,label,speaker\n"),
    "clock": CLEAN.replace("61.1", "0:01:01.100").replace("0.5", "00:00.5"),
    "backslashes": CLEAN.replace("in/", ".\\in\\"),
    "drive": CLEAN.replace("in/", "C:\\Users\\lab\\study\\in\\"),
    "file": CLEAN.replace("path", "file"),
    "file_name": CLEAN.replace("path", "file_name"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_manifest_variants_give_the_same_clips(tmp_path, content):
    write_files(tmp_path, "in/a.wav", "in/é b.wav")
    write_files(tmp_path, "Manifest.CSV", content=content)
    clips = read_clips(tmp_path)
    assert clips.columns == ["path", "start", "end", "label", "speaker", ROW_NUMBER]
    assert list_rows(clips, tmp_path) == [
        ("in/a.wav", 0.5, 61.1, "NA", "03"),
        ("in/é b.wav", 1.0, 2.25, "true", "4"),
    ]
    assert resolve_manifest(tmp_path) == tmp_path / "Manifest.CSV"


def test_empty_cells_are_null_and_other_columns_are_kept(tmp_path):
    path = write_files(tmp_path, "m.csv", content="path,label,age\na.wav, ,007\nb.wav,?\n")
    assert list_rows(read_clips(path), tmp_path) == [("a.wav", None, "007"), ("b.wav", None, None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,label\na,Cry\nb,cry\n", "row 3: the labels 'Cry' and 'cry' differ only"),
        ("path,speaker\na,baby 1\nb,baby1\n", "row 3: the speakers 'baby 1' and 'baby1'"),
        ("path,speaker\na,3\nb,03\n", "row 3: the speakers '3' and '03'"),
        ("path,speaker\na,infant01\nb,infant_01\n", "row 3: the speakers"),
        ("path,speaker\na,P-007\nb,p7\n", "row 3: the speakers"),
        ("path,label\na,cry\nb,cry.\n", "row 3: the labels 'cry' and 'cry.'"),
        ("path,fold\na,1\nb,1.0\n", "row 3: the folds '1' and '1.0'"),
        ("path,label\na,cry\n,cry\n", "row 3: has no path"),
        ("path\nhttps://example.invalid/a.wav\n", "row 2: .*only local files"),
        ("path,end\na,1\nb,later\n", "row 3, column 'end': 'later' is not a time"),
        ("path,label\n", "lists no clips"),
    ],
)
def test_manifest_errors_name_the_row(tmp_path, content, message):
    with pytest.raises(DataError, match=rf"m\.csv.*{message}"):
        read_clips(write_files(tmp_path, "m.csv", content=content))


def test_parquet_keeps_its_types_and_skips_array_columns(tmp_path):
    frame = pl.DataFrame(
        {"File": ["a.wav", "b.wav"], "label": [1.0, float("nan")], "fold": [1, 2], "age": [3, 4]}
    )
    frame.with_columns(stream=pl.concat_arr("age", "age")).write_parquet(tmp_path / "t.parquet")
    clips = read_clips(tmp_path / "t.parquet")
    assert list_rows(clips, tmp_path) == [("a.wav", "1", "1", 3), ("b.wav", None, "2", 4)]


def test_frame_paths_are_relative_to_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame({"path": [Path("a.wav")], "label": [True]})
    assert read_clips(frame).rows() == [(str(tmp_path / "a.wav"), "true", 1)]


def test_directory_listing_skips_other_files_and_link_cycles(tmp_path):
    root = tmp_path / "corpus"
    write_files(root, "cry/a.WAV", "cry/day 2/b.wav", "cry/no suffix", "calm/c.flac", "loose.mp3")
    write_files(root, "cry/._a.WAV", ".trash/d.wav", "__MACOSX/cry/a.wav", "cry/a.WAV.bak")
    write_files(
        root, "notes.txt", "cry/a.txt", "calm/ages.csv", "calm/Thumbs.db", content="Slept badly."
    )
    (root / "cry" / "loop").symlink_to(root)
    (root / "cry" / "up").symlink_to(tmp_path)
    (root / "alias").symlink_to(root / "cry")
    (root / "itself").symlink_to(root / "itself")
    (root / "linked").symlink_to(write_files(tmp_path, "elsewhere/e.wav").parent)
    assert list_rows(read_clips(root), root) == [
        ("calm/c.flac", "calm"),
        ("cry/a.WAV", "cry"),
        ("cry/day 2/b.wav", "cry"),
        ("cry/no suffix", "cry"),
        ("linked/e.wav", "linked"),
        ("loose.mp3", None),
    ]
    assert len(list_audio_files(root)) == 6


def test_empty_or_missing_directory_is_rejected(tmp_path):
    with pytest.raises(DataError, match="no audio files"):
        read_clips(tmp_path)
    with pytest.raises(DataError, match="no such file or directory"):
        read_clips(tmp_path / "missing")


def test_patterns_search_the_name_or_the_relative_path(tmp_path):
    write_files(tmp_path, "03/a_cry.wav", "04/b_calm.wav")
    clips = read_clips(tmp_path, speaker=r"^(\d+)/", label=r"^._(\w+)")
    assert clips.select("label", "speaker").rows() == [("cry", "03"), ("calm", "04")]
    with pytest.raises(DataError, match=r"--speaker .* does not match b_calm\.wav"):
        read_clips(tmp_path, speaker="^(a)")
    with pytest.raises(UsageError, match="not a regular expression"):
        read_clips(tmp_path, label="(")


def test_sidecar_annotations_give_the_clips(tmp_path, caplog):
    write_files(tmp_path, "a.wav", "quiet.wav", "unannotated.wav")
    write_files(tmp_path, "a.txt", content="1\t2\tcry\n")
    write_files(tmp_path, "quiet.csv", content="start,end,label\n")
    segment = ("a.wav", 1.0, 2.0, "cry")
    assert list_rows(read_clips(tmp_path), tmp_path) == [segment]
    assert "unannotated.wav" in caplog.text
    assert list_rows(read_clips(tmp_path / "a.txt"), tmp_path) == [segment]
    with_empty = read_clips(tmp_path, keep_empty=True)
    assert list_rows(with_empty, tmp_path) == [segment, ("quiet.wav", None, None, None)]


def test_stray_annotation_does_not_override_class_directories(tmp_path, caplog):
    write_files(tmp_path, "cry/a.wav", "cry/b.wav", "calm/c.wav")
    write_files(tmp_path, "cry/a.txt", content="1\t2\tonset\n")
    assert read_clips(tmp_path)["label"].to_list() == ["calm", "cry", "cry"]
    assert "Ignored a.txt" in caplog.text


def test_real_directory_matches_its_manifest(corpora):
    from_directory = read_clips(corpora / "corvin", speaker="^(...)").drop(ROW_NUMBER)
    from_manifest = read_clips(corpora / "corvin" / "pain.csv").drop(ROW_NUMBER)
    assert sorted(from_directory.rows()) == sorted(from_manifest.rows())


def test_speakers_with_different_numbers_are_distinct():
    speakers = ["1_11", "11_1", "111", "10", "100", "a1", "a10"]
    clips = read_clips(pl.DataFrame({"path": "a.wav", "speaker": speakers}))
    assert clips["speaker"].to_list() == speakers


def test_workbook_manifest_takes_precedence_over_directory_names(tmp_path):
    write_files(tmp_path, "in/a.wav")
    pl.DataFrame({"File": ["in/a.wav"], "Label": "cry"}).write_excel(tmp_path / "manifest.xlsx")
    assert list_rows(read_clips(tmp_path), tmp_path) == [("in/a.wav", "cry")]
    (tmp_path / "manifest.xlsx").unlink()
    write_files(tmp_path, "manifest.xls", content=b"\xd0\xcf\x11\xe0")
    with pytest.raises(DataError, match="Excel 97"):
        read_clips(tmp_path)


def test_label_table_that_contradicts_the_directory_names_is_not_ignored(tmp_path):
    write_files(tmp_path, "cry/a.wav")
    write_files(tmp_path, "metadata.csv", content="file_name,label\ncry/a.wav,Cry\n")
    assert read_clips(tmp_path)["label"].to_list() == ["cry"]
    write_files(tmp_path, "metadata.csv", content="file_name,label\ncry/a.wav,fuss\n")
    with pytest.raises(DataError, match=r"labels a\.wav 'fuss', but its directory is 'cry'"):
        read_clips(tmp_path)
    assert read_clips(tmp_path, label="^([^/]+)/")["label"].to_list() == ["cry"]


CHALLENGE_ROWS = {"train": "train_0001.wav,a", "devel": "devel_0001.wav,b", "test": "test_01.wav,?"}


@pytest.mark.parametrize(
    "tables",
    [
        {"labels.csv": "\n".join(["file_name,label", *CHALLENGE_ROWS.values()])},
        {"Crying.tsv": "\n".join(["file_name,label", *CHALLENGE_ROWS.values()]).replace(",", "\t")},
        {f"{name}.csv": f"filename,label\n{row}" for name, row in CHALLENGE_ROWS.items()},
    ],
)
def test_challenge_layout_gives_partitions(tmp_path, tables):
    write_files(tmp_path / "wav", *(row.split(",")[0] for row in CHALLENGE_ROWS.values()))
    for name, content in tables.items():
        write_files(tmp_path / "lab", name, content=content)
    expected = [
        ("wav/train_0001.wav", "a", "train"),
        ("wav/devel_0001.wav", "b", "devel"),
        ("wav/test_01.wav", None, "test"),
    ]
    assert list_rows(read_clips(tmp_path), tmp_path) == expected
    assert list_rows(read_clips(tmp_path / "lab" / next(iter(tables))), tmp_path)[0] == expected[0]
    assert "partition" not in read_clips(tmp_path, columns={"partition": ""}).columns
