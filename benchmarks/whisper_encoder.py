"""Speed and accuracy of plugins/cryctl-whisper on EmoDB, on one core."""

import tempfile
from pathlib import Path

import harness
import polars as pl

VARIANTS = ("small,int8", "small,float32", "base,int8", "tiny,int8")


def measure_variant(manifest: Path, variant: str, table: Path) -> list[str]:
    model, precision = variant.split(",")
    settings = ("--set", f"whisper.model={model}", "--set", f"whisper.precision={precision}")
    extraction = harness.run_cryctl(
        "extract", manifest, "--plugin", "whisper", *settings, "-o", table, "--jobs", 1
    )
    evaluation = harness.run_cryctl("eval", table, "--plugin", "svm:whisper", "--jobs", 1, "--json")
    speed = float(pl.read_parquet(table, columns=["duration"])["duration"].sum()) / extraction.cpu_s
    scores = (f"{100 * evaluation.score(metric):.1f}" for metric in ("accuracy", "uar"))
    return [model, precision, *scores, f"{speed:.0f}", f"{extraction.peak_mb:.0f}"]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--variants", nargs="+", default=VARIANTS, metavar="MODEL,PRECISION")
    options = parser.parse_args()
    manifest = options.corpora / "emodb/paper.csv"
    with tempfile.TemporaryDirectory() as directory:
        harness.print_table(
            ["Model", "Precision", "Accuracy %", "UAR %", "× real time", "Peak MB"],
            (
                measure_variant(manifest, v, Path(directory, f"{v}.parquet"))
                for v in options.variants
            ),
        )


if __name__ == "__main__":
    main()
