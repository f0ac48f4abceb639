"""Options for reading DATA."""

from collections.abc import Mapping
from os import PathLike
from typing import TypedDict

from cryctl.tables.frames import DataFrameInput

type PathInput = str | PathLike[str]


class ReadOptions(TypedDict, total=False):
    """Keyword arguments of every operation that reads DATA."""

    speaker: str | None
    """A regular expression whose first group extracts the speaker from a file name."""
    label: str | None
    """A regular expression whose first group extracts the label from a file name."""
    columns: Mapping[str, str | None] | None
    """Maps a role, such as ``label``, to the column that has it, or to ``""`` if there is none."""
    coverage: PathInput | DataFrameInput | None
    """The annotated time ranges, as a UEM file, an annotation file, a table, or ``"all"``."""
    channel: int | None
    """The 1-based channel index. By default the channels are averaged."""
    rate: int
    """The sample rate of arrays in Hz; 16 000 by default."""
    window: float | None
    """Cut the recordings into windows of this many seconds."""
    background: str | None
    """The label of windows that contain no annotated event."""
    skip_bad: bool
    """Skip unreadable clips instead of raising an error."""
