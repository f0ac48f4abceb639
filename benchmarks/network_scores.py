"""Huckvale's Table 1 on public corpora. Other arguments, such as --augment 2, go to cryctl eval."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import harness

CLASSIFIERS = ("svm", "mlp", "bilstm", "combined")
MANIFESTS = ("emodb/paper.csv", "corvin/pain.csv", "homebank/cry.csv")


def format_score(runs: Sequence[harness.ProcessResult], metric: str) -> str:
    """Average the scores and the ends of the confidence intervals over the seeds."""
    scores = [run.json()["results"][0]["metrics"][metric] for run in runs]
    value, low, high = (100 * fmean(s[key] for s in scores) for key in ("value", "low", "high"))
    return f"{value:.1f} ({low:.1f} to {high:.1f})"


def iter_rows(
    manifest: Path, plugins: Sequence[str], seed_count: int, extra_options: Sequence[str]
) -> Iterator[list[str]]:
    options = ["--metric", "uarmax", "--metric", "uar", "--json", "--jobs=1", *extra_options]
    for plugin in plugins:
        runs = [
            harness.run_cryctl("eval", manifest, "--plugin", plugin, "--seed", seed, *options)
            for seed in range(seed_count)
        ]
        yield [
            f"`{plugin}`",
            format_score(runs, "uarmax"),
            format_score(runs, "uar"),
            ", ".join(f"{100 * run.score('uar'):.1f}" for run in runs),
            f"{fmean(run.cpu_s for run in runs):.0f}",
            f"{max(run.peak_mb for run in runs):.0f}",
        ]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--corpus", nargs="+", default=MANIFESTS)
    parser.add_argument("--plugin", nargs="+", default=CLASSIFIERS)
    parser.add_argument("--seeds", type=int, default=1)
    arguments, extra_options = parser.parse_known_args()
    header = ["Classifier", "UARmax, %", "UAR, %", "UAR by seed", "CPU s", "Peak MB"]
    for corpus in arguments.corpus:
        print(f"\n{corpus}\n")
        manifest = arguments.corpora / corpus
        rows = iter_rows(manifest, arguments.plugin, arguments.seeds, extra_options)
        harness.print_table(header, rows)


if __name__ == "__main__":
    main()
