from pathlib import Path

import numpy as np
import pytest

import cryctl
from cryctl.audio.samples import read_audio
from cryctl.features import loading
from cryctl.features.batch_extraction import map_clips
from cryctl.features.extraction import Extraction
from cryctl.features.loading import load_features
from cryctl.features.source import open_source
from cryctl.plugin.configuration import Configuration
from cryctl.workers import Workers

ROWS = [3, 4, 20, 35]


@pytest.fixture(params=[1, 3], ids=["serial", "threads"])
def workers(request, monkeypatch):
    monkeypatch.setattr(loading, "BATCH_BYTES", 200)
    with Workers(request.param) as workers:
        yield workers


@pytest.mark.parametrize("data", ["manifest.csv", "features.parquet"])
@pytest.mark.parametrize("gains", [(), (0.5, 0.25)])
def test_selected_rows_and_their_perturbed_copies(study, workers, data, gains):
    extraction = Extraction.from_extractors([Configuration().build_plugin("extractor", "cry")])
    perturb = (lambda samples: [gain * samples for gain in gains]) if gains else None
    batch = load_features(open_source(data, {}), extraction, workers, rows=ROWS, perturb=perturb)
    assert batch.rows.tolist() == ROWS
    for gain, features in zip((1, *gains), (batch.features, *batch.copies), strict=True):
        clips = [gain * read_audio(f"{row:02}.wav") for row in ROWS]
        expected = cryctl.extract(clips, plugin="cry")["cry"].to_numpy()
        np.testing.assert_array_equal(features.vectors["cry"], expected)


def test_extraction_without_streams_gives_the_stored_metadata(study, workers):
    batch = load_features(open_source("manifest.csv", {}), Extraction((), ()), workers)
    assert batch.metadata.equals(open_source("features.parquet", {}).metadata)
    assert not batch.metadata["acoustic_fingerprint"].has_nulls()


def test_map_clips_skips_bad_files(study, workers):
    Path("04.wav").unlink()
    lengths = dict(map_clips(open_source(".", {"skip_bad": True}), len, workers, ROWS))
    assert lengths == {row: len(read_audio(f"{row:02}.wav")) for row in ROWS if row != 4}
