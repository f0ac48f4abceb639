"""The ``recipe`` column: how a table's streams were made."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated

import msgspec
import polars as pl

from cryctl.errors import DataError
from cryctl.plugin.configuration import ConfiguredPlugin, PluginRecord
from cryctl.plugin.contracts import Extractor

FORMAT_VERSION = 1
_METADATA_COLUMNS = ("duration", "fingerprint", "recipe", "acoustic_fingerprint", "provenance")


@dataclass(frozen=True)
class Recipe:
    """Each extractor's record, and the options with which the clips were read."""

    extractors: list[PluginRecord] = field(default_factory=list)
    channel: Annotated[int, msgspec.Meta(ge=1)] | None = None
    window: Annotated[float, msgspec.Meta(gt=0)] | None = None
    background: str | None = None

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION} | asdict(self))

    def is_made_by(self, extractor: ConfiguredPlugin[Extractor]) -> bool:
        """Return whether the table's streams are those that ``extractor`` would compute now.

        A setting that was added after the table was written counts as having its default.
        """
        record = extractor.to_record()
        defaults = replace(extractor, plugin=type(extractor.plugin)()).to_record()["settings"]
        return any(
            {**stored, "settings": {**defaults, **stored["settings"]}} == record
            for stored in self.extractors
        )


def read_recipes(clips: pl.DataFrame, source_name: str) -> list[Recipe]:
    """Return the distinct recipes of a table: several after a concatenation, none in a manifest."""
    if not _is_feature_table(clips):
        return []
    texts = clips["recipe"].cast(pl.String).unique(maintain_order=True)
    return [Recipe() if text is None else _parse_recipe(text, source_name) for text in texts]


def drop_metadata_columns(clips: pl.DataFrame) -> pl.DataFrame:
    """Drop the columns other than streams that ``extract`` adds, if ``clips`` has them."""
    if not _is_feature_table(clips):
        return clips
    return clips.drop(_METADATA_COLUMNS, strict=False)


def _check_format(version: object, source_name: str) -> None:
    """Reject a table that a later release wrote."""
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"the format version is {version!r}; expected a positive integer")
    if version > FORMAT_VERSION:
        raise DataError(
            f"{source_name} has format {version}, from a newer cryctl; "
            f"expected at most {FORMAT_VERSION}. Upgrade cryctl."
        )


def _is_feature_table(clips: pl.DataFrame) -> bool:
    return "recipe" in clips.columns and "fingerprint" in clips.columns


def _parse_recipe(text: str, source_name: str) -> Recipe:
    try:
        stored = msgspec.json.decode(text)
        _check_format(stored["format"], source_name)
        return msgspec.convert(stored, Recipe)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DataError(
            f"{source_name}: its 'recipe' column is damaged ({error}). Run cryctl extract again."
        ) from error
