"""Records what an annotation file cannot: its recording, and the classes that were searched for.

The record of ``DIRECTORY/NAME`` is ``DIRECTORY/.cryctl/NAME.source.json``. It is a separate file,
so that it survives editing the annotation and copying the directory.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from cryctl.outputs import is_unedited_output

DETECT_COMMAND = "detect"
DEFAULT_CLASSES = ("cry",)
"""What a detector is assumed to have searched for if it found nothing."""


class AnnotationProvenance(msgspec.Struct, frozen=True, omit_defaults=True):
    """Only what differs from the defaults is stored."""

    audio: str | None = None
    """The recording, relative to the annotation, unless it can be found by name."""
    classes: tuple[str, ...] = ()
    """The classes that were searched for, unless the events imply them."""


def read_provenance(annotation: Path) -> AnnotationProvenance:
    """Return the record of ``annotation``, or the defaults if it has no valid one."""
    with suppress(OSError, msgspec.MsgspecError, UnicodeError):
        content = _get_record_path(annotation).read_bytes()
        return msgspec.json.decode(content, type=AnnotationProvenance)
    return AnnotationProvenance()


def write_provenance(annotation: Path, provenance: AnnotationProvenance) -> None:
    """Store the record of ``annotation``, or delete an obsolete one."""
    path = _get_record_path(annotation)
    # Without the record, readers report the missing audio or list the classes that they assumed.
    with suppress(OSError):
        if provenance == AnnotationProvenance():
            path.unlink(missing_ok=True)
        elif annotation.is_file():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(msgspec.json.encode(provenance))


def is_detector_output(annotation: Path) -> bool:
    """Return whether ``detect`` wrote ``annotation`` and it is unedited."""
    return is_unedited_output(annotation, DETECT_COMMAND)


def _get_record_path(annotation: Path) -> Path:
    return annotation.parent / ".cryctl" / f"{annotation.name}.source.json"
