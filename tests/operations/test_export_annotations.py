from pathlib import Path

import numpy as np
import pytest

import cryctl
from cryctl.annotations.writing import SUFFIXES
from cryctl.audio.samples import write_wav
from tests.annotations.helpers import list_rows, write_file

EXPECTED = [("a.wav", 1, 2.5, "cry"), ("a.wav", 3, 4, "fuss")]


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_wav(tmp_path / f"{name}.wav", np.zeros(64_000, np.float32))
    write_file("events.csv", "path,start,end,label\na.wav,1,2.5,cry\na.wav,3,,fuss\n")


def test_events_survive_a_chain_through_every_format(run_cryctl):
    source = "events.csv"
    for format in ["textgrid", *SUFFIXES]:
        output = f"from-{Path(source).suffix[1:]}/to-{format}{SUFFIXES[format]}"
        result = run_cryctl("export", source, "-o", output)
        assert result.status == 0, result.err
        assert list_rows(cryctl.read_annotations(output)) == EXPECTED
        source = output


def test_directory_with_format_gets_one_file_for_each_recording(run_cryctl):
    write_file("events.csv", "path,start,end,label\na.wav,1,2,cry\nb.wav,,,\n")
    assert "can hold one recording" in run_cryctl("export", "events.csv", "-o", "all.eaf").err
    assert run_cryctl("export", "events.csv", "-o", "out/", "--format", "audacity").status == 0
    assert [Path(f"out/{name}.txt").read_text() for name in "ab"] == [
        "1.000000\t2.000000\tcry\n",
        "",
    ]
    assert run_cryctl("export", "out", "-o", "all.csv", "--format", "csv").status == 0
    assert Path("all.csv").read_text() == "path,start,end,label\na.wav,1.0,2.0,cry\nb.wav,,,\n"


def test_coverage_is_kept_in_a_uem_file(run_cryctl):
    write_file("a_0_2000.csv", "segment_onset,segment_offset,vcm_type\n1000,2000,Y\n")
    for output in "truth.TextGrid", "table.csv":
        assert run_cryctl("export", "a_0_2000.csv", "-o", output).status == 0
        assert Path(output).with_suffix(".uem").read_text() == "a 1 0.000 2.000\n"
        assert cryctl.score_events(output, "events.csv", classes="cry").seconds == 2


def test_input_is_never_overwritten(run_cryctl):
    path = write_file("a.txt", "1\t2\tcry\n")
    assert "would overwrite the input" in run_cryctl("export", path, "-o", path).err
