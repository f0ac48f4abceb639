"""The CPU time of `review` and `estimate`, and the labelling page's latency.

The audio is the demo's synthetic recordings, repeated. Needs Chromium and Playwright.
"""

import io
import shutil
import statistics
import tempfile
import threading
from contextlib import closing
from itertools import cycle
from pathlib import Path

import av
import harness
import polars as pl
from playwright.sync_api import sync_playwright

from cryctl.audio.samples import write_wav
from cryctl.corpus.synthetic_recordings import generate_synthetic_recordings
from cryctl.plugin.contracts import RATE, Floats
from cryctl.review.labels import DEFAULT_LABELS, resolve_page_labels
from cryctl.review.server import ReviewServer

_LISTENING_MILLISECONDS = 1000
_TIMED_LABELS = 30
# Resolves with the milliseconds from a key press until the next window is drawn and playing.
_TIME_ONE_LABEL = """() => new Promise((resolve) => {
  const start = performance.now();
  new MutationObserver(() => resolve(performance.now() - start))
    .observe(document.getElementById("progress"), { attributes: true });
  document.dispatchEvent(new KeyboardEvent("keydown", { key: "o" }));
})"""


def encode_mp3(samples: Floats) -> bytes:
    """Return MP3 frames without a header frame or tags, so that copies can be concatenated."""
    buffer = io.BytesIO()
    with av.open(
        buffer, "w", "mp3", options={"write_xing": "0", "id3v2_version": "0"}
    ) as container:
        stream = container.add_stream("libmp3lame", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def write_workloads(directory: Path) -> dict[str, Path]:
    """Write each workload with a manifest, and return the manifests by title."""
    samples = next(generate_synthetic_recordings(minutes=6)).samples
    mp3 = encode_mp3(samples)
    workloads = {}
    for hours in 1.6, 16:
        (directory / f"{hours}.mp3").write_bytes(mp3 * round(10 * hours))
        workloads[f"a {hours}-hour MP3"] = [f"{hours}.mp3"]
    for index in range(200):
        write_wav(directory / f"{index}.wav", samples[index * RATE : (index + 120) * RATE])
    for count in 20, 200:
        workloads[f"{count} recordings of 2 minutes"] = [f"{i}.wav" for i in range(count)]
    manifests = {}
    for title, paths in workloads.items():
        manifests[title] = directory / f"{title}.csv"
        table = pl.DataFrame({"path": paths}).with_columns(recorded_at=pl.lit("2026-03-02T08:00"))
        table.write_csv(manifests[title])
    return manifests


def measure_page_latency(path: Path) -> list[float]:
    """Label windows in Chromium, and return the milliseconds until each next one is ready."""
    with (
        closing(ReviewServer(path, resolve_page_labels(()))) as server,
        sync_playwright() as driver,
    ):
        threading.Thread(target=server.serve_forever).start()
        try:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.url)
            page.get_by_text("0 of 200 labelled").wait_for()
            latencies = []
            for _ in range(_TIMED_LABELS):
                page.wait_for_timeout(_LISTENING_MILLISECONDS)
                latencies.append(page.evaluate(_TIME_ONE_LABEL))
            return latencies
        finally:
            server.shutdown()


def measure_workload(title: str, manifest: Path) -> list[str]:
    """Return one row of the table."""
    path, events = manifest.with_suffix(".review.csv"), manifest.with_suffix(".events.csv")
    detect = harness.run_cryctl("detect", manifest, "-o", events, "--jobs", 1)
    review = harness.run_cryctl("review", manifest, "-o", path, "--no-serve", "--jobs", 1)
    latencies = measure_page_latency(path)
    rows = pl.read_csv(path)
    labels = [label for label, _ in zip(cycle(DEFAULT_LABELS), range(rows.height))]
    rows.with_columns(label=pl.Series(labels)).write_csv(path)
    overall = harness.run_cryctl("estimate", path)
    grouped = harness.run_cryctl("estimate", path, "--by", "path", "--by", "hour")
    return [
        title,
        f"{review.cpu_s:.1f} s ({review.cpu_s / detect.cpu_s:.2f} × `detect`)",
        f"{review.peak_mb:.0f}",
        f"{statistics.median(latencies):.0f}, {max(latencies):.0f}",
        f"{overall.cpu_s:.1f} s",
        f"{grouped.cpu_s:.1f} s",
    ]


if __name__ == "__main__":
    header = ["Input", "`review --no-serve`", "Peak MB", "Next window, ms: median, maximum"]
    with tempfile.TemporaryDirectory() as scratch:
        manifests = write_workloads(Path(scratch))
        harness.print_table(
            [*header, "`estimate`", "`--by path --by hour`"],
            (measure_workload(*item) for item in manifests.items()),
        )
