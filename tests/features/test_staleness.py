import os
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl import DataError
from cryctl.audio.samples import write_wav


def open_table(table="features.parquet"):
    return cryctl.export(table, features="cry")


def replace_content(path, content):
    """Change a file, and restore its modification time."""
    status = Path(path).stat()
    Path(path).write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def edit_manifest(edit, path="manifest.csv"):
    replace_content(path, edit(pl.read_csv(path)).write_csv().encode())


def set_first_cell(column, value):
    is_first = pl.int_range(pl.len()) == 0
    return lambda frame: frame.with_columns(
        pl.when(is_first).then(pl.lit(value)).otherwise(column).alias(column)
    )


@pytest.fixture
def class_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(4):
        samples = np.random.default_rng(index).normal(0, 0.1, 2000)
        write_wav(Path("clips", "ab"[index % 2], f"s{index}_clip.wav"), samples)
    cryctl.extract("clips", plugin="cry", speaker="^(s.)", output="features.parquet")


@pytest.mark.parametrize(
    "edit",
    [
        set_first_cell("label", "other"),
        set_first_cell("speaker", "other"),
        lambda frame: frame.with_columns(fold="speaker"),
        lambda frame: frame.with_columns(start=0, end=0.1),
        lambda frame: frame[1:],
    ],
    ids=["label", "speaker", "new fold", "new times", "removed row"],
)
def test_edited_manifest_makes_the_table_stale(study, edit):
    filtered = pl.read_parquet("features.parquet")[:5]
    edit_manifest(edit)
    for table in (None, "features.parquet", filtered):
        with pytest.raises(DataError, match=r"is stale.*manifest\.csv.*00\.wav"):
            cryctl.describe(table)
    with pytest.raises(DataError, match="is stale"):
        cryctl.export_clips("features.parquet", "clips")
    cryctl.extract(plugin="cry", output="features.parquet")
    assert open_table()["label"].equals(pl.read_csv("manifest.csv")["label"])


def test_edited_carried_column_makes_the_table_stale(study):
    edit_manifest(lambda frame: frame.with_columns(age=3))
    table = cryctl.extract(plugin="cry")
    edit_manifest(set_first_cell("age", 4))
    assert open_table(table[1:]).height == 35
    with pytest.raises(DataError, match="1 of its 36 clips"):
        open_table(table)


def test_unrelated_manifest_changes_are_accepted(study):
    shutil.copy("00.wav", "new.wav")
    edit_manifest(
        lambda frame: (
            pl.concat([set_first_cell("path", "new.wav")(frame[:1]), frame.reverse()])
            .with_columns(note=pl.lit("checked"))
            .select("note", "speaker", "label", "path")
        )
    )
    assert open_table().height == 36


def test_edited_filtered_and_moved_tables_are_accepted(study, tmp_path):
    edited = set_first_cell("label", "other")(pl.read_parquet("features.parquet"))[:20]
    for path in ("features.parquet", tmp_path / "moved.parquet"):
        edited.write_parquet(path)
        assert open_table(path)["label"].equals(edited["label"])


@pytest.mark.parametrize("seconds", [1, 70])
def test_replaced_audio_makes_the_table_stale(tmp_path, seconds):
    path = tmp_path / "night.wav"
    write_wav(path, np.random.default_rng(0).normal(0, 0.1, 16_000 * seconds))
    manifest = pl.DataFrame({"path": [str(path)], "start": [0.0], "end": [0.5]})
    table = cryctl.extract(manifest, plugin="cry", output=tmp_path / "table.parquet")
    path.touch()
    assert open_table(table).height == 1
    content = bytearray(path.read_bytes())
    content[5000] ^= 1  # Between the sampled parts of a large file.
    replace_content(path, content)
    with pytest.raises(DataError, match=r"audio of night\.wav has changed"):
        open_table(table)


@pytest.mark.parametrize(
    "moves",
    [
        [("a/s0_clip.wav", "b/s0_clip.wav")],
        [("a", "c"), ("b", "d")],
        [("a/s0_clip.wav", "a/x.wav")],
    ],
    ids=["clip moved", "classes renamed", "speaker removed"],
)
def test_changed_directory_makes_the_table_stale(class_directories, moves):
    assert open_table().height == 4
    for old, new in moves:
        Path("clips", old).rename(Path("clips", new))
    with pytest.raises(DataError, match="is stale"):
        open_table()


def test_directory_without_its_audio_is_not_compared(class_directories):
    for path in Path("clips").rglob("*.wav"):
        path.unlink()
    assert open_table().height == 4


def test_edited_annotation_makes_windows_stale(tmp_path):
    write_wav(tmp_path / "night.wav", np.random.default_rng(0).normal(0, 0.1, 64_000))
    (tmp_path / "night.txt").write_text("0\t2\tcry\n")
    table = cryctl.extract(tmp_path, plugin="cry", window=1, background="other")
    assert open_table(table).height == 4
    (tmp_path / "night.txt").write_text("0\t3\tcry\n")
    with pytest.raises(DataError, match="1 of its 4 clips"):
        open_table(table)


def test_copied_study_with_external_audio_is_compared_with_its_own_manifest(study, tmp_path):
    manifest = pl.read_csv("manifest.csv").with_columns(path=f"{study}/" + pl.col("path"))
    (original := tmp_path / "original").mkdir()
    manifest.write_csv(original / "manifest.csv")
    cryctl.extract(original, plugin="cry", output=original / "features.parquet")
    copy = shutil.copytree(original, tmp_path / "copy")
    edit_manifest(set_first_cell("label", "other"), copy / "manifest.csv")
    assert open_table(original / "features.parquet").height == 36
    with pytest.raises(DataError, match="is stale"):
        open_table(copy / "features.parquet")


def test_table_extracted_from_a_table_inherits_its_provenance(study):
    cryctl.extract("features.parquet", plugin="cry", output="derived.parquet")
    edit_manifest(set_first_cell("label", "other"))
    with pytest.raises(DataError, match="is stale"):
        open_table("derived.parquet")


def test_default_table_without_provenance_is_compared_with_a_newer_manifest(study):
    pl.read_parquet("features.parquet").drop("provenance").write_parquet("features.parquet")
    edit_manifest(set_first_cell("label", "other"))
    os.utime("features.parquet", (0, 0))
    assert open_table().height == 36
    with pytest.raises(DataError, match=r"manifest\.csv has changed"):
        cryctl.describe()
