import os
import signal
import socket
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import cryctl
from cryctl import CryctlError, DataError, workers
from cryctl.workers import Workers

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster.scheduler_address


class WorkerKiller(distributed.WorkerPlugin):
    """Kills the first worker that starts its fifth task."""

    def __init__(self, marker):
        self.marker, self.started = marker, 0

    def transition(self, key, start, finish, **details):
        self.started += finish == "executing"
        if self.started == 5 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)


def test_cluster_matches_local_results_after_a_worker_is_killed(study, address):
    with distributed.Client(address) as client:
        client.register_plugin(WorkerKiller(study / "killed"))
    cryctl.extract(plugin=["compare", "cry"], output="remote.parquet", scheduler=address)
    assert (study / "killed").exists()
    assert pl.read_parquet("remote.parquet").equals(pl.read_parquet("features.parquet"))

    remote, local = (
        cryctl.evaluate(plugin="svm", scheduler=scheduler) for scheduler in (address, None)
    )
    assert remote.predictions.equals(local.predictions)
    files = ["30.wav", "35.wav"]
    remote, local = (
        cryctl.detect(files, scores=True, scheduler=scheduler) for scheduler in (address, None)
    )
    assert remote.scores.equals(local.scores)

    Path("03.wav").unlink()
    with pytest.raises(DataError, match=r"03\.wav"):
        cryctl.extract(scheduler=address)


def test_absent_scheduler_is_reported(monkeypatch, unused_port):
    monkeypatch.setattr(workers, "_CONNECT_TIMEOUT_S", 0.2)
    with pytest.raises(CryctlError, match="No Dask scheduler"), Workers(1, unused_port):
        pass


@pytest.fixture
def unused_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize("package", ["cryctl", "pluggy"])
def test_worker_with_another_version_is_rejected(address, monkeypatch, package):
    if package == "cryctl":
        monkeypatch.setattr(workers, "__version__", "9.9")
    else:
        registry = SimpleNamespace(entries=[SimpleNamespace(package=package)])
        monkeypatch.setattr(workers, "get_registry", lambda: registry)
        monkeypatch.setattr(workers.metadata, "version", lambda name: "9.9")
    with (
        pytest.raises(CryctlError, match=rf"has {package} [\d.]+; expected 9\.9"),
        Workers(1, address),
    ):
        pass


def test_cluster_without_workers_times_out(monkeypatch, caplog):
    monkeypatch.setattr(workers, "_FIRST_WORKER_TIMEOUT_S", 0.1)
    with (
        distributed.LocalCluster(
            host="127.0.0.1", n_workers=0, dashboard_address="127.0.0.1:0"
        ) as cluster,
        pytest.raises(CryctlError, match="no workers"),
        Workers(1, cluster.scheduler_address),
    ):
        pass
    assert "Waiting" in caplog.text
