"""Finds the recording that an annotation file belongs to."""

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from cryctl.annotations.dialects import birdnet, childproject, raven
from cryctl.annotations.provenance import read_provenance
from cryctl.annotations.rttm import format_field
from cryctl.audio.formats import has_audio_suffix, is_audio

_AUDIO_DIRECTORY_NAMES = ("audio", "wav", "wavs", "recordings")
# If a video or an MP3 was converted for annotation, the times refer to the converted copy.
_PREFERRED_SUFFIXES = (".wav", ".flac")
_STEM_SUFFIX = re.compile(
    rf"(?<=.)(\.childproject|{raven.STEM_SUFFIX_PATTERN}|{birdnet.STEM_SUFFIX_PATTERN})$", re.I
)
BACKUP_SUFFIXES = (".bak", ".old", ".orig", ".tmp", ".part", ".crdownload", "~")


def get_recording_stem(annotation: Path) -> str:
    """Return the file name of ``annotation`` without the suffixes of its format."""
    return _STEM_SUFFIX.sub("", annotation.stem)


class AudioLocator:
    """Searches near annotation files. It caches directory listings, so use one for each read."""

    def __init__(self) -> None:
        self._get_index = cache(_index_directory)
        self._get_directories = cache(_list_search_directories)

    def find_own_audio(self, annotation: Path) -> Path | None:
        """Return the audio of the same name beside it, else the linked one, else one nearby."""
        stem = get_recording_stem(annotation)
        own_directory, *others = self.list_directories(annotation)
        if audio := self._find_in([own_directory], stem):
            return audio
        if link := read_provenance(annotation).audio:
            linked = os.path.normpath(own_directory / link)
            if os.path.isfile(linked):  # noqa: PTH113 (Path.is_file raises on invalid names)
                return Path(linked)
        return self._find_in(others, stem)

    def find_audio(self, name: str, annotation: Path) -> Path | None:
        """Return the audio near ``annotation`` whose file name or stem is ``name``."""
        return self._find_in(self.list_directories(annotation), name)

    def list_directories(self, annotation: Path) -> list[Path]:
        """Return the resolved directory of ``annotation``, then the nearby audio directories."""
        return self._get_directories(annotation.parent)

    def _find_in(self, directories: list[Path], name: str) -> Path | None:
        for directory in directories:
            paths = [
                directory / entry for entry in self._get_index(directory).get(_fold_name(name), ())
            ]
            for path in sorted(paths, key=lambda path: _rank_candidate(path, name)):
                if is_audio(path):
                    return path
        return None


def _rank_candidate(path: Path, name: str) -> tuple[object, ...]:
    is_preferred = [path.suffix.lower() != suffix for suffix in _PREFERRED_SUFFIXES]
    return path.name != name, path.stem != name, is_preferred, not has_audio_suffix(path), path.name


def _fold_name(name: str) -> str:
    return format_field(unicodedata.normalize("NFC", name)).casefold()


def _index_directory(directory: Path) -> dict[str, list[str]]:
    """Map the folded name and the folded stem of each file to its name."""
    index = defaultdict(list)
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if not entry.name.endswith(BACKUP_SUFFIXES) and not os.path.isdir(entry):  # noqa: PTH112
                key = _fold_name(entry.name)
                for name in {key, key.rpartition(".")[0] or key}:
                    index[name].append(entry.name)
    return index


def _list_search_directories(directory: Path) -> list[Path]:
    directory = directory.resolve()
    candidates = [
        *(
            parent / name
            for parent in (directory.parent, directory)
            for name in _AUDIO_DIRECTORY_NAMES
        ),
        *childproject.list_recording_directories(directory),
    ]
    return list(dict.fromkeys([directory, *filter(Path.is_dir, candidates)]))
