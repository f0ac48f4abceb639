"""Plots Huckvale's Figure 4: the SVM's UAR and UARmax against the number of selected features."""

from pathlib import Path

import harness
from matplotlib.figure import Figure

import cryctl

FEATURE_COUNTS = (100, 200, 500, 1000, 2000, 5000, 6373)
CORPORA = {"EmoDB": "emodb/paper.csv", "Corvin": "corvin/pain.csv"}
COLOURS = {"global": "#1f5fa8", "personal": "#c8531b"}
METRICS = {"uar": ("UAR", "-o"), "uarmax": ("UARmax", "--.")}


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("selection.png"))
    arguments = parser.parse_args()
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, len(CORPORA), sharey=True)
    for axes, (title, manifest) in zip(panels, CORPORA.items(), strict=True):
        table = cryctl.extract(arguments.corpora / manifest, plugin="compare")
        for normalise, colour in COLOURS.items():
            options = {"plugin": "svm", "metric": list(METRICS), "normalise": normalise}
            evaluation = cryctl.evaluate(table, compare={"select": FEATURE_COUNTS}, **options)
            results = sorted(evaluation.results, key=lambda result: result.recipe["select"])
            for metric, (name, style) in METRICS.items():
                scores = [round(100 * result.metrics[metric].value, 1) for result in results]
                axes.plot(FEATURE_COUNTS, scores, style, color=colour, label=f"{name}, {normalise}")
                print(title, normalise, name, scores, flush=True)
        axes.set(title=title, xscale="log", xlabel="Selected features")
        axes.set_xticks(FEATURE_COUNTS[:-1], map(str, FEATURE_COUNTS[:-1]))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("%, leave-one-speaker-out")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(arguments.output, dpi=100)


if __name__ == "__main__":
    main()
