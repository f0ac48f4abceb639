"""LENA's interpreted time segments (``.its``). All of its labels are automatic.

A ``Segment`` has a speaker code, such as ``FAN`` or ``TVN``. Those of the key child also list their
cries, speech-like utterances and vegetative sounds, in numbered attributes such as ``startCry1``.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from cryctl.annotations.segments import ParsedFile, Segment, parse_xml
from cryctl.errors import DataError

_CHILD_SPEAKERS = ("CHN", "CHF")
_SILENCE = "SIL"
_CHILD_LABELS = {"Cry": "cry", "Utt": "utterance", "Vfx": "vegetative"}
_CHILD_ATTRIBUTE = re.compile(r"start((Cry|Utt|Vfx)\d*)")
# An ISO 8601 duration. LENA sometimes omits the T.
_DURATION = re.compile(r"PT?(?:(\d{1,9})H)?(?:(\d{1,9})M)?(\d{1,9}(?:\.\d*)?)S")


def parse_file(path: Path) -> ParsedFile:
    elements = parse_xml(path, "ITS", "LENA's software").iter("Segment")
    return ParsedFile(
        [
            segment
            for number, element in enumerate(elements, 1)
            for segment in _iter_segments(element, path, f"segment {number}")
        ]
    )


def _iter_segments(element: Element, path: Path, location: str) -> Iterator[Segment]:
    speaker = element.get("spkr", "")
    parts = [
        (node, match[1], _CHILD_LABELS[match[2]])
        for node in (element.iter() if speaker in _CHILD_SPEAKERS else ())
        for match in filter(None, map(_CHILD_ATTRIBUTE.fullmatch, node.attrib))
    ]
    if not parts and speaker != _SILENCE:
        parts = [(element, "Time", speaker)]
    for node, suffix, label in parts:
        start, end = (_parse_duration(node, e + suffix, path, location) for e in ("start", "end"))
        yield Segment(start, end, label, location)


def _parse_duration(element: Element, attribute: str, path: Path, location: str) -> float:
    value = element.get(attribute, "")
    if not (match := _DURATION.fullmatch(value)):
        raise DataError(
            f"{path}, {location}: {attribute} is '{value[:40]}'; expected a time such as 'PT1.50S'."
        )
    hours, minutes, seconds = (float(group or 0) for group in match.groups())
    return 3600 * hours + 60 * minutes + seconds
