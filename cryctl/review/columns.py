"""The columns that a review has beside ``path``, ``start``, ``end``, ``label`` and ``score``."""

ORDER = "sample_order"
"""The window's position in the random order, from 1. It survives sorting in a spreadsheet."""
STRATUM = "sample_stratum"
STRATUM_WINDOWS = "stratum_windows"
TOTAL_WINDOWS = "total_windows"
MAX_THRESHOLD = "max_threshold"
DETECTOR = "detector"
DETECTOR_CLASS = "detector_class"
DETECTOR_THRESHOLD = "detector_threshold"
SAMPLE_FRAME = "sample_frame"
"""The file name of the sampling frame, relative to the review."""
SAMPLE_BY = "sample_by"
"""Only with ``--by``: the column whose groups are stratified separately."""
CHANNEL = "audio_channel"
"""Only with ``--channel``."""

INTEGER_COLUMNS = (ORDER, STRATUM_WINDOWS, TOTAL_WINDOWS)
REQUIRED_DESIGN_COLUMNS = (
    *INTEGER_COLUMNS, STRATUM, MAX_THRESHOLD, DETECTOR, DETECTOR_CLASS, DETECTOR_THRESHOLD,
)  # fmt: skip
DESIGN_COLUMNS = (*REQUIRED_DESIGN_COLUMNS, SAMPLE_FRAME, SAMPLE_BY, CHANNEL)
