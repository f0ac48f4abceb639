"""Every classifier on every corpus, from audio, and the baseline: UAR / accuracy (CPU seconds)."""

from collections.abc import Iterator
from pathlib import Path

import harness

CORPORA = {
    "EmoDB": "emodb/paper.csv",
    "Corvin": "corvin/pain.csv",
    "Donate-a-cry": "donateacry/cry.csv",
    "HomeBank": "homebank/cry.csv",
    "ESC-10": "esc10/all.csv",
    "Control": "donateacry/reasons.csv",
}


def format_cell(uar: float, accuracy: float, cpu_s: float) -> str:
    return f"{100 * uar:.1f} / {100 * accuracy:.1f} ({cpu_s:.0f} s)"


def iter_rows(manifests: list[Path], plugins: list[str]) -> Iterator[list[str]]:
    results = map(harness.run_baseline, manifests)
    yield ["baseline", *(format_cell(r["uar"], r["accuracy"], r["cpu_s"]) for r in results)]
    for plugin in plugins:
        runs = (
            harness.run_cryctl("eval", m, "--plugin", plugin, "--jobs=1", "--json")
            for m in manifests
        )
        yield [
            f"`{plugin}`",
            *(format_cell(r.score("uar"), r.score("accuracy"), r.cpu_s) for r in runs),
        ]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--plugin", action="append", help="by default, every classifier")
    parser.add_argument("--corpus", action="append", choices=CORPORA, help="by default, all")
    arguments = parser.parse_args()
    installed = harness.run_cryctl("plugins", "--json").json()["plugins"]
    plugins = arguments.plugin or [p["name"] for p in installed if p["kind"] == "classifier"]
    names = arguments.corpus or list(CORPORA)
    manifests = [arguments.corpora / CORPORA[name] for name in names]
    harness.print_table(["Classifier", *names], iter_rows(manifests, plugins))


if __name__ == "__main__":
    main()
