"""Times every command and plugin, through the command line and from Python, on many inputs.

Each row is three processes: the command with --jobs 1, the command with --jobs 2, and the Python
function with jobs=1, timed after a first call on the demo corpus has paid for the imports.
"""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import harness
from workloads import DESCRIPTIONS, Workloads

SIZES = ("clip", "corpus", "tenfold")
UNTUNED = ("stereo", "mp3", "phone", "short", "long")

FROM_PYTHON = """
import json, sys, time, cryctl
name, data, warm_up, options = sys.argv[1:]
operation, options = getattr(cryctl, name), json.loads(options)
operation(warm_up, **options)
start = time.process_time()
operation(data, **options)
print(time.process_time() - start)
"""


@dataclass(frozen=True)
class BenchmarkJob:
    command: str
    workload: str
    options: dict[str, str] = field(default_factory=dict)
    baseline: str | None = None
    """The baseline's time to compare with."""

    @property
    def name(self) -> str:
        plugin = self.options.get("plugin") or Path(self.options.get("model", "")).stem
        return " ".join(filter(None, [self.command, plugin, self.workload]))


def iter_jobs() -> Iterator[BenchmarkJob]:
    installed = harness.run_cryctl("plugins", "--json").json()["plugins"]
    extractors, classifiers = (
        [plugin["name"] for plugin in installed if plugin["kind"] == kind]
        for kind in ("extractor", "classifier")
    )
    for plugin in extractors:
        is_compare = plugin == "compare"
        for workload in (*SIZES, *UNTUNED * is_compare):
            options = {"plugin": plugin, "output": "out.parquet"}
            yield BenchmarkJob(
                "extract", workload, options, "extract_cpu_s" if is_compare else None
            )
    for plugin in ("svm", "stbf"):
        for workload in ("corpus", "tenfold", "stereo", "phone", "short"):
            yield BenchmarkJob("eval", workload, {"plugin": plugin}, "cpu_s")
    for plugin in classifiers:
        for workload in SIZES[1:]:
            yield BenchmarkJob("train", workload, {"plugin": plugin, "output": f"{plugin}.cry"})
        for workload in SIZES:
            yield BenchmarkJob("predict", workload, {"model": f"{plugin}.cry"})
    for workload in (*SIZES, "mp3", "phone", "long"):
        yield BenchmarkJob("detect", workload)
    for workload in SIZES:
        yield BenchmarkJob("describe", workload)
        yield BenchmarkJob("export", workload, {"features": "compare", "output": "out.csv"})
        yield BenchmarkJob("inspect", workload)


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--only", default="", help="a pattern for the jobs, such as '^eval svm'")
    parser.add_argument(
        "--no-baseline", default="tenfold", help="inputs too large for the baseline"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        workloads = Workloads(arguments.corpora, scratch)
        harness.run_cryctl("demo", cwd=scratch)

        @cache
        def time_baseline(workload: str) -> dict[str, float]:
            trains = workload not in ("clip", "long", "mp3")
            return harness.run_baseline(workloads[workload], *["--extract-only"][trains:])

        def time_job(job: BenchmarkJob) -> list[str]:
            data = workloads[job.workload]
            if (model := job.options.get("model")) and not (scratch / model).exists():
                plugin = ["--plugin", Path(model).stem]
                harness.run_cryctl("train", workloads["corpus"], *plugin, "-o", model, cwd=scratch)
            flags = [word for key, value in job.options.items() for word in (f"--{key}", value)]
            caps = [{} if job.command == "inspect" else {"jobs": count} for count in (1, 2)]
            # Python first, so that a model trained on the demo corpus is not the one that is kept.
            call = job.command.replace("eval", "evaluate"), data, "demo"
            python = harness.run_process(
                sys.executable,
                "-c",
                FROM_PYTHON,
                *call,
                json.dumps(job.options | caps[0]),
                cwd=scratch,
            )
            one, two = (
                harness.run_cryctl(
                    job.command, data, *flags, *(f"--jobs={n}" for n in cap.values()), cwd=scratch
                )
                for cap in caps
            )
            if job.command == "train" and job.workload != "corpus":
                (scratch / job.options["output"]).unlink()
            ratio = ""
            if job.baseline and job.workload not in arguments.no_baseline:
                baseline_s = time_baseline(job.workload)[job.baseline]
                ratio = f"{baseline_s / one.cpu_s:.1f} × ({baseline_s / python.json():.1f} ×)"
            times = (f"{t:.2f}" for t in (one.cpu_s, python.json(), one.wall_s, two.wall_s))
            return [job.name, *times, f"{one.peak_mb:.0f}", ratio]

        chosen = [job for job in iter_jobs() if re.search(arguments.only, job.name)]
        for name in dict.fromkeys(job.workload for job in chosen):
            print(f"- `{name}`: {DESCRIPTIONS[name]}")
        header = ["Job", "CPU, s", "From Python", "Wall, 1 core", "2 cores", "Peak MB"]
        harness.print_table([*header, "Against the baseline (from Python)"], map(time_job, chosen))


if __name__ == "__main__":
    main()
