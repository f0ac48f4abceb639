"""Rejects a feature table whose rows have changed in the manifest, directory or audio since.

The comparison is with what each row recorded in ``provenance``, not with its current cells, so
editing or filtering a table is no change. A listing or audio file that is absent is not compared.
"""

import logging
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl

from cryctl.corpus.clips import read_clips
from cryctl.corpus.directory import resolve_manifest
from cryctl.errors import CryctlError, DataError, format_list
from cryctl.features.fingerprint import RECORDING
from cryctl.features.hashing import MIN_SAMPLED_FILE_BYTES, hash_file, hash_file_samples
from cryctl.features.provenance import Listing, ListingOptions, TableProvenance

_FORMAT_1_COLUMNS = ("path", "start", "end", "label", "speaker", "fold")
_ADVICE = "Run cryctl extract again or, to use the table as it is, drop its 'provenance' column."

_log = logging.getLogger(__name__)

type _Row = tuple[str, str, TableProvenance]
"""The audio path, the hash of that file, and the provenance."""


def check_table_is_current(
    clips: pl.DataFrame, file: Path | None, *, is_default: bool = False
) -> None:
    """Raise ``DataError`` if the feature table ``clips``, read from ``file``, is stale.

    ``is_default`` says that the user did not name the table, and may have forgotten that it exists.
    """
    name = str(file or "The table")
    rows = list(_parse_rows(clips, name))
    rows_by_listing = defaultdict(list)
    for row in rows:
        if key := _get_listing_key(row):
            rows_by_listing[key].append(row)
    is_compared = False
    for (from_audio, from_table, other_columns), listing_rows in rows_by_listing.items():
        listings = [from_audio]
        if file and from_table:
            path = os.path.normpath(file.parent.resolve() / from_table)
            listings.insert(0, Listing(path, from_audio.options))
        is_compared |= any(
            _compare_listing(listing, other_columns, listing_rows, name, is_default)
            for listing in listings
        )
    _check_audio(rows, file, name)
    if is_default and file and not is_compared:
        _check_sibling_manifest(clips, file)


def _parse_rows(clips: pl.DataFrame, name: str) -> Iterator[_Row]:
    if not {"path", "fingerprint", "provenance"} <= {*clips.columns}:
        return
    decoder = msgspec.json.Decoder(TableProvenance)
    columns = clips.select(pl.col("path", "fingerprint", "provenance").cast(pl.String))
    for path, recording_hash, text in columns.select("path", RECORDING, "provenance").iter_rows():
        if path and text:
            try:
                yield path, recording_hash, decoder.decode(text)
            except (ValueError, RecursionError) as error:
                raise DataError(
                    f"{name}: its 'provenance' column is damaged ({error}). {_ADVICE}"
                ) from error


def _get_listing_key(row: _Row) -> tuple[Listing, str | None, tuple[str, ...]] | None:
    path, _, provenance = row
    if provenance.listing is None:
        return None
    listing_path = os.path.normpath(os.path.join(path, os.pardir, provenance.listing))  # noqa: PTH118
    listing = Listing(listing_path, provenance.options or ListingOptions())
    return listing, provenance.listing_from_table, provenance.other_columns


def _compare_listing(
    listing: Listing,
    other_columns: Sequence[str],
    rows: Sequence[_Row],
    name: str,
    is_default: bool,
) -> bool:
    """Raise if ``rows`` have changed in ``listing``. Return whether it still lists any of them."""
    if not listing.exists():
        return False
    try:
        current = listing.read_clips()
    except CryctlError as error:
        if not any(os.path.exists(path) for path, _, _ in rows):  # noqa: PTH110
            return False
        raise DataError(
            f"{name} is stale: it was made from {listing.path}, which can no longer be read. "
            f"{_ADVICE}\n  {error}"
        ) from error
    # By file name, because a clip's directory may be its label.
    current_paths = current.get_column("path", default=pl.Series(dtype=pl.String)).drop_nulls()
    file_names = {os.path.split(path)[1] for path in current_paths}
    if not any(os.path.split(path)[1] in file_names for path, _, _ in rows):
        return False
    current_hashes = set(listing.hash_rows(current, other_columns))
    changed = [path for path, _, provenance in rows if provenance.row_hash not in current_hashes]
    if changed:
        raise DataError(
            f"{name} is stale: {len(changed)} of its {len(rows)} clips have been edited, moved or "
            f"removed in {listing.path} since it was made ({_format_names(changed)}). {_ADVICE}"
        )
    if is_default and len(current_hashes) > len(rows):
        _log.warning("Using %s, which lacks some clips of %s.", name, listing.path)
    return True


def _check_audio(rows: Sequence[_Row], file: Path | None, name: str) -> None:
    files = dict.fromkeys((path, hashed, cell.sampled_hash) for path, hashed, cell in rows)
    table_time = file.stat().st_mtime_ns if file else None
    if changed := [key[0] for key in files if _has_audio_changed(*key, table_time)]:
        raise DataError(
            f"{name} is stale: the audio of {_format_names(changed)} has changed since it was "
            f"made. {_ADVICE}"
        )


def _has_audio_changed(
    path: str, recording_hash: str, sampled_hash: str | None, table_time: int | None
) -> bool:
    with suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116 (a Path costs 5 µs a clip)
        if not stat.S_ISREG(status.st_mode):
            return False
        if status.st_size >= MIN_SAMPLED_FILE_BYTES:
            if hash_file_samples(path) != sampled_hash:
                return True
            # Hashing days of audio takes minutes, so that is only for a file that was touched.
            if table_time is None or max(status.st_mtime_ns, status.st_ctime_ns) < table_time:
                return False
        return hash_file(path) != recording_hash
    return False


def _check_sibling_manifest(clips: pl.DataFrame, file: Path) -> None:
    """Compare a table that records no listing, as 0.1.0 wrote them, with a newer manifest."""
    manifest = resolve_manifest(file.parent)
    if not manifest.is_file() or manifest.stat().st_mtime <= file.stat().st_mtime:
        return
    current = read_clips(manifest)
    columns = [name for name in _FORMAT_1_COLUMNS if name in current and name in clips]
    if "path" not in columns or set(current["path"]).isdisjoint(clips["path"]):
        return
    if not clips.join(current, columns, "anti", nulls_equal=True).is_empty():
        raise DataError(
            f"{manifest} has changed since {file} was made. Run cryctl extract again, or name "
            "one of the two as DATA."
        )
    if current.height > clips.height:
        _log.warning("Using %s, which lacks some clips of %s.", file, manifest)


def _format_names(paths: Sequence[str]) -> str:
    return format_list(dict.fromkeys(Path(path).name for path in paths), 3)
