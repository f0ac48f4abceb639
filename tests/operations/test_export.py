from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError
from cryctl.tables.arff import write_arff


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_exported_columns_train_like_the_stream(study, suffix):
    wide = cryctl.export("features.parquet", f"wide.{suffix}")
    assert wide.shape == (36, 3 + 6373 + pl.read_parquet("features.parquet")["cry"].dtype.size)
    for audio in study.glob("*.wav"):
        audio.unlink()
    actual = cryctl.evaluate(f"wide.{suffix}", features="*_sma*").predictions
    expected = cryctl.evaluate(plugin="svm").predictions
    assert actual["p_crying"].to_numpy() == pytest.approx(expected["p_crying"].to_numpy(), abs=1e-4)


def test_frame_stream_gives_one_row_per_frame(study):
    frames = pl.read_parquet("features.parquet")["compare_frames"]
    wide = cryctl.export("features.parquet", features="compare_frames")
    assert wide.height == frames.list.len().sum()
    last = wide.filter(pl.col("path").str.ends_with("35.wav"))
    assert last["frame_time_s"][:3].to_list() == [0, 0.01, 0.02]
    assert np.array_equal(last[:, -130:].to_numpy(), frames[35].to_numpy())


def test_arff_quotes_text_and_puts_the_class_last(tmp_path):
    frame = pl.DataFrame({"label": ["it's, 5%", None], "note": ["a\nb", "?"], "f[0]": [0.5, None]})
    write_arff(frame, tmp_path / "out.arff")
    assert (tmp_path / "out.arff").read_text().splitlines()[2:] == [
        "@attribute 'note' string",
        "@attribute 'f[0]' numeric",
        r"@attribute 'label' {'it\'s, 5\%'}",
        "",
        "@data",
        r"'a\nb',0.5,'it\'s, 5\%'",
        "'?',?,?",
    ]


def test_foreign_table_without_audio(study):
    rows = [f"s{row % 4};{'ab'[row // 8]};{row // 8},{row};{row}" for row in range(16)]
    Path("foreign.csv").write_text("\n".join(["speaker;label;f0;age", *rows]))
    assert cryctl.evaluate("foreign.csv", features="f0").results[0].metrics["uar"].value > 0.8
    model = cryctl.train("foreign.csv", features=["f0", "age"], output="model.cry")
    swapped = pl.DataFrame({"age": [1, 15], "f0": [0.1, 1.2]})
    assert cryctl.predict(swapped)["predicted"].to_list() == ["a", "b"]
    with pytest.raises(DataError, match="lacks the columns f0, age"):
        cryctl.predict("00.wav")
    with pytest.raises(DataError, match="trained on clips"):
        cryctl.evaluate("foreign.csv", model=model, allow_seen_speakers=True)
    with pytest.raises(DataError, match="row 2, column 'age'"):
        cryctl.predict(swapped.with_columns(age=pl.Series([1, None])))
    with pytest.raises(DataError, match="--features"):
        cryctl.train("foreign.csv")


def test_list_column_of_strings_is_not_a_stream(study):
    table = pl.read_parquet("features.parquet")
    assert cryctl.export(table.with_columns(tags=["a", "b"])).equals(cryctl.export(table))


def test_exported_clips_do_not_become_a_class(study):
    (study / "manifest.csv").unlink()
    cryctl.export_clips("features.parquet", "clips")
    assert cryctl.inspect(".")["clips"] == 36


@pytest.mark.parametrize(("suffix", "missing"), [("csv", ""), ("arff", "?")])
def test_missing_measure_is_null(tmp_path, suffix, missing):
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(8000) / 16_000)
    silence = np.zeros(8000)
    table = cryctl.extract([np.r_[tone, silence, tone], tone, silence], plugin="cry")
    wide = cryctl.export(table, tmp_path / f"wide.{suffix}")
    assert wide["pause_s"].to_list() == [pytest.approx(0.5, abs=0.1), None, None]
    assert wide["f0_median_hz"].is_null().to_list() == [False, False, True]
    assert wide["cry_count"].to_list() == [2, 1, 0]
    assert (tmp_path / f"wide.{suffix}").read_text().endswith(f",{missing}\n")
    assert np.isfinite(table["cry"].to_numpy()).all()


def test_wildcard_omits_text_and_bookkeeping_columns(study):
    rows = [f"clip{row},0.0,train,{row % 2},s{row % 4},{'ab'[row // 8]},{row}" for row in range(16)]
    header = "name,frameTime,partition,manifest_label,speaker,label,f0"
    Path("foreign.csv").write_text("\n".join([header, *rows]))
    model = cryctl.train("foreign.csv", features="*")
    assert model.extraction.streams[0].columns == ("f0",)
