"""ELAN's annotation format (EAF).

pympi writes it. Its reader is not used, because it requires attributes that the schema makes
optional.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from cryctl.annotations.segments import (
    ParsedFile,
    RecordingAnnotations,
    Segment,
    assign_tiers,
    parse_time,
    parse_xml,
    sanitise_label,
)
from cryctl.errors import DataError
from cryctl.tables.paths import make_relative_path

_UNITS_PER_SECOND = {"milliseconds": 1000, "PAL-frames": 25, "NTSC-frames": 30_000 / 1001}
# The ACLEW annotation scheme marks each sampled range on the "code" tier, and describes it on the
# others. Files that mix sampling methods have suffixes, as in "code_periodic".
_ACLEW_CODE_TIER = re.compile(r"code(_(?!num(_|$))\w+)?", re.IGNORECASE)
_ACLEW_METADATA_TIER = re.compile(r"(code_num|context|on_off)(_\w+)?|sampling_type", re.IGNORECASE)

_log = logging.getLogger(__name__)

type _SlotPair = tuple[str, str]


class _EafAnnotation(NamedTuple):
    tier: str
    value: str
    slots: _SlotPair | None
    parent: str | None
    """The identifier of the annotation that a reference annotation takes its times from."""


def parse_file(path: Path) -> ParsedFile:
    if not path.stat().st_size:
        return ParsedFile([])
    root = parse_xml(path, "ANNOTATION_DOCUMENT", "ELAN")
    header = root.find("HEADER")
    header = Element("HEADER") if header is None else header
    if (unit := header.get("TIME_UNITS", "milliseconds")) not in _UNITS_PER_SECOND:
        raise DataError(f"{path}: TIME_UNITS is '{unit}'; expected 'milliseconds'.")
    audio, origin = _choose_media(header, path)
    annotations = _read_annotations(root, path)
    times = _read_time_slots(root, annotations.values(), path)
    parents = {annotation.parent for annotation in annotations.values() if annotation.value}
    code_tiers = _find_code_tiers(annotations.values())

    segments: list[Segment] = []
    annotated_ranges: list[Segment] = []
    for identifier, slots in _resolve_references(annotations, path).items():
        tier, value, _, parent = annotations[identifier]
        location = f"tier '{tier}', annotation {identifier}"
        if not times.keys() >= set(slots):
            raise DataError(f"{path}, {location}: refers to an undefined TIME_SLOT.")
        start, end = ((times[slot] + origin) / _UNITS_PER_SECOND[unit] for slot in slots)
        # A blank annotation on a tier named "cry" is the usual way to mark a cry.
        segment = Segment(start, end, value or ("" if tier == "default" else tier), location, tier)
        if tier in code_tiers:
            annotated_ranges.append(segment)
        elif code_tiers and _ACLEW_METADATA_TIER.fullmatch(tier):
            continue
        elif value or not (parent or identifier in parents):
            segments.append(segment)
    return ParsedFile(segments, annotated_ranges, audio=audio)


def _read_annotations(root: Element, path: Path) -> dict[str, _EafAnnotation]:
    annotations = {}
    for tier in root.iterfind("TIER"):
        for element in tier.iterfind("ANNOTATION/*"):
            identifier = element.get("ANNOTATION_ID", "")
            if identifier in annotations:
                raise DataError(
                    f"{path}: ANNOTATION_ID '{identifier}' occurs twice; expected once."
                )
            slots = element.get("TIME_SLOT_REF1", ""), element.get("TIME_SLOT_REF2", "")
            parent = element.get("ANNOTATION_REF")
            value = (element.findtext("ANNOTATION_VALUE") or "").strip()
            annotations[identifier] = _EafAnnotation(
                tier.get("TIER_ID", ""), value, None if parent else slots, parent
            )
    return annotations


def _resolve_references(annotations: dict[str, _EafAnnotation], path: Path) -> dict[str, _SlotPair]:
    """Return each annotation's time slots, which are its nearest aligned ancestor's."""
    slots = {key: annotation.slots for key, annotation in annotations.items() if annotation.slots}
    for identifier in annotations:
        chain: dict[str, None] = {}
        while identifier not in slots:
            if identifier in chain or identifier not in annotations:
                raise DataError(f"{path}: ANNOTATION_REF '{identifier}' is undefined or cyclic.")
            chain[identifier] = None
            identifier = annotations[identifier].parent or ""
        slots |= dict.fromkeys(chain, slots[identifier])
    return {identifier: slots[identifier] for identifier in annotations}


def _read_time_slots(
    root: Element, annotations: Iterable[_EafAnnotation], path: Path
) -> dict[str, float]:
    """Return the time of each slot. Unaligned slots are spaced evenly, as ELAN displays them."""
    values = {s.get("TIME_SLOT_ID", ""): s.get("TIME_VALUE") for s in root.iter("TIME_SLOT")}
    times = {
        slot: parse_time(value, path, f"time slot {slot}")
        for slot, value in values.items()
        if value is not None
    }
    if len(times) == len(values):
        return times
    if not times:
        raise DataError(f"{path}: no TIME_SLOT has a TIME_VALUE. Align the annotations in ELAN.")

    # The annotations that subdivide a parent form a chain of slots between two aligned ones.
    successors: dict[str, dict[str, str]] = defaultdict(dict)
    for tier, _, slots, _ in annotations:
        if slots:
            successors[tier][slots[0]] = slots[1]
    for tier in sorted(successors, key=_compute_tier_depths(root).__getitem__):
        for first in [slot for slot in successors[tier] if slot in times]:
            chain = [first, successors[tier].pop(first)]
            while chain[-1] not in times and chain[-1] in successors[tier]:
                chain.append(successors[tier].pop(chain[-1]))
            if len(chain) > 2 and chain[-1] in times:
                spaced = np.linspace(times[first], times[chain[-1]], len(chain))
                times.update(zip(chain, spaced.tolist(), strict=True))

    # Any other slot lies between its aligned neighbours in TIME_ORDER.
    aligned = [(index, times[slot]) for index, slot in enumerate(values) if slot in times]
    interpolated = np.interp(np.arange(len(values)), *np.transpose(aligned))
    return dict(zip(values, interpolated.tolist(), strict=True)) | times


def _compute_tier_depths(root: Element) -> dict[str, int]:
    parents = {tier.get("TIER_ID", ""): tier.get("PARENT_REF") for tier in root.iterfind("TIER")}
    depths: dict[str, int] = {}
    for name in parents:
        ancestors: set[str] = set()
        parent = parents[name]
        while parent and parent not in ancestors and parent not in depths:
            ancestors.add(parent)
            parent = parents.get(parent)
        depths[name] = len(ancestors) + (depths.get(parent or "", -1) + 1)
    return depths


def _find_code_tiers(annotations: Iterable[_EafAnnotation]) -> set[str]:
    """Return ACLEW's code tiers. A tier that is named "code" but has labels is an ordinary one."""
    is_blank: dict[str, bool] = {}
    for tier, value, slots, _ in annotations:
        is_blank[tier] = is_blank.get(tier, True) and bool(slots) and (not value or value.isdigit())
    has_metadata = any(tier.lower().startswith(("code_num", "on_off")) for tier in is_blank)
    return {
        tier
        for tier in filter(_ACLEW_CODE_TIER.fullmatch, is_blank)
        if has_metadata or (is_blank[tier] and tier.lower() == "code")
    }


def _choose_media(header: Element, path: Path) -> tuple[Path | None, float]:
    """Return the linked recording, if it exists, and its TIME_ORIGIN.

    An existing file takes precedence, then one with the annotation's own name, then audio over
    video, then the first.
    """
    candidates = []
    for media in header.findall("MEDIA_DESCRIPTOR"):
        urls = [media.get(key, "") for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL")]
        audio = _find_linked_file(urls, path)
        has_own_name = path.stem in {PureWindowsPath(unquote(url)).stem for url in urls}
        rank = audio is not None, has_own_name, "audio" in media.get("MIME_TYPE", "")
        candidates.append((rank, audio, media.get("TIME_ORIGIN", "0")))
    if not candidates:
        return _find_linked_file([header.get("MEDIA_FILE", "")], path), 0
    best_rank, audio, origin = max(candidates, key=lambda candidate: candidate[0])
    if audio and sum(rank == best_rank for rank, *_ in candidates) > 1 and not best_rank[1]:
        _log.warning("%s links several recordings; using the first, %s.", path, audio.name)
    return audio, parse_time(origin, path, "TIME_ORIGIN")


def _find_linked_file(urls: list[str], path: Path) -> Path | None:
    """Return the first local file that ``urls`` name, or else that file name beside ``path``."""
    links = [re.sub(r"^file:(//(?=/))?(/(?=[A-Za-z]:))?", "", url) for url in filter(None, urls)]
    local_links = [
        link
        for link in links
        if not re.match(r"[A-Za-z][A-Za-z0-9+.-]+:|[/\\]{2}", link)  # A URL or a network share.
    ]
    for link in local_links + [PureWindowsPath(link).name for link in links]:
        # Some writers percent-encode spaces, and ELAN does not.
        for candidate in path.parent / link, path.parent / unquote(link):
            if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises on invalid names)
                return candidate.parent.resolve() / candidate.name
    return None


def format_annotations(recording: RecordingAnnotations, output: Path) -> str:
    from pympi.Elan import Eaf, to_string

    document = Eaf(author="cryctl")
    document.remove_tier("default")
    # A constant date makes the output reproducible.
    document.adocument["DATE"] = "1970-01-01T00:00:00Z"
    document.header["TIME_UNITS"] = "milliseconds"
    document.properties.clear()
    if recording.audio.is_file():
        link = make_relative_path(recording.audio, output.parent.resolve())
        document.add_linked_file(
            recording.audio.absolute().as_uri(),
            sanitise_label(link if re.match(r"\.\./|[A-Za-z]:/", link) else f"./{link}"),
            "audio/x-wav" if recording.audio.suffix.lower() == ".wav" else "audio/*",
        )
    for name, segments in assign_tiers(recording).items():
        if (tier := sanitise_label(name)) not in document.tiers:
            document.add_tier(tier)
        for segment in segments:
            document.add_annotation(tier, *segment.to_milliseconds(), sanitise_label(segment.label))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{to_string(document)}'
