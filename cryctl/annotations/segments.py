"""The types and helpers that the annotation formats share."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from cryctl.errors import DataError
from cryctl.tables.columns import MISSING_LABEL


class Segment(NamedTuple):
    """An annotated interval, in seconds. An empty ``label`` means unlabelled."""

    start: float
    end: float
    label: str
    location: str = ""
    """The line or tier in its file, for error messages."""
    tier: str | None = None
    recording: str | None = None
    """The recording's identifier, in formats that hold several recordings."""

    def to_milliseconds(self) -> tuple[int, int]:
        """Return the start and end as integers, at least one millisecond apart."""
        start = round(self.start * 1000)
        return start, max(round(self.end * 1000), start + 1)


class ParsedFile(NamedTuple):
    """The content of a file in a format that is not a table."""

    segments: Sequence[Segment]
    annotated_ranges: Sequence[Segment] = ()
    """If there are any, the rest of the recording was not annotated."""
    excluded_ranges: Sequence[Segment] = ()
    audio: Path | None = None
    """The recording that the file links to."""


class RecordingAnnotations(NamedTuple):
    """One recording's events, for writing."""

    audio: Path
    seconds: float
    labels: Sequence[str]
    """The classes that were searched for, including those without an event."""
    segments: Sequence[Segment]


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    """Return the text of ``path``, with universal newlines."""
    try:
        return path.read_text(encoding)
    except UnicodeError as error:
        raise DataError(f"{path}: is not UTF-8 text. Save it again as UTF-8.") from error


def parse_xml(path: Path, root_tag: str, program: str) -> ElementTree.Element:
    """Return the root element. Expat loads no external entity, and limits entity expansion."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DataError(
            f"{path}: is not well-formed XML ({error}). Save it again from {program}."
        ) from error
    if root.tag != root_tag:
        raise DataError(f"{path}: has the root element {root.tag}; expected {root_tag}.")
    return root


def parse_time(text: str, path: Path, location: str) -> float:
    """Parse a finite number with a decimal point or comma. Audacity uses the locale's."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise DataError(f"{path}, {location}: '{text[:40]}' is not a time.")
    return value


def sanitise_label(label: str) -> str:
    """Replace the characters that would end a line or are invalid in XML."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]", " ", label)


def assign_tiers(recording: RecordingAnnotations) -> dict[str, list[Segment]]:
    """Return one tier for each class, and numbered extra tiers where its segments overlap."""
    by_label: dict[str, list[Segment]] = defaultdict(list, {name: [] for name in recording.labels})
    for segment in sorted(recording.segments, key=lambda segment: segment[:2]):
        label = segment.label or MISSING_LABEL
        by_label[label].append(segment._replace(label=label))
    tiers: dict[str, list[Segment]] = {label: [] for label in by_label}
    for label, segments in by_label.items():
        tier_ends = [(-math.inf, label)]  # A min-heap.
        for segment in segments:
            if tier_ends[0][0] <= segment.start:
                _, name = heappop(tier_ends)
            else:
                name = f"{label} ({len(tier_ends) + 1})"
                while name in tiers:
                    name += "+"
            tiers.setdefault(name, []).append(segment)
            heappush(tier_ends, (segment.end, name))
    return tiers
