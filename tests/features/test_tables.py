import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cryctl
from cryctl import CryctlError, DataError
from cryctl.audio.samples import read_audio
from cryctl.features import loading, table_building
from cryctl.tables import parquet


def test_table_schema(study):
    actual = pl.read_parquet("features.parquet")
    assert actual.columns == [
        *("path", "label", "speaker", "duration", "fingerprint"),
        *("compare", "compare_frames", "cry", "recipe"),
        *("acoustic_fingerprint", "provenance"),
    ]
    assert actual["compare"].dtype == pl.Array(pl.Float32, 6373)
    assert actual["compare_frames"].dtype == pl.List(pl.Array(pl.Float32, 130))
    assert actual["path"].equals(pl.read_csv("manifest.csv")["path"])
    assert json.loads(actual["recipe"][0])["format"] == 1


def test_segments_keep_their_order_across_files_and_batches(study, monkeypatch):
    monkeypatch.setattr(table_building, "ROW_GROUP_BYTES", 100_000)
    monkeypatch.setattr(loading, "BATCH_BYTES", 100_000)
    starts = np.random.default_rng(0).integers(0, 20, 30) / 100
    paths = ["00.wav", "01.wav", "00.wav"] * 10
    manifest = pl.DataFrame(
        {"path": paths, "start": starts, "end": starts + 0.25, "duration": "own"}
    )
    actual = pl.read_parquet(cryctl.extract(manifest, plugin="compare", output="segments.parquet"))
    offsets = (starts * 16000).round().astype(int)
    segments = [read_audio(Path(p))[at : at + 4000] for p, at in zip(paths, offsets, strict=True)]
    expected = cryctl.extract(segments, plugin="compare")
    assert actual["compare", "compare_frames"].equals(expected["compare", "compare_frames"])
    assert actual["manifest_duration"].to_list() == ["own"] * 30
    wide = cryctl.export("segments.parquet")
    assert np.array_equal(wide[:, -6373:].to_numpy(), expected["compare"].to_numpy())


def test_bad_files_are_reported_together_or_skipped(study, caplog):
    Path("03.wav").write_text("not sound")
    Path("20.wav").unlink()
    before = Path("features.parquet").read_bytes()
    with pytest.raises(DataError, match=r"(?s)2 of 36.*row 5.*03\.wav.*row 22.*20\.wav"):
        cryctl.extract(plugin="cry", output="features.parquet")
    assert Path("features.parquet").read_bytes() == before
    assert not list(study.glob(".*"))
    assert cryctl.extract(plugin="cry", skip_bad=True).height == 34
    assert "03.wav" in caplog.text and "20.wav" in caplog.text
    assert cryctl.evaluate(".", plugin="cart", skip_bad=True).results[0].clips == 34


def test_table_survives_pandas_and_concatenation_without_audio(study):
    expected = cryctl.predict(model=(model := cryctl.train()))
    table = pl.read_parquet("features.parquet")
    pl.concat(
        [table[:20], cryctl.extract(table[20:], plugin=["compare", "cry"])]
    ).to_pandas().to_parquet("both.parquet")
    for audio in study.glob("*.wav"):
        audio.unlink()
    assert cryctl.predict("both.parquet", model=model).equals(expected)


def test_streams_with_other_settings_are_extracted_again(study):
    other = {"cry.min_pause_s": 0.5}
    cryctl.extract(plugin="cry", settings=other, output="other.parquet")
    model = cryctl.train("other.parquet", plugin="svm:cry")
    assert model.extraction.extractors[0].plugin.min_pause_s == 0.5
    from_default_table = cryctl.predict("features.parquet", model=model)
    assert from_default_table.equals(cryctl.predict("other.parquet", model=model))


def test_changed_audio_is_not_mixed_with_stored_streams(study):
    cryctl.extract(plugin="cry").drop("provenance").write_parquet("cry.parquet")
    shutil.copy("01.wav", "00.wav")
    with pytest.raises(DataError, match=r"00\.wav has changed"):
        cryctl.train("cry.parquet", plugin="svm:cry+compare")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("recipe").str.replace('"format": 1', '"format": 2'), "newer cryctl"),
        (pl.lit("{").alias("recipe"), "'recipe' column is damaged"),
        (pl.lit('{"format": 1, "extractors": [3]}').alias("recipe"), "'recipe' column is damaged"),
        (pl.col("cry").alias("compare"), "damaged"),
        (pl.col("compare").shift(), "missing or infinite"),
        (pl.col("compare") / 0, "missing or infinite"),
        (pl.lit("[").alias("provenance"), "'provenance' column is damaged"),
        (pl.col("duration").shift(), "duration or fingerprint"),
    ],
)
def test_damaged_table_is_rejected(study, change, message):
    pl.read_parquet("features.parquet").with_columns(change).write_parquet("bad.parquet")
    with pytest.raises(DataError, match=rf"bad\.parquet.*{message}"):
        cryctl.train("bad.parquet")


@pytest.fixture(scope="module")
def table_and_model(small_corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "tiny.parquet"
    cryctl.extract(small_corpus, plugin="cry", output=path)
    return path, cryctl.train(path, plugin="cart")


def test_table_with_too_many_rows_is_rejected(study, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_ROWS", 35)
    with pytest.raises(DataError, match="has 36 rows"):
        cryctl.inspect("features.parquet")


@given(st.data())
def test_corrupt_byte_is_rejected_or_affects_only_its_clip(table_and_model, data):
    path, model = table_and_model
    expected = cryctl.predict(path, model=model)["p_crying"]
    content = bytearray(path.read_bytes())
    first_values = pl.read_parquet(path)["cry"].to_numpy()[0]
    # The low mantissa bytes of a feature, which no reader can validate.
    undetectable_offsets = [content.index(first_values.tobytes()) + byte for byte in (0, 1)]
    offset = data.draw(st.sampled_from(undetectable_offsets) | st.integers(0, len(content) - 1))
    content[offset] ^= data.draw(st.integers(1, 255))
    path.with_name("corrupt.parquet").write_bytes(content)
    try:
        actual = cryctl.predict(path.with_name("corrupt.parquet"), model=model)["p_crying"]
    except CryctlError as error:
        assert offset not in undetectable_offsets, error
        return
    assert actual.is_between(0, 1).all()
    if offset in undetectable_offsets:
        assert actual[1:].equals(expected[1:])
