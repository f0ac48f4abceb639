"""Runs a process and measures it. Every benchmark times cryctl and its baseline through this."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A child inherits its parent's peak memory, so each command is started from a tiny process.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
wall_s = time.perf_counter() - start
print(f"\\n{usage.ru_utime + usage.ru_stime} {wall_s} {usage.ru_maxrss}", file=sys.stderr)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class ProcessResult:
    """A finished process."""

    cpu_s: float
    wall_s: float
    peak_mb: float
    stdout: str

    def json(self) -> Any:
        return json.loads(self.stdout)

    def score(self, metric: str) -> float:
        """Return a score of the best classifier from the output of ``cryctl eval --json``."""
        return float(self.json()["results"][0]["metrics"][metric]["value"])


def run_process(*command: object, cwd: Path | None = None) -> ProcessResult:
    """Run a command to its end; stop the benchmark if it fails."""
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    completed = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True)
    if completed.returncode:
        sys.exit(f"{' '.join(arguments[4:])} failed:\n{completed.stderr}")
    cpu_s, wall_s, peak = map(float, completed.stderr.splitlines()[-1].split())
    return ProcessResult(
        cpu_s, wall_s, peak / (2**20 if sys.platform == "darwin" else 2**10), completed.stdout
    )


def run_cryctl(*arguments: object, cwd: Path | None = None) -> ProcessResult:
    """Run a cryctl command."""
    return run_process(sys.executable, "-m", "cryctl", *arguments, cwd=cwd)


def run_baseline(manifest: Path, *arguments: object) -> dict[str, float]:
    """Run ``baseline.py``; ``cpu_s`` excludes its imports and decoding."""
    script = Path(__file__).with_name("baseline.py")
    result: dict[str, float] = run_process(sys.executable, script, manifest, *arguments).json()
    return result | {"cpu_s": result["extract_cpu_s"] + result.get("eval_cpu_s", 0)}


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the argument that benchmarks share: ``corpora``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", type=_resolve_path, help="the directory of corpora")
    return parser


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def _resolve_path(text: str) -> Path:
    return Path(text).resolve()
