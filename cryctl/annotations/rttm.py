"""NIST's Rich Transcription Time Marked (RTTM) files.

The fields are type, file, channel, onset, duration, orthography, subtype, name, confidence and an
optional lookahead. The specification forbids spaces in a field, but tools write them in the file
and the name, so the fields are located from the ``<NA>`` that follows the duration.
"""

import re
from pathlib import Path

from cryctl.annotations.segments import (
    ParsedFile,
    RecordingAnnotations,
    Segment,
    parse_time,
    read_text,
)
from cryctl.errors import DataError

_EVENT_TYPES = ("SPEAKER", "NON-LEX", "NON-SPEECH", "NOSCORE")
_OTHER_TYPES = {
    "SEGMENT", "NO_RT_METADATA", "LEXEME", "FILLER", "EDIT", "IP", "SU", "CB", "A/P", "SPKR-INFO",
}  # fmt: skip
_NULL = "<NA>"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


def format_field(text: str) -> str:
    """Return ``text`` as a field, with underscores for whitespace."""
    return re.sub(r"\s", "_", text) or _NULL


def parse_file(path: Path) -> ParsedFile:
    segments: list[Segment] = []
    excluded_ranges: list[Segment] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        words, location = line.split(), f"line {number}"
        if not words or words[0].startswith((";", "#")) or words[0].upper() in _OTHER_TYPES:
            continue
        row_type = words[0].upper()
        fields = [f.strip() for f in line.strip().split("\t")] if line.count("\t") >= 7 else None
        fields = fields or _join_words(words)
        if row_type not in _EVENT_TYPES or len(fields) < 8:
            raise DataError(
                f"{path}, {location}: is not RTTM; expected fields such as "
                "'SPEAKER night 1 12.5 0.8 <NA> <NA> cry <NA> <NA>'."
            )
        start, duration = (parse_time(field, path, location) for field in fields[3:5])
        label = fields[7 if row_type == "SPEAKER" else 6].replace(_NULL, "")
        segment = Segment(start, round(start + duration, 9), label, location, recording=fields[1])
        (excluded_ranges if row_type == "NOSCORE" else segments).append(segment)
    return ParsedFile(segments, excluded_ranges=excluded_ranges)


def _join_words(words: list[str]) -> list[str]:
    """Return the first eight fields of a space-separated line, or none if it is ambiguous."""
    orthography_index = 5
    if _NULL in words[5:]:
        index = words.index(_NULL, 5)
        if all(map(_NUMBER.fullmatch, words[index - 2 : index])):
            orthography_index = index
    head, tail = words[: orthography_index + 2], words[orthography_index + 2 :]
    for _ in ("lookahead", "confidence"):
        if len(tail) > 1 and (tail[-1] == _NULL or _NUMBER.fullmatch(tail[-1])):
            tail.pop()
    # Some tools write another placeholder, such as NA, which then cannot be told from the name.
    if len(tail) > 1 and tail[-1] == head[-1] and len(words) <= 10:
        tail = tail[:1]
    if not tail or (len(tail) > 1 and (_NULL in tail or head[-2:] != [_NULL, _NULL])):
        return []
    return [head[0], " ".join(head[1:-5]), *head[-5:], " ".join(tail)]


def format_annotations(recording: RecordingAnnotations, output: Path) -> str:
    name = format_field(recording.audio.stem)
    lines = []
    for segment in recording.segments:
        start, end = segment.to_milliseconds()
        lines.append(
            f"SPEAKER {name} 1 {start / 1000:.3f} {(end - start) / 1000:.3f} "
            f"<NA> <NA> {format_field(segment.label)} <NA> <NA>\n"
        )
    return "".join(lines)
