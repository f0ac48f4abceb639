"""Synthetic audio, and helpers that wait for a running monitor."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np

import cryctl
from cryctl import RATE
from cryctl.audio.samples import write_wav

TIMEOUT_S = 60
_MODEL_DIRECTORY = TemporaryDirectory()


def synthesise_room(seconds):
    return np.random.default_rng(1).normal(0, 1e-3, round(seconds * RATE)).astype(np.float32)


def synthesise_bout(seconds):
    """Return harmonic tones of 2.2 s, every 3 s."""
    times = np.arange(seconds * RATE) / RATE
    tone = sum(np.sin(2 * np.pi * 450 * k * times) / k for k in (1, 2, 3)) * (times % 3 < 2.2)
    return (0.1 * tone).astype(np.float32) + synthesise_room(seconds)


@cache
def train_tone_model():
    """Return the path of a detector of those tones, so that no test depends on the shipped one."""
    directory = Path(_MODEL_DIRECTORY.name)
    write_wav(directory / "tones.wav", np.concatenate([synthesise_bout(12), synthesise_room(9)]))
    (directory / "tones.txt").write_text("".join(f"{t}\t{t + 2.2}\tcry\n" for t in (0, 3, 6, 9)))
    model = cryctl.train(directory, plugin="cart", window=0.4, background="other")
    model.save(directory / "tones.cry")
    return directory / "tones.cry"


def encode_pcm(samples):
    return (samples * 32767).astype("<i2").tobytes()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, describe=lambda: ""):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"Timed out. {describe()}"
        time.sleep(0.02)


class MonitorProcess:
    """``cryctl monitor`` with its output collected on threads."""

    def __init__(self, process):
        self.process, self.lines, self.errors, self._cursor = process, [], [], 0
        pairs = (process.stdout, self.lines), (process.stderr, self.errors)
        self._readers = [Thread(target=self._read_lines, args=pair) for pair in pairs]
        for reader in self._readers:
            reader.start()

    @property
    def types(self):
        return [json.loads(line)["type"] for line in list(self.lines)]

    def wait_for_message(self, message_type):
        """Return the next message of this type after the one that was last returned."""
        wait_until(lambda: message_type in self.types[self._cursor :], lambda: self.output)
        self._cursor = self.types.index(message_type, self._cursor) + 1
        return json.loads(self.lines[self._cursor - 1])

    def write_samples(self, samples):
        self.process.stdin.write(encode_pcm(samples))
        self.process.stdin.flush()

    def wait_for_exit(self):
        status = self.process.wait(TIMEOUT_S)
        for reader in self._readers:
            reader.join()
        return status

    @property
    def output(self):
        return "".join(self.lines + self.errors)

    @staticmethod
    def _read_lines(pipe, lines):
        for line in pipe:
            lines.append(line.decode())


@contextmanager
def start_monitor(*arguments, env=None):
    command = [sys.executable, "-m", "cryctl", "monitor", *map(str, arguments)]
    command += ["--model", train_tone_model()]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=env, **pipes) as process:
        monitor = MonitorProcess(process)
        try:
            yield monitor
        finally:
            process.kill()
            monitor.wait_for_exit()
