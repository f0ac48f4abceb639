"""ChildProject's tables: converted annotations, samples, Zooniverse chunks and the index.

All times are milliseconds from the start of the recording. The columns are those of
``AnnotationManager.SEGMENTS_COLUMNS`` and ``INDEX_COLUMNS`` in ChildProject 0.4.
"""

import re
from pathlib import Path

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header, find_key
from cryctl.annotations.segments import RecordingAnnotations, sanitise_label
from cryctl.errors import DataError, format_list
from cryctl.tables.table_io import format_csv

SUFFIX = ".childproject.csv"

_SEGMENT_TIMES = ("segment_onset", "segment_offset")
_CHUNK_TIMES = ("onset", "offset")
_RANGE_TIMES = ("range_onset", "range_offset")
_RANGE_FILE_NAME = re.compile(r"(.+)_(\d{1,10})_(\d{1,10})\.csv", re.IGNORECASE)

_VCM_LABELS = {"Y": "cry", "L": "laugh", "C": "canonical", "N": "non-canonical", "J": "junk"}
_VCM_CODES = {label: code for code, label in _VCM_LABELS.items()} | {
    "crying": "Y",
    "baby_cry": "Y",
    "laughing": "L",
    "laughter": "L",
}
_SPEAKER_TYPES = ("CHI", "OCH", "FEM", "MAL")
_INFANT_CLASS = re.compile(
    r"((baby|infant)[ _-]?)?(cry|crying|cries|fuss(ing|y)?|babbl(e|ing)|coo(ing)?|laugh(ing|ter)?"
    r"|(non-?)?canonical)|baby|infant|kchi"
)
# The schema has no column for another class, and its validator warns about unknown columns.
_CLASS_TRANSCRIPTION, _CLASS_PATTERN = "[class: {}]", r"^\[class: (.*)\]$"


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    if set(_SEGMENT_TIMES) <= header.keys():
        # In a chunk table, segment_onset and segment_offset describe the chunk's parent segment.
        start, end = _CHUNK_TIMES if set(_CHUNK_TIMES) <= header.keys() else _SEGMENT_TIMES
    elif {"recording_filename", *_RANGE_TIMES} <= header.keys():
        start, end = _RANGE_TIMES
    else:
        return None
    roles = {"start": start, "end": end}
    if "recording_filename" in header:
        roles["path"] = "recording_filename"
    label_keys = [key for key in ("vcm_type", "speaker_type") if key in header]
    return ColumnMapping(
        "childproject",
        roles,
        millisecond_columns=(*_SEGMENT_TIMES, *_CHUNK_TIMES, *_RANGE_TIMES),
        metadata_columns=("raw_filename", "annotation_filename", *label_keys),
        postprocess=_check_single_set if start == "range_onset" else _derive_labels,
        has_labels=bool(label_keys),
    )


def parse_range_file_name(path: Path) -> tuple[str, float, float] | None:
    """Return the recording and the annotated range, in seconds, of ``NAME_ONSET_OFFSET.csv``."""
    match = _RANGE_FILE_NAME.fullmatch(path.name)
    if match and int(match[2]) < int(match[3]):
        return match[1], int(match[2]) / 1000, int(match[3]) / 1000
    return None


def list_recording_directories(directory: Path) -> list[Path]:
    """Return the directories of a data set that hold the audio for the tables in ``directory``."""
    for ancestor in (directory, *directory.parents):
        if ancestor.name == "converted" and ancestor.parent.parent.name == "annotations":
            recordings = ancestor.parents[2] / "recordings" / "raw"
            return [recordings / directory.relative_to(ancestor), recordings]
    # For the tables in metadata/ and samples/NAME/.
    return [root / "recordings" / "raw" for root in (directory, *directory.parents[:2])]


def _derive_labels(table: pl.DataFrame, header: Header, source: object) -> pl.DataFrame:
    def get_column(key: str) -> pl.Expr:
        if header.get(key) not in table.columns:
            return pl.lit(None, pl.String)
        return pl.col(header[key]).cast(pl.String).replace("NA", None)

    if "label" in table.columns:
        return table.with_columns(pl.col("label").cast(pl.String).replace("NA", None))
    label = pl.coalesce(
        get_column("transcription").str.extract(_CLASS_PATTERN),
        get_column("vcm_type").str.to_uppercase().replace("NA", None).replace(_VCM_LABELS),
        get_column("speaker_type"),
    )
    return table.with_columns(label=label)


def _check_single_set(table: pl.DataFrame, header: Header, source: object) -> pl.DataFrame:
    if find_key(header, "set") and len(sets := table[header["set"]].unique().sort()) > 1:
        raise DataError(
            f"{source}: indexes the annotation sets {format_list(sets)}; expected the rows of one."
        )
    return table


def format_annotations(recording: RecordingAnnotations, output: Path) -> str:
    """Return a table of segments that has only the columns of ChildProject's schema."""
    codes = {label: _encode_label(label) for label in {s.label for s in recording.segments}}
    rows = [
        (*segment.to_milliseconds(), *codes[segment.label], output.name)
        for segment in recording.segments
    ]
    names = [*_SEGMENT_TIMES, "speaker_type", "vcm_type", "transcription", "raw_filename"]
    table = pl.DataFrame(rows, names, orient="row")
    needs_transcription = any(transcription != "NA" for *_, transcription in codes.values())
    return format_csv(table if needs_transcription else table.drop("transcription"))


def _encode_label(label: str) -> tuple[str, str, str]:
    """Return ``speaker_type``, ``vcm_type`` and ``transcription``."""
    if label in _SPEAKER_TYPES:
        return label, "NA", "NA"
    speaker_type = "CHI" if _INFANT_CLASS.fullmatch(label.lower()) else "NA"
    if not label or label.lower() in _VCM_CODES:
        return speaker_type, _VCM_CODES.get(label.lower(), "NA"), "NA"
    # U is "uncertain". ChildProject's CSV importer turns NA into a blank, which causes a warning.
    vcm_type = "U" if speaker_type == "CHI" else "NA"
    return speaker_type, vcm_type, _CLASS_TRANSCRIPTION.format(sanitise_label(label))
