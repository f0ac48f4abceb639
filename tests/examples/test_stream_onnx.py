import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl.corpus.synthetic_cry import InfantParameters, synthesise_cry
from cryctl.plugin.contracts import RATE

pytest.importorskip("onnx")

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/stream_onnx.py"
RUN_WITHOUT_CRYCTL = (
    "import runpy, sys; sys.modules['cryctl'] = None; del sys.argv[0];"
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def test_example_prints_the_events_of_detect(tmp_path):
    rng, parts = np.random.default_rng(0), []
    for _ in range(3):
        infant = InfantParameters.draw(rng)
        parts += [np.zeros(7 * RATE), *(synthesise_cry(infant, rng) for _ in range(3))]
    samples = np.concatenate(parts)[: -RATE - 123]  # ends in mid-cry, between two steps
    samples = samples * 0.3 / np.abs(samples).max() + rng.normal(0, 0.001, len(samples))
    samples = np.round(samples * 32767).astype("<i2")
    cryctl.export_onnx("cry", tmp_path / "detector.onnx")

    command = [sys.executable, "-c", RUN_WITHOUT_CRYCTL, EXAMPLE_PATH, tmp_path / "detector.onnx"]
    output = subprocess.run(
        command, input=samples.tobytes(), capture_output=True, check=True
    ).stdout
    expected = cryctl.detect(samples, rate=RATE).events["start", "end", "score"].to_numpy()
    assert len(expected) >= 2
    assert pl.read_csv(io.BytesIO(output)).to_numpy() == pytest.approx(expected, abs=0.002)
