"""NIST's un-partitioned evaluation map (UEM): file, channel, onset and offset on each line."""

from pathlib import Path

from cryctl.annotations.rttm import format_field
from cryctl.annotations.segments import ParsedFile, Segment, parse_time, read_text
from cryctl.errors import DataError
from cryctl.plugin.contracts import Doubles

SUFFIX = ".uem"


def parse_file(path: Path) -> ParsedFile:
    ranges = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if not line or line.startswith((";", "#")):
            continue
        fields, location = line.rsplit(maxsplit=3), f"line {number}"
        if len(fields) < 4:
            raise DataError(
                f"{path}, {location}: has {len(fields)} fields; expected file, channel, onset and "
                "offset, as in 'night 1 0.0 120.0'."
            )
        start, end = (parse_time(field, path, location) for field in fields[2:])
        ranges.append(Segment(start, end, "", location, recording=fields[0]))
    return ParsedFile(ranges)


def format_ranges(audio: Path, ranges: Doubles) -> str:
    name = format_field(audio.stem)
    return "".join(f"{name} 1 {start:.3f} {end:.3f}\n" for start, end in ranges.tolist())
