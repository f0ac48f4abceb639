"""CPU time of `predict` with a stored stbf model, against the release that trained it."""

import tempfile
from pathlib import Path

import harness
import numpy as np
import polars as pl

if __name__ == "__main__":
    parser = harness.create_parser(__doc__)
    parser.add_argument("release", type=Path, help="the cryctl executable of an earlier release")
    options = parser.parse_args()
    manifest = options.corpora / "emodb/paper.csv"
    with tempfile.TemporaryDirectory() as directory:
        model, old, new = (Path(directory, name) for name in ("model.cry", "old.csv", "new.csv"))
        harness.run_process(options.release, "train", manifest, "--plugin", "stbf", "-o", model)
        command = ("predict", manifest, "--model", model, "--jobs", 1, "-o")
        old_s = harness.run_process(options.release, *command, old).cpu_s
        new_s = harness.run_cryctl(*command, new).cpu_s
        expected, actual = (pl.read_csv(path).select("^p_.*$").to_numpy() for path in (old, new))
    harness.print_table(
        ["CPU s", "Earlier release", "Ratio", "Largest difference in probability"],
        [[f"{new_s:.2f}", f"{old_s:.2f}", f"{old_s / new_s:.2f}", np.abs(actual - expected).max()]],
    )
