"""A selection of streams, and the configured extractors that compute them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from cryctl.errors import DataError, PluginError, format_list
from cryctl.plugin.configuration import ConfiguredPlugin, PluginRecord, restore_plugin
from cryctl.plugin.contracts import Extractor, Floats, Stream


class ExtractionRecord(TypedDict):
    """What a model stores about its streams. ``foreign`` has the columns of another tool's."""

    extractors: list[PluginRecord]
    streams: list[str]
    foreign: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Extraction:
    """How to compute ``streams``. Those of no extractor are columns from another tool."""

    extractors: tuple[ConfiguredPlugin[Extractor], ...]
    streams: tuple[Stream, ...]

    @classmethod
    def from_extractors(cls, extractors: Iterable[ConfiguredPlugin[Extractor]]) -> Extraction:
        """Return the extraction of every stream of ``extractors``."""
        extractors = tuple(extractors)
        return cls(extractors, tuple(s for extractor in extractors for s in get_streams(extractor)))

    @cached_property
    def foreign(self) -> tuple[Stream, ...]:
        computed = {name for extractor in self.extractors for name in extractor.entry.streams}
        return tuple(stream for stream in self.streams if stream.name not in computed)

    def select_streams(self, names: Iterable[str]) -> Extraction:
        """Return the extraction of only the named streams."""
        selected = set(names)
        return Extraction(
            tuple(e for e in self.extractors if selected.intersection(e.entry.streams)),
            tuple(stream for stream in self.streams if stream.name in selected),
        )

    def extract(self, samples: Floats) -> dict[str, Floats]:
        """Return every stream of one clip."""
        if self.foreign:
            raise DataError(
                f"The columns {format_list(self.foreign[0].columns)} came from another tool, so "
                "cryctl cannot compute them from audio. Give a table that has them."
            )
        values = {}
        for extractor in self.extractors:
            with extractor.entry.wrap_plugin_errors():
                outputs = dict(extractor.plugin.extract(samples))
                for stream in self.streams:
                    if stream.name in extractor.entry.streams:
                        values[stream.name] = _validate_output(outputs, stream, extractor)
        return values

    def to_record(self) -> ExtractionRecord:
        return {
            "extractors": [extractor.to_record() for extractor in self.extractors],
            "streams": [stream.name for stream in self.streams],
            "foreign": {stream.name: stream.columns for stream in self.foreign},
        }

    @classmethod
    def from_record(cls, record: ExtractionRecord) -> Extraction:
        extractors = tuple(restore_plugin("extractor", stored) for stored in record["extractors"])
        for extractor, stored in zip(extractors, record["extractors"], strict=True):
            if extractor.plugin.version != stored["version"]:
                raise PluginError(
                    f"it needs version {stored['version']} of the extractor '{extractor.name}', "
                    f"but {extractor.entry.package} has version {extractor.plugin.version}. "
                    "Train it again, or install the release that made it."
                )
        streams_by_name = {
            stream.name: stream for stream in cls.from_extractors(extractors).streams
        }
        for name, columns in record["foreign"].items():
            streams_by_name[name] = Stream(name, columns)
        return cls(extractors, tuple(streams_by_name[name] for name in record["streams"]))


def get_streams(extractor: ConfiguredPlugin[Extractor]) -> Sequence[Stream]:
    """Return an extractor's streams, which must be those that it registered."""
    with extractor.entry.wrap_plugin_errors():
        streams = tuple(extractor.plugin.streams())
        names = [stream.name for stream in streams]
    if sorted(names) != sorted(extractor.entry.streams):
        registered = format_list(extractor.entry.streams)
        raise extractor.entry.make_contract_error(
            f"its streams are {format_list(names)}; expected the registered {registered}"
        )
    return streams


def _validate_output(
    outputs: Mapping[str, Floats], stream: Stream, extractor: ConfiguredPlugin[Extractor]
) -> Floats:
    if stream.name not in outputs:
        raise extractor.entry.make_contract_error(f"it returned no stream '{stream.name}'")
    values = np.ascontiguousarray(outputs[stream.name], dtype=np.float32)
    width = len(stream.columns)
    if values.ndim != (2 if stream.hop else 1) or values.shape[-1] != width or not values.size:
        expected = f"(frames, {width})" if stream.hop else f"({width},)"
        raise extractor.entry.make_contract_error(
            f"'{stream.name}' has shape {values.shape}; expected {expected}"
        )
    if not np.isfinite(values).all():
        raise extractor.entry.make_contract_error(
            f"'{stream.name}' holds values that are not finite"
        )
    return values
