"""Scores and CPU time of `stbf` on the public corpora, from audio, on one core."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import harness

METRICS = {
    "emodb/paper.csv": "accuracy",
    "corvin/pain.csv": "uar",
    "donateacry/cry.csv": "auc",
    "homebank/cry.csv": "uar",
    "esc10/all.csv": "uar",
    "donateacry/reasons.csv": "uar",
}
VARIANTS = ((), ("--set", "stbf.rollback=true"))
RUNS = (
    ("emodb/paper.csv", ("--preset", "paper")),
    *((name, options) for name in METRICS for options in VARIANTS),
)


def measure_runs(corpora: Path, seed_count: int) -> Iterator[list[str]]:
    for name, options in RUNS:
        manifest, metric = corpora / name, METRICS[name]
        if not manifest.exists():
            continue
        command = ("eval", manifest, "--plugin", "stbf", *options, "--metric", metric, "--json")
        runs = [
            harness.run_cryctl(*command, "--jobs", 1, "--seed", seed) for seed in range(seed_count)
        ]
        scores = [100 * run.score(metric) for run in runs]
        yield [
            f"`{' '.join((name, *options))}`",
            metric,
            f"{mean(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})",
            f"{mean(run.cpu_s for run in runs):.1f}",
            f"{max(run.peak_mb for run in runs):.0f}",
        ]


if __name__ == "__main__":
    parser = harness.create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds to average")
    arguments = parser.parse_args()
    harness.print_table(
        ("Run", "Metric", "Score, % (range)", "CPU s", "Peak MB"),
        measure_runs(arguments.corpora, arguments.seeds),
    )
