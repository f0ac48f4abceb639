"""Writes events in any annotation format."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePath

import polars as pl

from cryctl.annotations import audacity, eaf, rttm, textgrid
from cryctl.annotations.dialects import childproject, raven
from cryctl.annotations.provenance import (
    DEFAULT_CLASSES,
    DETECT_COMMAND,
    AnnotationProvenance,
    write_provenance,
)
from cryctl.annotations.segments import RecordingAnnotations
from cryctl.annotations.sidecar import AudioLocator, get_recording_stem
from cryctl.errors import UsageError, format_list, make_unknown_name_error
from cryctl.outputs import tag_output, write_atomically
from cryctl.tables.paths import make_relative_path
from cryctl.tables.table_io import TABLE_SUFFIXES, write_table

# Compound suffixes come first, because the first match selects the format.
SUFFIXES = {
    "childproject": childproject.SUFFIX,
    "raven": raven.SUFFIX,
    **{suffix[1:]: suffix for suffix in TABLE_SUFFIXES},
    "audacity": ".txt",
    "textgrid": ".TextGrid",
    "rttm": ".rttm",
    "eaf": ".eaf",
}
_FORMATTERS: dict[str, Callable[[RecordingAnnotations, Path], str]] = {
    "childproject": childproject.format_annotations,
    "raven": raven.format_annotations,
    "audacity": audacity.format_annotations,
    "textgrid": textgrid.format_annotations,
    "rttm": rttm.format_annotations,
    "eaf": eaf.format_annotations,
}


@dataclass(frozen=True)
class AnnotationDestination:
    """The output file of each recording, determined before any work is done."""

    format: str
    files: dict[Path, Path]

    @classmethod
    def plan(
        cls, output: str | os.PathLike[str], format: str | None, audio: Sequence[Path]
    ) -> AnnotationDestination:
        """Select the format by name or suffix. A directory gets one file for each recording."""
        if format is not None and (format := format.lower()) not in SUFFIXES:
            raise make_unknown_name_error("format", format, SUFFIXES)
        path = Path(output)
        if str(output).endswith(("/", os.sep)) or path.is_dir():
            format = format or "csv"
            files = {
                each: path / directory / f"{each.stem}{SUFFIXES[format]}"
                for each, directory in zip(audio, mirror_directories(audio), strict=True)
            }
            _check_distinct(list(map(str, files.values())), "one .csv file")
            return cls(format, files)
        suffix_format = infer_format(path)
        if not (format := format or suffix_format):
            raise UsageError(
                f"{output}: has the suffix '{path.suffix}'; expected "
                f"{format_list(SUFFIXES.values(), 10)}, or a directory that ends in '/'."
            )
        if format != suffix_format and path.suffix.lower() != Path(f"a{SUFFIXES[format]}").suffix:
            raise UsageError(f"{output}: expected the suffix {SUFFIXES[format]} for {format}.")
        if format == "rttm":
            _check_distinct([rttm.format_field(each.stem) for each in audio], "a directory/")
        elif format in _FORMATTERS and len(audio) > 1:
            raise UsageError(
                f"{output} can hold one recording, but there are {len(audio)}. "
                f"For one file each, use: -o DIRECTORY/ --format {format}"
            )
        return cls(format, dict.fromkeys(audio, path))

    def write(
        self,
        events: pl.DataFrame,
        recordings: Sequence[RecordingAnnotations],
        *,
        is_detection: bool = True,
    ) -> None:
        """Write ``events`` if the format is a table, and otherwise the same as ``recordings``.

        ``is_detection`` tags the files as a detector's output, which is not truth until edited.
        """
        by_file = defaultdict(list)
        for recording in recordings:
            by_file[self.files[recording.audio]].append(recording)
        tables = events.partition_by("path", as_dict=True) if len(by_file) > 1 else {}
        locator = AudioLocator()
        for path, group in by_file.items():
            if formatter := _FORMATTERS.get(self.format):
                with write_atomically(path) as temporary:
                    text = "".join(formatter(recording, path) for recording in group)
                    temporary.write_text(text, "utf-8", newline="\n")
            elif len(by_file) == 1:
                write_table(events, path)
            else:
                write_table(tables.get((str(group[0].audio),), events.clear()), path)
            if is_detection:
                tag_output(path, DETECT_COMMAND)
            classes = _get_recorded_classes(group) if is_detection else ()
            link = self._make_link(path, group, locator)
            write_provenance(path, AnnotationProvenance(link, classes))

    def _make_link(
        self, path: Path, recordings: Sequence[RecordingAnnotations], locator: AudioLocator
    ) -> str | None:
        """Return the relative path of the recording, if a reader could not find it otherwise."""
        audio, stem = recordings[0].audio, get_recording_stem(path)
        # A table with another name lists its paths, and annotates no recording of a directory.
        is_listing = self.format not in _FORMATTERS and stem != audio.stem
        if len(recordings) > 1 or is_listing or not audio.is_file():
            return None
        if locator.find_audio(stem, path) == audio:
            return None
        return make_relative_path(audio, path.parent.resolve())


def _get_recorded_classes(recordings: Sequence[RecordingAnnotations]) -> tuple[str, ...]:
    classes = tuple(recordings[0].labels)
    has_events = any(recording.segments for recording in recordings)
    return () if classes == DEFAULT_CLASSES or (len(classes) == 1 and has_events) else classes


def infer_format(path: Path) -> str | None:
    """Return the format that the suffix of ``path`` selects."""
    name = path.name.lower()
    return next((f for f, suffix in SUFFIXES.items() if name.endswith(suffix.lower())), None)


def mirror_directories(paths: Sequence[PurePath]) -> list[PurePath]:
    """Return the parent of each path relative to their common ancestor.

    Paths on several Windows drives have none, so each drive becomes a directory.
    """
    parents = [path.parent for path in paths]
    if len({parent.anchor.lower() for parent in parents}) > 1:
        drives = (re.sub(r"\W+", "_", parent.drive).strip("_") for parent in parents)
        return [PurePath(d, *parent.parts[1:]) for d, parent in zip(drives, parents, strict=True)]
    levels = zip(*(parent.parts for parent in parents), strict=False)
    depth = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))
    return [PurePath(*parent.parts[depth:]) for parent in parents]


def _check_distinct(names: list[str], alternative: str) -> None:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(
            f"Several recordings would be written under one name: {format_list(duplicates)}. "
            f"Rename them, or write to {alternative}."
        )
