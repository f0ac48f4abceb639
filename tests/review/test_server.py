import io
import subprocess
import sys
import wave
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import polars as pl
import pytest

from cryctl import DataError, UsageError
from cryctl.audio.samples import read_audio
from cryctl.review.excerpts import SPECTROGRAM_BINS, compute_spectrogram
from cryctl.review.labels import assign_label_keys, resolve_page_labels
from cryctl.review.server import ReviewServer

LABELS = resolve_page_labels(())


@pytest.fixture
def server(review_path):
    with closing(ReviewServer(review_path, LABELS)) as server:
        yield server


@pytest.fixture
def client(server):
    return server.app.test_client()


def read_labels(path):
    return pl.read_csv(path, infer_schema=False)["label"].to_list()


def test_every_route_requires_the_token(server, client):
    token = urlsplit(server.url).path.strip("/")
    for rule in server.app.url_map.iter_rules():
        path = rule.rule.replace("<int:order>", "1").replace("<path:filename>", "review.js")
        method = min(rule.methods - {"HEAD", "OPTIONS"})
        for wrong_path in path.replace(token, "wröng"), path.replace(f"/{token}", ""):
            assert client.open(wrong_path, method=method).status_code == 403
    assert server.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "other.invalid"}, 400),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_host_or_origin_is_rejected(server, client, review_path, headers, expected):
    response = client.put(f"{server.url}windows/1/label", json={"label": "cry"}, headers=headers)
    assert response.status_code == expected
    assert client.get(f"{server.url}windows/1/audio", headers=headers).status_code == expected
    assert not any(read_labels(review_path))


def test_launch_url_works_once(server, client):
    url = server.create_launch_url()
    assert client.get(url).location == server.url
    assert client.get(url).status_code == 403


def test_page_receives_no_score_or_stratum(server, client):
    response = client.get(f"{server.url}review")
    assert set(response.json["windows"][0]) == {"order", "file", "start", "label"}
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_only_sampled_windows_are_served(server, client):
    order, (path, start) = next(
        item for item in server.store.windows.items() if 4 < item[1].start < 110
    )
    with wave.open(io.BytesIO(client.get(f"{server.url}windows/{order}/audio").data)) as file:
        actual = np.frombuffer(file.readframes(10**6), np.int16)
    expected = read_audio(path)[int(start - 3) * 16_000 : int(start + 5) * 16_000]
    assert np.corrcoef(actual, expected)[0, 1] > 0.999
    for suffix in "windows/61/audio", "windows/0/spectrogram", "static/../server.py", "0.wav":
        assert client.get(server.url + suffix).status_code == 404


def test_spectrogram_has_a_tone_at_its_frequency():
    tone = np.sin(2 * np.pi * 1500 * np.arange(16_000) / 16_000).astype(np.float32)
    levels = np.frombuffer(compute_spectrogram(tone), np.uint8).reshape(SPECTROGRAM_BINS, -1)
    assert (SPECTROGRAM_BINS - 1 - levels.mean(axis=1).argmax()) * 16_000 / 512 == 1500


@pytest.mark.parametrize("body", [{"label": "=cmd()"}, {"label": 1}, {}, []])
def test_unknown_label_is_rejected(server, client, body):
    assert client.put(f"{server.url}windows/1/label", json=body).status_code == 400


def test_saving_keeps_edits_made_by_another_program(server, client, review_path, fill_labels):
    edited = fill_labels(review_path, 2).with_columns(notes=pl.lit("mine")).reverse()
    edited.write_csv(review_path, separator=";")
    assert client.put(f"{server.url}windows/3/label", json={"label": "laugh"}).status_code == 204
    assert pl.read_csv(review_path, infer_schema=False).equals(
        edited.with_columns(edited["label"].scatter(57, "laugh"))
    )


def test_label_is_not_saved_into_another_sample(server, client, review_path):
    rows = pl.read_csv(review_path)
    rows.with_columns(pl.col("sample_order").reverse()).write_csv(review_path)
    response = client.put(f"{server.url}windows/1/label", json={"label": "cry"})
    assert (response.status_code, "has changed" in response.json["error"]) == (409, True)
    assert not any(read_labels(review_path))


def test_busy_port_and_missing_recording_are_reported(server, review_path):
    with pytest.raises(UsageError, match="Cannot listen on --port"):
        ReviewServer(review_path, LABELS, urlsplit(server.url).port)
    Path("0.wav").unlink()
    with pytest.raises(DataError, match=r"do not exist: .*0\.wav"):
        ReviewServer(review_path, LABELS)


def test_label_keys_are_distinct():
    labels = resolve_page_labels(["Cry", "coo", "cough", "ugh", "泣く", "other"])
    assert assign_label_keys(labels) == {
        "cry": "c", "coo": "1", "cough": "g", "ugh": "h", "泣く": "2", "other": "o", "unsure": "u",
    }  # fmt: skip


def test_killed_server_loses_no_acknowledged_label(review_path):
    command = [sys.executable, "-m", "cryctl", "review", review_path, "--no-browser"]
    opener = build_opener(ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            for order in 1, 2, 3:
                body, headers = b'{"label": "fuss"}', {"Content-Type": "application/json"}
                opener.open(
                    Request(f"{url}windows/{order}/label", body, headers, method="PUT")
                ).close()
        finally:
            process.kill()
    assert read_labels(review_path)[:4] == ["fuss", "fuss", "fuss", None]
