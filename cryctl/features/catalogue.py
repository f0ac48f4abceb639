"""Resolves a name in ``--features`` to a stream, an extractor, or another tool's columns."""

import logging
import re
from collections.abc import Iterable, Sequence

import polars as pl

from cryctl.errors import PluginError, format_list, make_unknown_name_error
from cryctl.features.extraction import Extraction, get_streams
from cryctl.features.source import Source
from cryctl.plugin.configuration import Configuration, ConfiguredPlugin, PluginRecord
from cryctl.plugin.contracts import Extractor, Stream
from cryctl.plugin.registry import get_registry
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.parquet import translate_parquet_errors

PLAIN_COLUMNS = "columns"
"""The name of the stream that a table's scalar numeric columns form."""

_ROLE_COLUMNS = {"path", "start", "end", "label", "speaker", "fold", "partition", ROW_NUMBER}
# Saved indices reveal the class in a sorted table. `manifest_label` is a label that was displaced.
_BOOKKEEPING_COLUMN = re.compile(
    r"Unnamed: \d+|\.\.\.\d+|__index_level_\d+__|(?i:index|id|row|frameTime|frameIndex)"
    r"|manifest_(label|speaker|fold|partition)"
)
_NUMBER_PATTERN = r"^\s*[-+−]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\s*$"

_log = logging.getLogger(__name__)


class StreamCatalogue:
    """The streams that a source stores or that can be extracted. Stored settings are adopted."""

    def __init__(self, source: Source, configuration: Configuration):
        self._source = source
        self._configuration = configuration
        self._extractors: dict[str, ConfiguredPlugin[Extractor]] = {}
        self._column_streams: dict[tuple[str, ...], Stream] = {}
        for record in self._list_extractor_records():
            configuration.set_stored_settings(record["name"], record["settings"])

    def get_default_stream(self, name: str) -> Stream:
        """Return an extractor's stream that a classifier names."""
        entries = get_registry().get_extractors_by_stream()
        if name not in entries:
            raise make_unknown_name_error("stream", name, entries)
        return next(s for s in self._get_extractor_streams(entries[name].name) if s.name == name)

    def resolve_streams(self, names: Iterable[str]) -> list[Stream]:
        """Return the streams that a user names. All scalar columns are joined into one."""
        entries = get_registry().get_extractors_by_stream()
        extractor_names = {entry.name for entry in entries.values()}
        arrays = self._source.get_array_schema()
        scalars = dict.fromkeys(c for c in self._source.clips.columns if c not in _ROLE_COLUMNS)
        streams: list[Stream] = []
        columns: list[str] = []
        for name in (p for n in names for p in ([n] if n in scalars else re.split("[+,]", n))):
            if name in scalars:
                columns.append(name)
            elif name in entries and (self._source.recipes or name not in arrays):
                streams.append(self.get_default_stream(name))
            elif name in arrays:
                streams.append(self._get_foreign_array_stream(name))
            elif name in extractor_names:
                streams += self._get_extractor_streams(name)
            elif matches := self._match_columns(name, scalars):
                _log.info("'%s' means the columns %s.", name, format_list(matches))
                columns += matches
            else:
                known_names = [*entries, *arrays, *scalars]
                raise make_unknown_name_error("stream or column", name, known_names)
        if selected := tuple(dict.fromkeys(columns)):
            suffix = f" {len(self._column_streams) + 1}" if self._column_streams else ""
            stream = Stream(PLAIN_COLUMNS + suffix, selected)
            streams.append(self._column_streams.setdefault(selected, stream))
        return streams

    def build_extraction(self, streams: Iterable[Stream]) -> Extraction:
        """Return the extraction of streams that this catalogue has returned."""
        distinct = tuple(dict.fromkeys(streams))
        names = {stream.name for stream in distinct}
        return Extraction(tuple(self._extractors.values()), distinct).select_streams(names)

    def _list_extractor_records(self) -> list[PluginRecord]:
        return [record for recipe in self._source.recipes for record in recipe.extractors]

    def _get_extractor_streams(self, name: str) -> Sequence[Stream]:
        self._extractors[name] = self._configuration.build_plugin("extractor", name)
        return get_streams(self._extractors[name])

    def _match_columns(self, wildcard: str, columns: Iterable[str]) -> list[str]:
        """Return the matching columns. ``*`` alone omits indices and columns with no number."""
        pattern = re.compile(".*".join(map(re.escape, wildcard.split("*"))), re.IGNORECASE)
        matches = list(filter(pattern.fullmatch, columns))
        if wildcard.strip("*"):
            return matches
        unnamed_index = "column_1" if "column_2" not in matches else None
        return [
            name
            for name in matches
            if name != unnamed_index
            and not _BOOKKEEPING_COLUMN.fullmatch(name)
            and _has_numbers(self._source.clips[name])
        ]

    def _get_foreign_array_stream(self, name: str) -> Stream:
        installed = {entry.name for entry in get_registry().entries}
        records = self._list_extractor_records()
        if absent := [record["package"] for record in records if record["name"] not in installed]:
            raise PluginError(f"{self._source.name} needs the package {absent[0]}. Install it.")
        assert self._source.table is not None
        with translate_parquet_errors(self._source.name):
            first = self._source.table.select(pl.col(name).first()).collect().item()
        width = 0 if first is None else len(first)
        return Stream(name, tuple(f"{name}[{index}]" for index in range(width)))


def _has_numbers(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype.is_numeric() or column.dtype == pl.Boolean
    # The first cell usually decides, and a table may have thousands of columns.
    return bool(re.match(_NUMBER_PATTERN, column[0] or "")) or bool(
        column.str.contains(_NUMBER_PATTERN).any()
    )
