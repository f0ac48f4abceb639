import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import RATE
from cryctl.audio.samples import encode_wav, read_audio, write_wav
from tests.monitor.support import (
    encode_pcm,
    find_free_port,
    start_monitor,
    synthesise_bout,
    synthesise_room,
    train_tone_model,
    wait_until,
)

RULE = ["--alert-after", 3, "--alert-window", 8, "--clear-after", 4]


@pytest.fixture
def night(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = np.tile(np.concatenate([synthesise_room(20), synthesise_bout(12)]), 3)
    write_wav(Path("night.wav"), samples)
    return read_audio(Path("night.wav"))


@contextmanager
def serve_http(handle_request):
    class Handler(BaseHTTPRequestHandler):
        do_GET = do_POST = handle_request
        log_message = staticmethod(lambda *_: None)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_file_gives_json_lines_and_records_nothing(night, run_cryctl):
    result = run_cryctl("monitor", "night.wav", "--model", train_tone_model(), *RULE)
    messages = [json.loads(line) for line in result.out.splitlines()]
    assert result.status == 0
    assert all(list(message)[:3] == ["type", "time", "offset"] for message in messages)
    types = [m["type"] for m in messages if not m["type"].startswith(("cry", "status"))]
    assert types == ["alert", "clear", "alert", "clear", "alert"]
    events = (
        cryctl.detect("night.wav", model=train_tone_model()).events.select("start", "end").rows()
    )
    assert [(m["start"], m["end"]) for m in messages if m["type"] == "cry_end"] == events
    assert [path.name for path in Path().glob("[!.]*")] == ["night.wav"]


def test_a_stalled_pipe_is_lost_and_restored_and_its_end_stops_the_run(tmp_path):
    log = tmp_path / "log; touch injected"
    with start_monitor(
        *("-", "--rate", RATE, "--stall-timeout", 1, "--status-interval", 0.3, *RULE),
        *("--exec", shlex.join(["tee", "-a", str(log)])),
    ) as monitor:
        monitor.write_samples(synthesise_bout(12))
        monitor.wait_for_message("alert")
        assert monitor.wait_for_message("stream_lost")["reason"] == "no audio for 1 s"
        assert monitor.wait_for_message("status")["available"] is False
        monitor.write_samples(synthesise_room(1))
        monitor.wait_for_message("stream_restored")
        monitor.process.stdin.close()
        assert monitor.wait_for_exit() == 0
    delivered = [json.loads(line) for line in log.read_text().splitlines()]
    assert [m["type"] for m in delivered[:-1]] == [t for t in monitor.types if t != "status"]
    assert delivered[-1]["reason"] == "the monitor stopped"


def test_an_http_source_reconnects_and_its_password_is_never_shown():
    authorisations = []

    def handle_request(request):
        authorisations.append(request.headers["Authorization"])
        request.send_response(200 if authorisations[-1] else 401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.end_headers()
        with suppress(OSError):
            request.wfile.write(encode_wav(synthesise_bout(3)) if authorisations[-1] else b"")

    environment = os.environ | {"CRYCTL_SOURCE_PASSWORD": "s3cr/et"}
    dead = f"user:s3cr@127.0.0.1:{find_free_port()}"
    with (
        serve_http(handle_request) as address,
        start_monitor(
            *(f"http://user@{address}/audio?token=s3cr", "--mqtt", f"mqtt://{dead}"),
            *("--webhook", f"http://{dead}/s3cr"),
            env=environment,
        ) as monitor,
    ):
        for message_type in ("cry_start", "stream_lost", "stream_restored", "cry_start"):
            monitor.wait_for_message(message_type)
        monitor.process.terminate()
        assert monitor.wait_for_exit() == 0
    assert "Basic dXNlcjpzM2NyL2V0" in authorisations
    assert "broker" in monitor.output and "webhook" in monitor.output
    assert "s3cr" not in monitor.output


def test_a_webhook_is_retried_in_order():
    attempts, received = [], []

    def handle_request(request):
        attempts.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        if len(attempts) > 1:
            received.append(attempts[-1]["type"])
        request.send_response(204 if len(attempts) > 1 else 503)
        request.end_headers()

    with (
        serve_http(handle_request) as address,
        start_monitor("-", "--rate", RATE, "--webhook", f"http://{address}/", *RULE) as monitor,
    ):
        monitor.write_samples(synthesise_bout(12))
        wait_until(lambda: "alert" in received, lambda: monitor.output)
    assert attempts[0] == attempts[1]
    expected = [message_type for message_type in monitor.types if message_type != "status"]
    assert received == expected[: len(received)]


def test_a_hung_command_does_not_delay_detection():
    with start_monitor("-", "--rate", RATE, "--exec", "sleep 600", *RULE) as monitor:
        monitor.write_samples(np.concatenate([synthesise_bout(12), synthesise_room(8)]))
        monitor.wait_for_message("clear")
        monitor.process.stdin.close()
        assert monitor.wait_for_exit() == 0
    assert "not delivered" in monitor.output


def test_saved_clips_stay_under_the_limit_and_can_be_reviewed(night, run_cryctl):
    Path("clips").mkdir()
    Path("clips/notes.txt").write_text("mine")
    result = run_cryctl(
        "monitor",
        "night.wav",
        "--model",
        train_tone_model(),
        *RULE,
        "--save-clips",
        "clips",
        "--save-limit",
        2,
    )
    alerts = [m for m in map(json.loads, result.out.splitlines()) if m["type"] == "alert"]
    clips = sorted(Path("clips").glob("*.wav"), key=lambda path: path.name[-12:])
    assert len(alerts) == 3 and len(clips) == 2 and Path("clips/notes.txt").exists()
    position = round(alerts[1]["offset"] * RATE)
    assert np.array_equal(read_audio(clips[0]), night[position - 18 * RATE : position + 10 * RATE])
    assert run_cryctl("review", "clips", "--no-serve", "--count", 20).status == 0
    assert pl.read_csv("review.csv").height == 20


def test_a_terminal_shows_a_meter(night):
    controller, terminal = pty.openpty()
    command = [sys.executable, "-m", "cryctl", "monitor", "night.wav", *map(str, RULE)]
    command += ["--model", train_tone_model()]
    with subprocess.Popen(command, stdout=terminal), suppress(OSError):
        os.close(terminal)
        output = b""
        while data := os.read(controller, 1 << 16):
            output += data
    os.close(controller)
    assert all(text in output.decode() for text in ("level ", "█", "ALERT", "cry start"))
    assert b"{" not in output


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.wav", 1, "no such file"),
        ("night.wav --rate 8000", 2, "only to raw samples"),
        ("night.wav --alert-after 30", 2, "could never be reached"),
        ("night.wav --stall-timeout nan", 2, "--stall-timeout"),
        ("night.wav --name a/b", 2, "--name is 'a/b'"),
        ("night.wav --exec no-such-program", 2, "expected an executable"),
        ("night.wav --save-clips clips --save-limit 0.1", 2, "at least one clip"),
        ("night.wav --mqtt user:s3cr@127.0.0.1", 2, "no supported scheme"),
        ("rstp://user:s3cr@127.0.0.1/", 2, "no supported scheme"),
        ("rtsp://user:s3cr/et@127.0.0.1/", 2, "invalid host or port"),
        ("rtsp://127.0.0.1:12/s3cr@127.0.0.1/", 2, "@ after its host"),
        ("night.wav rtsp://user:s3cr@127.0.0.1/", 2, "extra argument"),
    ],
)
def test_invalid_arguments_are_explained(night, run_cryctl, arguments, status, message):
    result = run_cryctl("monitor", *arguments.split())
    assert (result.status, result.out) == (status, "")
    assert message in result.err and "s3cr" not in result.err


def test_a_local_playlist_opens_no_connection(night, run_cryctl):
    requests = []
    with serve_http(lambda request: requests.append(request.path)) as address:
        Path("list.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nhttp://{address}/a.ts\n#EXT-X-ENDLIST\n"
        )
        assert run_cryctl("monitor", "list.m3u8").status == 1
    assert requests == []


@pytest.mark.skipif(not Path("/usr/share/alsa/alsa.conf").exists(), reason="needs ALSA")
def test_an_alsa_device_is_captured(tmp_path):
    # FFmpeg asks the device for 48 kHz stereo; ALSA's file plugin plays back the raw samples.
    samples = np.concatenate([synthesise_room(5), synthesise_bout(12)])
    (tmp_path / "input.raw").write_bytes(encode_pcm(samples.repeat(3 * 2)))
    (tmp_path / ".asoundrc").write_text(
        f'pcm.recorded {{ type file slave.pcm null file /dev/null infile "{tmp_path}/input.raw" }}'
    )
    with start_monitor("alsa:recorded", *RULE, env=os.environ | {"HOME": str(tmp_path)}) as monitor:
        assert monitor.wait_for_message("alert")["offset"] == pytest.approx(10, abs=2)
        assert "stream_lost" not in monitor.types
