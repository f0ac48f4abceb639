"""Rejects a table in which a role is unfilled while an unmapped column appears to have it.

The heuristics here only ever cause an error. They never choose a column.
"""

import re
import shlex
from collections.abc import Collection
from pathlib import Path

import polars as pl

from cryctl.audio.formats import has_audio_suffix
from cryctl.errors import DataError
from cryctl.tables.cells import try_parse_times


def _to_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_START_WORDS = _to_set("""
    start starts starttime begin beg begintime onset onsets from tmin xmin tbeg tstart stime
    debut début anfang inicio
""")
_END_WORDS = _to_set("end ends endtime stop stoptime finish to until tmax xmax tend etime fin ende")
_DURATION_WORDS = _to_set("duration dur length len tdur")
_POSITION_WORDS = _to_set("time timestamp t t0 t1 position seconds sec")
MILLISECOND_WORDS = _to_set("ms msec msecs millis milliseconds")
UNSUPPORTED_UNIT_WORDS = _to_set("sample samples frame frames idx min mins minute minutes")
_UNIT_WORDS = (
    MILLISECOND_WORDS
    | UNSUPPORTED_UNIT_WORDS
    | _to_set("time timestamp ts t at in s sec secs second seconds hh mm ss hms")
)
# With one of these prefixes, "start" and "offset" are not positions in the clip's file.
_NON_SEGMENT_PREFIXES = _to_set(
    "f0 pitch dc utc tz timezone source manifest recording session study date wall clock frame"
)
_LABEL_WORDS = _to_set("""
    label labels class classes category categories annotation emotion target species tag tags
    truth groundtruth ytrue gold
""")
_LABEL_NAMES = _to_set("""
    event sound type code event_type event_name call_type sound_type cry_type voc_type vcm vcm_type
    trial_type class_name class_id classname label_name label_id y_true behavior behaviour
    vocalisation vocalization vocalisation_type vocalization_type
""")
_PREDICTION_WORDS = _to_set("pred preds predicted prediction predictions ypred hypothesis")
_RECORDING_WORDS = _to_set("""
    path file files filename filepath fname audiofile audiofilename soundfile recording audio wav
    media uri
""")
_SAMPLE_ROWS = 100


def split_words(name: str) -> list[str]:
    """Split a column name in snake case, camel case or prose into lower-case words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def check_unmapped_columns(
    table: pl.DataFrame,
    names: Collection[str],
    *,
    unfilled_roles: Collection[str],
    has_times: bool,
    label_candidates: Collection[str],
    source: object,
) -> None:
    """Raise ``DataError`` if one of the columns ``names`` appears to have an unfilled role."""
    suspects: dict[str, str] = {}
    for name in names:
        has_start = has_times or "start" in suspects
        role = "label" if name in label_candidates else _suggest_role(table, name, has_start)
        if role and ("end" if role == "duration" else role) in unfilled_roles:
            suspects.setdefault(role, name)
    # A duration alone describes the whole file.
    if "end" in suspects or not (has_times or "start" in suspects):
        suspects.pop("duration", None)
    if suspects:
        columns = ", ".join(f"'{name}' looks like the {role}" for role, name in suspects.items())
        options = " ".join(f"--column {shlex.quote(f'{r}={n}')}" for r, n in suspects.items())
        raise DataError(
            f"{source}: has an unrecognised column that could change the result: {columns}. "
            f"To read it, pass {options}. To ignore it, pass --column {next(iter(suspects))}="
        )


def _suggest_role(table: pl.DataFrame, name: str, has_times: bool) -> str | None:
    if not (words := split_words(name)) or words[0] in ("p", "manifest"):
        return None
    if words[0] in _PREDICTION_WORDS or words[-1] in _PREDICTION_WORDS:
        is_class_name = len(words) == 1 or words[-1] in _LABEL_WORDS | _PREDICTION_WORDS
        return "predicted" if is_class_name else None
    if words[-1] in _LABEL_WORDS or "_".join(words) in _LABEL_NAMES:
        return "label" if table[name].count() else None
    if role := _suggest_time_role(words, has_times):
        # Dates and other text cannot be positions in a file.
        seconds, _ = try_parse_times(table[name].drop_nulls().head(_SAMPLE_ROWS))
        return role if seconds.count() else None
    has_recording_name = words[-1] in _RECORDING_WORDS or (
        words[0] in _RECORDING_WORDS and words[-1] in ("name", "id")
    )
    if has_recording_name and has_times:
        return "path" if table[name].count() else None
    return "path" if (has_recording_name or has_times) and _has_file_names(table[name]) else None


def _suggest_time_role(words: list[str], has_times: bool) -> str | None:
    if words[0] in _POSITION_WORDS and _UNIT_WORDS.issuperset(words[1:]):
        return "end" if has_times else "start"
    while len(words) > 1 and words[-1] in _UNIT_WORDS:
        words = words[:-1]
    if len(words) > 2 or (len(words) == 2 and words[0] in _NON_SEGMENT_PREFIXES):
        return None
    if words[-1] in _START_WORDS:
        return "start"
    if words[-1] == "offset":
        return "end" if has_times else "start"
    if words[-1] in _END_WORDS:
        return "end"
    return "duration" if words[-1] in _DURATION_WORDS else None


def _has_file_names(cells: pl.Series) -> bool:
    first = cells.drop_nulls().first() if cells.dtype == pl.String else None
    return isinstance(first, str) and has_audio_suffix(Path(first))
