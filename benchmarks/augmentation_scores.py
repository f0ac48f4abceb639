"""Scores `stbf` with and without `--augment 2`, or with each perturbation alone."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from unittest import mock

import harness

import cryctl
from cryctl.training import augmentation

CRY_MANIFESTS = ("corvin/pain.csv", "homebank/cry.csv")
MANIFESTS = ("emodb/paper.csv", "esc10/all.csv", *CRY_MANIFESTS, "donateacry/reasons.csv")
DISABLED_VALUES = {"SPEED_CHANGE_RANGE": (0, 0), "MAX_EQUALISATION_DB": 0, "MAX_GAIN_DB": 0}


def iter_score_rows(corpora: Path, seed_count: int) -> Iterator[list[str]]:
    """Yield each corpus's UAR and CPU time, without and with augmentation."""
    for name in MANIFESTS:
        row = [f"`{name}`"]
        for copy_count in (0, 2):
            command = (
                "eval",
                corpora / name,
                "--plugin",
                "stbf",
                "--augment",
                copy_count,
                "--json",
            )
            runs = [
                harness.run_cryctl(*command, "--jobs", 1, "--seed", seed)
                for seed in range(seed_count)
            ]
            scores = [100 * run.score("uar") for run in runs]
            row.append(f"{mean(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})")
        baseline = harness.run_baseline(corpora / name)
        yield [*row, f"{mean(run.cpu_s for run in runs) / baseline['cpu_s']:.2f}"]


def iter_ablation_rows(corpora: Path, seed_count: int) -> Iterator[list[str]]:
    """Yield each cry corpus's UAR with only one perturbation enabled."""
    for name in CRY_MANIFESTS:
        row = [f"`{name}`"]
        for enabled in DISABLED_VALUES:
            overrides = {key: value for key, value in DISABLED_VALUES.items() if key != enabled}
            with mock.patch.multiple(augmentation, **overrides):
                evaluations = [
                    cryctl.evaluate(corpora / name, plugin="stbf", augment=2, seed=seed)
                    for seed in range(seed_count)
                ]
            row.append(f"{100 * mean(e.results[0].metrics['uar'].value for e in evaluations):.1f}")
        yield row


if __name__ == "__main__":
    parser = harness.create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds to average")
    parser.add_argument("--ablation", action="store_true", help="score each perturbation alone")
    arguments = parser.parse_args()
    if arguments.ablation:
        header = ("Corpus", "Speed", "Equalisation", "Gain")
        harness.print_table(header, iter_ablation_rows(arguments.corpora, arguments.seeds))
    else:
        header = ("Corpus", "UAR, %", "With `--augment 2`", "Its CPU time ÷ the baseline's")
        harness.print_table(header, iter_score_rows(arguments.corpora, arguments.seeds))
