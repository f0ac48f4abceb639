"""The error and the confidence interval's coverage of `estimate`, over simulated reviews.

The built-in detector scans each population once. The listener is simulated and makes no errors.
"""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import harness
import numpy as np
import polars as pl
from review_populations import read_excerpts, splice_recording
from review_simulation import simulate_reviews

from cryctl.audio.samples import read_audio
from cryctl.detection.scanning import Scanner, ScanResult, create_scanner
from cryctl.plugin.contracts import Doubles, Floats
from cryctl.review.grid import WINDOW_SECONDS, build_grid
from cryctl.spans import compute_overlaps

_SCENARIOS = (
    ("an hour, 20 % crying", "hour", {}),
    ("the same, simple random sampling", "unstratified", {"initial_count": 1}),
    ("the same, stopped after 50 labels", "hour", {"stop_after": 50}),
    ("the same, extended from 50 to 400", "hour", {"initial_count": 50, "count": 400}),
    ("the same, 15 % `unsure`", "hour", {"unsure_fraction": 0.15}),
    ("the same, a detector that misses half the crying", "hour with misses", {}),
    ("the same, a detector at chance", "chance", {}),
    ("16 hours, 1 % crying", "night", {}),
    ("the same, a detector that misses half the crying", "night with misses", {}),
    ("`homebank`, six infants", "homebank", {}),
    ("the same, `review --by`", "homebank", {"sample_by": "path"}),
    ("each infant, `review --by`", "homebank", {"sample_by": "path", "estimate_by": "path"}),
    ("each infant, without it", "homebank", {"estimate_by": "path"}),
)


def join_blocks(blocks: Iterator[Floats]) -> Iterator[Floats]:
    """Make blocks longer, since the detector repeats its context for each one."""
    return map(np.concatenate, batched(blocks, 32, strict=False))


def label_grid(scanner: Scanner, result: ScanResult, cry_spans: Doubles) -> pl.DataFrame:
    """Return the recording's windows with their true labels."""
    grid = build_grid(scanner, result, "cry")
    starts = grid["start"].to_numpy()
    overlaps = compute_overlaps(cry_spans, np.column_stack([starts, starts + WINDOW_SECONDS]))
    return grid.with_columns(
        path=pl.lit(result.path), trained=False, is_cry=overlaps >= WINDOW_SECONDS / 2
    )


def suppress_cry_scores(windows: pl.DataFrame) -> pl.DataFrame:
    """Give every other cry window the lowest possible score."""
    is_hidden = pl.col("is_cry") & (pl.col("is_cry").cum_sum() % 2 == 0)
    return windows.with_columns(
        pl.col("score", "ranking_score") * ~is_hidden, pl.col("detected") & ~is_hidden
    )


def build_populations(corpora: Path) -> dict[str, pl.DataFrame]:
    """Scan the spliced and the real recordings."""
    scanner = create_scanner(keep_scores=True)
    excerpts = read_excerpts(corpora)
    populations = {}
    for name, hours, cry_fraction, quiet_fraction in (
        ("hour", 1, 0.2, 0.3),
        ("night", 16, 0.01, 0.85),
    ):
        spans: list[Doubles] = []
        blocks = splice_recording(
            *excerpts, spans, hours=hours, cry_fraction=cry_fraction, quiet_fraction=quiet_fraction
        )
        result = scanner.scan(name, join_blocks(blocks))
        populations[name] = label_grid(scanner, result, np.concatenate(spans))
    grids = []
    for rows in pl.read_csv(corpora / "homebank/segments.csv").partition_by("path"):
        path = corpora / "homebank" / rows["path"][0]
        spans_of_cries = rows.filter(label="cry")["start", "end"].to_numpy()
        grids.append(
            label_grid(scanner, scanner.scan(str(path), [read_audio(path)]), spans_of_cries)
        )
    hour = populations["hour"]
    return populations | {
        "homebank": pl.concat(grids),
        "unstratified": hour.with_columns(detected=False),
        "chance": hour.with_columns(pl.col("is_cry").shuffle(seed=0)),
        "hour with misses": suppress_cry_scores(hour),
        "night with misses": suppress_cry_scores(populations["night"]),
    }


def print_simulations(populations: dict[str, pl.DataFrame], repetitions: int) -> None:
    """Print a row for each scenario."""

    def run_scenario(title: str, name: str, options: dict) -> list[str]:
        result = simulate_reviews(populations[name], repetitions=repetitions, **options)
        figures = (result.median_error, result.mean_bias, result.coverage, result.median_half_width)
        return [title, *(f"{100 * value:z.1f} %" for value in figures)]

    header = ["Recordings and review", "Median error", "Bias", "Coverage", "Median half-width"]
    harness.print_table(header, (run_scenario(*scenario) for scenario in _SCENARIOS))


if __name__ == "__main__":
    parser = harness.create_parser(__doc__)
    parser.add_argument("--repetitions", type=int, default=400)
    arguments = parser.parse_args()
    print_simulations(build_populations(arguments.corpora), arguments.repetitions)
