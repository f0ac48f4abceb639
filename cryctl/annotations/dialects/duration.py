"""Tables with a start and a duration, such as BIDS events and the manifests of NeMo and lhotse."""

import polars as pl

from cryctl.annotations.dialects.mapping import ColumnMapping, Header, find_key
from cryctl.annotations.dialects.standard import map_standard_columns


def map_columns(header: Header, table: pl.DataFrame) -> ColumnMapping | None:
    # Not "start_time", which beside a duration often describes a whole recording.
    start = find_key(header, "start", "onset", "begin", "offset")
    if not start or "duration" not in header or map_standard_columns(header)["end"]:
        return None
    return ColumnMapping("duration", {"start": start, "duration": "duration"})
