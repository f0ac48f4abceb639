"""The monitor's alerts and latency on real audio, and its CPU time and memory. It needs Linux."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import harness
import numpy as np
import polars as pl
from workloads import encode_pcm

from cryctl import RATE, Floats, Message, StreamDetector
from cryctl.audio.samples import read_audio, stream_audio

MIN_BOUT_S = 20
PACKET_S = 0.02
LATENCY_CLIP_COUNT = 100


def synthesise_room(seconds: float) -> Floats:
    """Return noise at -60 dBFS."""
    return np.random.default_rng(0).normal(0, 1e-3, round(seconds * RATE)).astype(np.float32)


def monitor_blocks(blocks: Iterable[Floats], model: str) -> list[Message]:
    detector = StreamDetector(model)
    return [m for block in blocks for m in detector.push_samples(block)] + detector.flush()


def select_offsets(messages: list[Message], message_type: str) -> np.ndarray:
    return np.array([message.offset for message in messages if message.type == message_type])


def concatenate_files(paths: Iterable[Path], seconds: int = 60) -> Iterator[Floats]:
    blocks = []
    for block in (block for path in paths for block in stream_audio(path)):
        blocks.append(block)
        if sum(map(len, blocks)) >= seconds * RATE:
            yield np.concatenate(blocks)
            blocks = []
    yield from blocks


def measure_latency(corpora: Path, model: str) -> Iterator[list[str]]:
    """Play each clip from its first annotated cry, after 8 s of room noise."""
    directory = corpora / "donateacry"
    onsets = pl.read_csv(directory / "intervals.csv").group_by("path").agg(pl.min("start"))
    latencies = []
    for name, onset in onsets.sort("path").sample(LATENCY_CLIP_COUNT, seed=0).rows():
        cry = np.pad(read_audio(directory / name)[round(onset * RATE) :], (8 * RATE, RATE))
        messages = monitor_blocks([cry + synthesise_room(len(cry) / RATE)], model)
        latencies.append(min(select_offsets(messages, "cry_start") - 8, default=np.inf))
    within = np.mean(np.array(latencies) <= 2)
    yield [
        "`cry_start` after onset",
        f"median {np.median(latencies):.2f} s; {within:.0%} within 2 s",
    ]


def count_false_alerts(corpora: Path, model: str) -> Iterator[list[str]]:
    for name in ("esc40", "children"):
        # Several rows may be segments of one file.
        names = pl.read_csv(corpora / name / "all.csv")["path"].unique(maintain_order=True)
        paths = [corpora / name / path for path in names]
        messages = monitor_blocks(concatenate_files(paths), model)
        count, minutes = len(select_offsets(messages, "alert")), messages[-1].offset / 60
        yield [f"Alerts on `{name}`, end to end", f"{count} in {minutes:.0f} minutes"]


def count_alerted_bouts(corpora: Path, model: str) -> Iterator[list[str]]:
    """A bout is a run of ``cry`` segments. It counts if an alert is on at any time during it."""
    segments = pl.read_csv(corpora / "homebank/segments.csv").sort("path", "start")
    bouts = (
        segments.group_by("path", "label", run=pl.struct("path", "label").rle_id())
        .agg(pl.min("start"), pl.max("end"))
        .filter(pl.col("label") == "cry", pl.col("end") - pl.col("start") >= MIN_BOUT_S)
    )
    alerted_count = 0
    for (name,), rows in bouts.group_by("path"):
        messages = monitor_blocks(concatenate_files([corpora / "homebank" / name]), model)
        alerts = select_offsets(messages, "alert")
        clears = np.append(select_offsets(messages, "clear"), np.inf)[: len(alerts)]
        for start, end in rows.select("start", "end").rows():
            alerted_count += ((alerts <= end + 2) & (clears > start + MIN_BOUT_S / 2)).any()
    yield [
        f"`homebank` bouts of {MIN_BOUT_S} s or more with an alert",
        f"{alerted_count} of {len(bouts)}",
    ]


@contextmanager
def start_command(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "cryctl", *arguments, "-", "--rate", str(RATE)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        yield process


def read_cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def read_peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure_live_cpu(model: str, seconds: int = 40) -> Iterator[list[str]]:
    packets = np.split(synthesise_room(10 + seconds), round((10 + seconds) / PACKET_S))
    with start_command("monitor", "--model", model) as process:
        start = time.monotonic()
        for index, packet in enumerate(packets):
            time.sleep(max(start + index * PACKET_S - time.monotonic(), 0))
            os.write(process.stdin.fileno(), encode_pcm(packet))
            if index == round(10 / PACKET_S):
                startup_s = read_cpu_seconds(process.pid)
        fraction = (read_cpu_seconds(process.pid) - startup_s) / seconds
    yield ["CPU on a live, quiet stream, in 20 ms packets", f"{fraction:.2%} of a core"]


def measure_memory(corpora: Path, model: str, days: int) -> Iterator[list[str]]:
    """Play room noise with a minute of crying in every hour, as fast as it is read."""
    cries = pl.read_csv(corpora / "corvin/pain.csv")["path"].head(20)
    crying = np.concatenate([read_audio(corpora / "corvin" / name) for name in cries])
    hour = encode_pcm(np.resize(crying, 60 * RATE)) + encode_pcm(synthesise_room(60)) * 59
    with start_command("monitor", "--model", model) as process:
        peaks = []
        for _ in range(24 * days):
            process.stdin.write(hour)
            peaks.append(read_peak_mb(process.pid))
    yield ["Peak memory", f"{peaks[1]:.0f} MB after 2 hours; {peaks[-1]:.0f} MB after {days} days"]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--model", default="cry")
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--only", nargs="+", help="latency, alerts, bouts, cpu or memory")
    arguments = parser.parse_args()
    corpora, model = arguments.corpora, arguments.model
    sections = {
        "latency": measure_latency(corpora, model),
        "alerts": count_false_alerts(corpora, model),
        "bouts": count_alerted_bouts(corpora, model),
        "cpu": measure_live_cpu(model),
        "memory": measure_memory(corpora, model, arguments.days),
    }
    rows = (row for name in arguments.only or sections for row in sections[name])
    harness.print_table(["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
