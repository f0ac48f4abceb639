"""Praat's TextGrids, in the long and the short text format.

praatio writes them. Its reader is not used: it drops minus signs, fails on ``6.25e-05`` as Praat
writes it, and accepts a truncated file.
"""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from cryctl.annotations.segments import (
    ParsedFile,
    RecordingAnnotations,
    Segment,
    assign_tiers,
    parse_time,
    read_text,
)
from cryctl.errors import DataError

_PAUSE_LABELS = ("", "-")

# By Praat's manual, the tokens are quoted strings and free-standing numbers; "!" starts a comment.
_TOKEN = re.compile(r'("(?:[^"]++|"")*+")|![^\n]*|\[[^\]\n]{0,20}\]|(?<![^\s=])([-+.]?\d\S*)')


def parse_file(path: Path) -> ParsedFile:
    with path.open("rb") as file:
        signature = file.read(12)
    if signature == b"ooBinaryFile":
        raise DataError(f"{path}: is a binary TextGrid. In Praat, choose 'Save as text file'.")
    # Praat writes UTF-16 if any label is not ASCII.
    is_utf16 = signature.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    text = read_text(path, "utf-16") if is_utf16 else read_text(path)
    return ParsedFile(list(_iter_segments(text, path)) if text.strip() else [])


def _iter_segments(text: str, path: Path) -> Iterator[Segment]:
    tokens = (match[0] for match in _TOKEN.finditer(text) if match.lastindex)
    location = "header"

    def read_token(is_string: bool) -> str:
        token = next(tokens, None)
        if token is None or token.startswith('"') != is_string:
            actual = "the end of the file" if token is None else token[:40]
            expected = "a string" if is_string else "a number"
            raise DataError(
                f"{path}, {location}: got {actual}; expected {expected}. "
                "The TextGrid is corrupt or truncated. Save it again from Praat."
            )
        return token

    def read_string() -> str:
        return read_token(is_string=True)[1:-1].replace('""', '"')

    def read_number() -> float:
        return parse_time(read_token(is_string=False), path, location)

    if not read_string().startswith("ooTextFile") or read_string() != "TextGrid":
        raise DataError(f"{path}: is not a TextGrid. Save it again from Praat, as a text file.")
    read_number(), read_number()  # xmin and xmax
    for _ in range(0 if "<absent>" in text[:200] else int(read_number())):
        tier_class, tier = read_string(), read_string()
        read_number(), read_number()
        for index in range(int(read_number())):
            location = f"tier '{tier}', interval {index + 1}"
            start = read_number()
            end = read_number() if tier_class == "IntervalTier" else start
            if (label := read_string().strip()) not in _PAUSE_LABELS:
                yield Segment(start, end, label, location, tier)
    if next(tokens, None):
        raise DataError(f"{path}, {location}: more intervals follow than 'size' declares.")


def format_annotations(recording: RecordingAnnotations, output: Path) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    ends = (segment.end for segment in recording.segments)
    extent = {"xmin": 0, "xmax": max(recording.seconds, max(ends, default=0))}
    # Praat requires at least one tier.
    tiers = [
        {"class": "IntervalTier", "name": name, "entries": [s[:3] for s in segments], **extent}
        for name, segments in (assign_tiers(recording) or {"events": []}).items()
    ]
    return str(getTextgridAsStr({"tiers": tiers, **extent}, "long_textgrid", True))
