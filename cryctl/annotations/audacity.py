"""Audacity's label tracks: one line for each label, with tab-separated start, end and text."""

import re
from collections.abc import Iterator
from pathlib import Path

from cryctl.annotations.segments import (
    ParsedFile,
    RecordingAnnotations,
    Segment,
    parse_time,
    read_text,
    sanitise_label,
)
from cryctl.errors import DataError

_TIME = rb"\d+([.,]\d*)?([eE][+-]?\d+)?"
_DATE = rb"((19|20)\d\d \d\d? \d\d?|\d\d? \d\d? (19|20)\d\d)\b"
_FIRST_LABEL = re.compile(rb"\W*(\Z|(?!%b)%b[ \t]+-?%b(\s|\Z))" % (_DATE, _TIME, _TIME))
_LATER_LABEL = re.compile(rb"[\r\n]\d+[.,]\d+\t\d+[.,]\d+\t")
_TABLE_HEADER = re.compile(rb"(?i)(^|[\r\n\t])\W*(start|onset|begin)[^\r\n]*\t")
_NUMBER = re.compile(r"\d+([.,]\d*)?")


def is_label_track(path: Path) -> bool:
    """Return whether a ``.txt`` file is a label track, possibly empty, and not notes or a table."""
    with path.open("rb") as file:
        # Without its NUL bytes, UTF-16 matches too, so it is rejected instead of skipped.
        head = file.read(1024).replace(b"\0", b"")
    if _FIRST_LABEL.match(head):
        return True
    return bool(_LATER_LABEL.search(head)) and not _TABLE_HEADER.search(head)


def parse_file(path: Path) -> ParsedFile:
    return ParsedFile(list(_iter_segments(path)))


def _iter_segments(path: Path) -> Iterator[Segment]:
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        # A line that starts with a backslash has the frequency range of the previous label.
        if not line or line.startswith("\\"):
            continue
        location = f"line {number}"
        fields = line.split("\t") if line.count("\t") > 1 else re.split("[ \t]+", line, maxsplit=2)
        # BirdNET appends its confidence to the three fields.
        if len(fields) == 4 and _NUMBER.fullmatch(fields[3]) and not _NUMBER.fullmatch(fields[2]):
            del fields[3]
        if not 2 <= len(fields) <= 3:
            raise DataError(
                f"{path}, {location}: has {len(fields)} fields; expected start, end and label. "
                "A table with other columns needs a header row."
            )
        start, end = (parse_time(field, path, location) for field in fields[:2])
        yield Segment(start, end, "".join(fields[2:]), location)


def format_annotations(recording: RecordingAnnotations, output: Path) -> str:
    return "".join(
        f"{start:.6f}\t{end:.6f}\t{sanitise_label(label)}\n"
        for start, end, label, *_ in recording.segments
    )
