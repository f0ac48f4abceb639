"""From annotated recordings to a model, events and scores, on synthetic calls in noise."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import cryctl
from cryctl.audio.samples import read_audio, write_wav
from cryctl.cli import app
from cryctl.errors import DataError, UsageError

RATE = 16_000
CALLS = [(2, 4), (7, 8.5), (11, 12)]


def synthesise_recording(seed, calls):
    rng = np.random.default_rng(seed)
    time = np.arange(12 * RATE) / RATE
    phase = 2 * np.pi * rng.uniform(400, 500) * time
    voice = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6))
    is_call = sum((start <= time) & (time < end) for start, end in calls)
    return (0.1 * voice * is_call + 0.01 * rng.standard_normal(len(time))).astype(np.float32)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    for seed, (name, calls) in enumerate({"a": CALLS, "b": CALLS, "quiet": [], "c": CALLS}.items()):
        subdirectory = directory / ("new" if name == "c" else "annotated")
        write_wav(subdirectory / f"{name}.wav", synthesise_recording(seed, calls))
        (subdirectory / f"{name}.txt").write_text("".join(f"{a}\t{b}\tcry\n" for a, b in calls))
    cryctl.train(
        directory / "annotated", window=0.5, background="other", output=directory / "model.cry"
    )
    return directory


@pytest.fixture(scope="module")
def detection(corpus):
    return cryctl.detect(corpus / "new" / "c.wav", model=corpus / "model.cry", scores=True)


@pytest.fixture
def workspace(corpus, tmp_path, monkeypatch):
    for path in *(corpus / "new").iterdir(), corpus / "model.cry":
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def invoke_cli(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_a_model_of_annotated_recordings_finds_the_calls(detection):
    assert detection.events.columns == ["path", "start", "end", "label", "score"]
    assert detection.events.select("start", "end").to_numpy() == pytest.approx(
        np.array(CALLS), abs=0.3
    )
    assert (detection.classes, detection.window) == (("cry",), 0.5)
    assert detection.scores.columns == ["path", "start", "end", "p_cry"]
    assert detection.scores["end"][-1] == detection.events["end"][-1] == 12


class ShortReadStream(io.BytesIO):
    def read1(self, size):
        return super().read1(min(size, 1001))


@pytest.mark.parametrize("kind", ["wav", "raw", "array"])
def test_streams_and_arrays_give_the_file_s_result(corpus, detection, kind):
    path = corpus / "new" / "c.wav"
    data, rate = {
        "wav": (ShortReadStream(path.read_bytes()), None),
        "raw": (ShortReadStream(path.read_bytes()[44:]), RATE),
        "array": (read_audio(path), None),
    }[kind]
    reported = []
    actual = cryctl.detect(
        data, model=corpus / "model.cry", rate=rate, scores=True, on_event=reported.append
    )
    assert actual.scores.drop("path").equals(detection.scores.drop("path"))
    assert [event[1:] for event in reported] == detection.events.drop("path").rows()


def test_a_directory_is_searched_whole_for_any_job_count(corpus):
    one, two = (
        cryctl.detect(corpus / "annotated", model=corpus / "model.cry", jobs=n) for n in (1, 2)
    )
    assert one.events.equals(two.events)
    assert one.by_file["bouts"].to_list() == [3, 3, 0]


def test_bad_files_are_reported_together_or_skipped(workspace):
    (workspace / "empty.wav").touch()
    (workspace / "cut.wav").write_bytes((workspace / "c.wav").read_bytes()[:5000])
    with pytest.raises(DataError, match=r"(?s)cut\.wav.*empty\.wav"):
        cryctl.detect(".", model="model.cry", output="events.csv")
    assert not (workspace / "events.csv").exists()
    assert len(cryctl.detect(".", model="model.cry", skip_bad=True).recordings) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "c.txt"}, "overwrite the input"),
        ({"output": "./", "format": "audacity"}, "overwrite the input"),
        ({"output": "x.csv", "summary": "x.csv"}, "the same file"),
        ({"summary": "x.txt"}, "suffix"),
        ({"by": "date", "start_time": "21:00"}, "start times with a date"),
        ({"by": "speaker"}, "Unknown column 'speaker'"),
        ({"bout_gap": -1}, "--bout-gap is -1"),
        ({"output": "x.csv", "scores": "./x.csv"}, "the same file"),
        ({"output": "x.xlsx"}, "suffix"),
        ({"classes": "cyr"}, "Did you mean 'cry'"),
        ({"rate": 8000}, "standard input"),
        ({"start_time": ["21:00", "22:00"]}, "one for each"),
    ],
)
def test_invalid_arguments_are_refused(workspace, options, message):
    with pytest.raises(UsageError, match=message):
        cryctl.detect("c.txt", model="model.cry", **options)


def test_from_the_command_line_to_scores_and_clips(workspace):
    piped = invoke_cli("detect", "c.wav", "--model", "model.cry", "--start-time", "23:59:55")
    assert pl.read_csv(piped.stdout.encode())["path"].to_list() == ["c.wav"] * 3
    assert "23:00" in piped.stderr and "00:00" in piped.stderr
    invoke_cli(
        "detect", "c.wav", "--model", "model.cry", "-o", "out/c.TextGrid", "--scores", "s.csv"
    )
    assert pl.read_csv("s.csv")["p_cry"].max() > 0.9
    scores = json.loads(invoke_cli("eval", "c.txt", "--events", "out/c.TextGrid", "--json").stdout)
    assert (scores["recall"], scores["event_f1"], scores["false_alarms_per_hour"]) == (1, 1, 0)
    (workspace / "events.csv").write_text(piped.stdout)
    assert "3 found events (cry)" in invoke_cli("eval", "c.txt", "--events", "events.csv").stdout
    invoke_cli("export", "events.csv", "-o", "clips/")
    assert len(list((workspace / "clips").glob("*.wav"))) == 3


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_the_open_live_event_and_writes_the_outputs(workspace, signal_number):
    """The stream stalls inside its second call. Its rate of 16001 Hz exercises the resampler."""
    arguments = (
        "detect - --rate 16001 --model model.cry --start-time 23:00 -o e.csv --summary s.csv"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    samples = synthesise_recording(0, [(1, 2), (4, 12)])[: 7 * RATE]
    with subprocess.Popen([sys.executable, "-m", "cryctl", *arguments.split()], **pipes) as process:
        watchdog = threading.Timer(90, process.kill)
        watchdog.start()
        process.stdin.write((samples * 32768).astype("<i2").tobytes())
        process.stdin.flush()
        first_event = process.stdout.readline() + process.stdout.readline()
        process.send_signal(signal_number)
        if signal_number == signal.SIGINT:  # Ctrl-C also ends the next process of a pipeline.
            process.stdout.close()
        assert process.wait() == 128 + signal_number
        watchdog.cancel()
        assert b"Traceback" not in process.stderr.read()
    events = pl.read_csv("e.csv")
    assert pl.read_csv(first_event).equals(events.head(1))
    assert events["start"].to_list() == pytest.approx([1, 4], abs=0.3)
    assert events["end"][1] > 4.5
    assert pl.read_csv("s.csv")["bouts"].item() == 2


def test_a_manifest_gives_events_and_a_summary_by_speaker_and_date(corpus, workspace, run_cryctl):
    shutil.copy(corpus / "annotated" / "quiet.wav", workspace)
    (workspace / "study.csv").write_text(
        "File;Speaker;Recorded At;age_weeks\n"
        "c.wav;02;24.10.2026 23:59:54;6\n"
        "quiet.wav;01;25.10.2026 08:00;8\n"
    )
    options = "--by speaker --by date --summary days.csv --timezone Europe/Berlin --bout-gap 4"
    result = run_cryctl(
        "detect", "study.csv", "--model", "model.cry", "-o", "e.csv", "--json", *options.split()
    )
    events = pl.read_csv("e.csv", infer_schema=False)
    assert events.columns[5:] == ["time", "speaker", "recorded_at", "age_weeks"]
    assert events["time"].str.replace(r":\d\d\.\d+", "").to_list()[:2] == [
        "2026-10-24T23:59+02:00",
        "2026-10-25T00:00+02:00",
    ]
    summary = pl.read_csv("days.csv", schema_overrides={"speaker": pl.String})
    assert summary.columns == ["speaker", "date", "label", "recorded_minutes", "minutes", "bouts"]
    assert summary.drop("label", "minutes").rows() == [
        ("01", "2026-10-25", 0.2, 0),
        ("02", "2026-10-24", 0.1, 1),
        ("02", "2026-10-25", 0.1, 0),
    ]
    assert summary["minutes"].to_list() == pytest.approx([0, 2 / 60, 2.5 / 60], abs=0.01)
    assert result.json()["summary"] == summary.to_dicts()
    assert cryctl.describe("e.csv", by="age_weeks").groups["clips"].to_list() == [3]


@pytest.mark.parametrize("output", ["c.TextGrid", "./", "manifest.csv"])
def test_an_edited_output_is_backed_up_and_an_unedited_one_is_not(workspace, output):
    options = {"output": output, "format": "textgrid" if output == "./" else None}
    path = workspace / ("c.TextGrid" if output == "./" else output)
    for _ in range(2):
        cryctl.detect("c.wav", model="model.cry", **options)
    assert not list(workspace.glob("*~"))
    edited = path.read_text().replace("cry", "fuss")
    path.write_text(edited)
    cryctl.detect("c.wav", model="model.cry", **options)
    assert [backup.read_text() for backup in workspace.glob("*~")] == [edited]


def test_detect_imports_no_optional_or_training_library(workspace):
    script = "import sys, cryctl; cryctl.detect('c.wav', output='e.csv'); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    heavy = {"scipy", "sklearn", "matplotlib", "jinja2", "pandas", "praatio", "pympi", "rich"}
    assert "polars" in output.decode().split()
    assert not heavy.intersection(output.decode().split())


@pytest.mark.parametrize("format", ["csv", "childproject", "rttm", "textgrid"])
def test_a_directory_of_events_scores_against_a_directory_of_annotations(corpus, tmp_path, format):
    cryctl.detect(corpus / "annotated", model=corpus / "model.cry", output=tmp_path, format=format)
    scores = cryctl.score_events(corpus / "annotated", tmp_path)
    assert (len(list(tmp_path.glob("[!.]*"))), scores.recordings, scores.matched_events) == (
        3,
        3,
        6,
    )


def test_the_built_in_detector_finds_nothing_in_silence(tmp_path):
    write_wav(tmp_path / "silence.wav", np.zeros(3 * RATE, np.float32))
    assert (
        invoke_cli("detect", str(tmp_path / "silence.wav")).stdout == "path,start,end,label,score\n"
    )
    assert cryctl.detect(np.zeros(1)).events.is_empty()


@pytest.mark.parametrize(
    "command",
    ["detect c.wav --report", "describe c.wav --report", "eval c.wav --report", "train c.wav -o"],
)
def test_a_recording_is_never_taken_for_an_output(workspace, run_cryctl, command):
    shutil.copy("c.wav", "other.wav")
    assert run_cryctl(*command.split(), "other.wav").status == 2
    assert (workspace / "other.wav").read_bytes() == (workspace / "c.wav").read_bytes()


def test_missing_files_are_reported_together_or_skipped(workspace):
    files = ["gone.wav", "c.wav", "lost.wav"]
    with pytest.raises(DataError, match=r"(?s)gone\.wav.*lost\.wav"):
        cryctl.detect(files, model="model.cry")
    assert cryctl.detect(files, model="model.cry", skip_bad=True).events.height == len(CALLS)


def test_a_header_overrides_the_rate(workspace, detection):
    with (workspace / "c.wav").open("rb") as stream:
        events = cryctl.detect(stream, model="model.cry", rate=8000).events
    assert events.drop("path").equals(detection.events.drop("path"))
    with pytest.raises(DataError, match="is not WAV"):
        cryctl.detect(io.BytesIO(b"fLaC" + bytes(9000)), rate=8000)
    with pytest.raises(UsageError, match="16 Hz"):
        cryctl.detect(io.BytesIO(bytes(9000)), rate=16)
