"""The ``provenance`` column: where each row of a feature table came from, and what it said there.

Each cell is self-contained JSON, so it survives filtering, editing and concatenation. It locates
the manifest or directory relative to the row's audio file, so a copy of a whole study refers to its
own manifest.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import polars as pl

from cryctl.corpus.clips import read_manifest
from cryctl.corpus.options import ReadOptions
from cryctl.features.hashing import MIN_SAMPLED_FILE_BYTES, hash_bytes, hash_file_samples
from cryctl.tables.headers import ROW_NUMBER
from cryctl.tables.paths import make_relative_path

# Adding one of these to a manifest changes its rows. Adding any other column does not.
_ROLE_COLUMNS = ("start", "end", "label", "speaker", "fold", "partition")


class ListingOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """The reading options that determine a table's rows."""

    speaker: str | None = None
    label: str | None = None
    columns: tuple[tuple[str, str | None], ...] = ()
    coverage: str | None = None
    """Relative to the directory of the listing."""
    window: float | None = None
    background: str | None = None


@dataclass(frozen=True)
class Listing:
    """A manifest, annotation file or directory that lists clips, and how to read it."""

    path: str
    options: ListingOptions

    @classmethod
    def from_options(cls, path: Path, options: ReadOptions) -> Listing | None:
        """Return the listing, or ``None`` if it could not be read again."""
        coverage = options.get("coverage")
        if not isinstance(coverage, str | os.PathLike | None):
            return None
        if not (path.is_dir() or path.is_file()):
            return None
        resolved = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        if coverage is not None:
            coverage = make_relative_path(os.path.realpath(coverage), str(resolved.parent))
        listing_options = ListingOptions(
            options.get("speaker"),
            options.get("label"),
            tuple(sorted((options.get("columns") or {}).items())),
            coverage,
            options.get("window"),
            options.get("background"),
        )
        return cls(str(resolved), listing_options)

    def exists(self) -> bool:
        coverage = self._get_coverage_path()
        return Path(self.path).exists() and (coverage is None or coverage.exists())

    def read_clips(self) -> pl.DataFrame:
        """Return the clips as ``extract`` would read them now."""
        options = self.options
        manifest = read_manifest(
            Path(self.path),
            speaker=options.speaker,
            label=options.label,
            columns=dict(options.columns),
            coverage=self._get_coverage_path(),
            keep_empty=options.background is not None,
        )
        if options.window is None:
            return manifest.clips
        from cryctl.corpus.windows import cut_windows

        return cut_windows(
            manifest.clips,
            window=options.window,
            background=options.background,
            coverage=manifest.coverage,
        )

    def hash_rows(self, clips: pl.DataFrame, other_columns: Sequence[str]) -> list[str]:
        """Hash the path, role columns and ``other_columns`` of each of this listing's ``clips``."""
        columns = (
            pl.col(name).cast(pl.String) if name in clips else pl.lit(None).alias(name)
            for name in (*_ROLE_COLUMNS, *other_columns)
        )
        make_relative = cache(lambda directory: make_relative_path(directory, self.path))
        hashes = []
        for path, *cells in clips.select("path", *columns).iter_rows():
            directory, name = os.path.split(path or "")
            hashes.append(hash_bytes(msgspec.json.encode((make_relative(directory), name, cells))))
        return hashes

    def _get_coverage_path(self) -> Path | None:
        coverage = self.options.coverage
        return None if coverage is None else Path(self.path).parent / coverage


class TableProvenance(msgspec.Struct, frozen=True, omit_defaults=True):
    """One cell of the ``provenance`` column."""

    listing: str | None = None
    """The path of the listing, relative to the directory of the row's audio file."""
    listing_from_table: str | None = None
    """The same, relative to the table. It is set if the audio is outside the listing's tree."""
    options: ListingOptions | None = None
    other_columns: tuple[str, ...] = ()
    row_hash: str | None = None
    sampled_hash: str | None = None
    """``hash_file_samples`` of an audio file that is too large to hash on every use."""


def build_provenance(
    clips: pl.DataFrame, listing: Listing | None, output: Path | None
) -> pl.Series:
    """Return the ``provenance`` column for ``clips``, which were read from ``listing``."""
    if "path" not in clips or clips["path"].has_nulls():
        return pl.Series("provenance", [None] * clips.height, pl.String)
    paths = clips["path"].to_list()
    sampled_hashes = {path: _hash_if_large(path) for path in dict.fromkeys(paths)}
    if listing is None:
        cells = [TableProvenance(sampled_hash=sampled_hashes[path]) for path in paths]
    else:
        other_columns = tuple(
            name
            for name, dtype in clips.schema.items()
            if name not in ("path", ROW_NUMBER, *_ROLE_COLUMNS) and _is_hashable(dtype)
        )
        locate_listing = cache(lambda directory: _locate_listing(listing, directory, output))
        cells = [
            TableProvenance(
                *locate_listing(os.path.split(path)[0]),
                options=listing.options,
                other_columns=other_columns,
                row_hash=row_hash,
                sampled_hash=sampled_hashes[path],
            )
            for path, row_hash in zip(paths, listing.hash_rows(clips, other_columns), strict=True)
        ]
    return pl.Series("provenance", [msgspec.json.encode(cell).decode() for cell in cells])


def _is_hashable(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Binary, pl.Duration, pl.Object)


def _locate_listing(
    listing: Listing, audio_directory: str, output: Path | None
) -> tuple[str, str | None]:
    from_audio = make_relative_path(listing.path, audio_directory)
    if output is None or Path(audio_directory).is_relative_to(Path(listing.path).parent):
        return from_audio, None
    return from_audio, make_relative_path(listing.path, os.path.realpath(output.parent))


def _hash_if_large(path: str) -> str | None:
    with suppress(OSError, ValueError):  # Decoding reports the cause.
        if os.stat(path).st_size >= MIN_SAMPLED_FILE_BYTES:  # noqa: PTH116
            return hash_file_samples(path)
    return None
