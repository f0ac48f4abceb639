"""The layout of the ComParE challenges: ``wav/train_0001.wav`` beside ``lab/labels.csv``."""

import re
from pathlib import Path

import polars as pl

from cryctl.errors import DataError, format_list

_PARTITIONS = ("train", "devel", "dev", "test")
_FILE_NAME = rf"(?:^|[/\\])({'|'.join(_PARTITIONS)})_\d+\.\w+$"


def list_label_files(directory: Path) -> list[Path]:
    """Return the label tables if ``directory`` has the layout: one in all, or one a partition."""
    audio_directory, label_directory = directory / "wav", directory / "lab"
    if not (audio_directory.is_dir() and label_directory.is_dir()):
        return []
    if not any(re.search(_FILE_NAME, path.name) for path in audio_directory.iterdir()):
        return []
    tables = {
        path.stem.lower(): path
        for path in sorted(label_directory.iterdir())
        if path.suffix.lower() in (".csv", ".tsv")
        and not path.name.startswith(".")
        and not re.search(_FILE_NAME, path.name)
    }
    if "labels" in tables:
        return [tables["labels"]]
    if by_partition := [tables[name] for name in _PARTITIONS if name in tables]:
        return by_partition
    if len(tables) > 1:
        raise DataError(
            f"{label_directory}: has the tables {format_list(p.name for p in tables.values())}; "
            "expected labels.csv. Pass the table to use as DATA."
        )
    return list(tables.values())


def add_partitions(clips: pl.DataFrame) -> pl.DataFrame:
    """Add ``partition`` from the file names, if every clip is named as in the challenges."""
    partitions = clips["path"].str.extract(_FILE_NAME)
    return clips if partitions.has_nulls() else clips.with_columns(partition=partitions)
