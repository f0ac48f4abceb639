"""Time and peak memory on corpora as large as Huckvale's or larger: synthetic copies of EmoDB."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import polars as pl
from workloads import Workloads

from cryctl.features.table import write_feature_table

LARGE_CLIP_COUNT = 50_000


def iter_noisy_copies(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Repeat a feature table with noise on its vectors, as other speakers each time."""
    random, values = np.random.default_rng(0), table["compare"].to_numpy()
    for copy, first in enumerate(range(0, LARGE_CLIP_COUNT, table.height)):
        noisy = values + values.std(axis=0) * random.standard_normal(values.shape, np.float32)
        renamed = (
            pl.format("{}" + f"{copy}", name).alias(name) for name in ("speaker", "fingerprint")
        )
        yield table.with_columns(*renamed, compare=noisy).head(LARGE_CLIP_COUNT - first)


def iter_rows(workloads: Workloads, scratch: Path) -> Iterator[list[str]]:
    def time_row(name: str, *command: object) -> list[str]:
        result = harness.run_cryctl(*command, cwd=scratch)
        return [name, f"{result.cpu_s:.1f}", f"{result.peak_mb:.0f}"]

    harness.run_cryctl("train", workloads["corpus"], cwd=scratch)
    for size, clips in [("tenfold", 4930), ("corpus", 493)]:
        yield time_row(f"`extract`, {clips} clips", "extract", workloads[size])
        yield time_row("`predict` from their audio", "predict", workloads[size])
        yield time_row("`predict` from their table", "predict")
    for plugin in ("svm", "stbf"):
        name = f"`eval --plugin {plugin}`, 5587 clips of 20 speakers"
        yield time_row(name, "eval", workloads["cried"], "--plugin", plugin)
    vectors = pl.scan_parquet(scratch / "features.parquet").drop(pl.selectors.list()).collect()
    write_feature_table(iter_noisy_copies(vectors), scratch / "many.parquet")
    yield time_row(f"`train --plugin svm`, {LARGE_CLIP_COUNT} clips", "train", "many.parquet")


def main() -> None:
    arguments = harness.create_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory:
        rows = iter_rows(Workloads(arguments.corpora, Path(directory)), Path(directory))
        harness.print_table(["Work", "CPU, s", "Peak MB"], rows)


if __name__ == "__main__":
    main()
