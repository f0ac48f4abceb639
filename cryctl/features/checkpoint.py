"""The clips that ``extract`` has completed, stored beside its output until the table is written.

The checkpoint lets an interrupted run resume, and reorders clips without holding them in memory.
It is an SQLite index, which also locks out a second run, and an append-only file of the features.
As blobs in the database, they took twice as long to write and read.
"""

import math
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from cryctl.errors import CryctlError, DataError
from cryctl.features.batch import ClipBatch, MetadataRow, build_metadata
from cryctl.features.hashing import hash_bytes
from cryctl.plugin.contracts import Features, Floats, Stream

_COMMIT_INTERVAL_S = 0.5
_MIN_CLIPS_KEPT_AFTER_ERROR = 100
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS extracted_clips (
    key TEXT PRIMARY KEY, offset INTEGER, size INTEGER, shapes BLOB,
    duration REAL, fingerprint TEXT, acoustic_fingerprint BLOB
);
BEGIN EXCLUSIVE;
"""


class Checkpoint:
    """Extracted clips, by the key that ``compute_clip_key`` gives."""

    def __init__(self, index: sqlite3.Connection, data: BinaryIO):
        self._index, self._data = index, data
        self._commit_time = time.monotonic()
        # After a crash, or if one file was deleted, either may be ahead of the other.
        data_bytes = data.seek(0, os.SEEK_END)
        index.execute("DELETE FROM extracted_clips WHERE offset + size > ?", (data_bytes,))
        [(end,)] = index.execute("SELECT coalesce(max(offset + size), 0) FROM extracted_clips")
        data.truncate(end)
        index.commit()

    def read_sizes(self) -> dict[str, int]:
        """Return the bytes of features of each stored clip, by key."""
        return dict(self._index.execute("SELECT key, size FROM extracted_clips"))

    def write_batch(self, batch: ClipBatch, keys: Sequence[str]) -> None:
        """Store a batch. ``keys`` is indexed by the source's rows."""
        streams: dict[str, Floats | Sequence[Floats]] = {
            **batch.features.vectors,
            **batch.features.frames,
        }
        records, offset = [], self._data.seek(0, os.SEEK_END)
        metadata_rows = zip(batch.rows.tolist(), batch.metadata.iter_rows(), strict=True)
        for index, (row, metadata) in enumerate(metadata_rows):
            arrays = {name: clips[index] for name, clips in streams.items()}
            shapes = msgspec.json.encode({name: array.shape for name, array in arrays.items()})
            size = sum(self._data.write(array.data) for array in arrays.values())
            records.append((keys[row], offset, size, shapes, *metadata))
            offset += size
        self._data.flush()
        self._index.executemany("REPLACE INTO extracted_clips VALUES (?,?,?,?,?,?,?)", records)
        if time.monotonic() - self._commit_time >= _COMMIT_INTERVAL_S:
            self._index.commit()
            self._commit_time = time.monotonic()

    def read_batch(
        self, rows: Sequence[int], keys: Sequence[str], streams: Sequence[Stream]
    ) -> ClipBatch:
        """Return the stored clips at ``rows`` of the source."""
        metadata: list[MetadataRow] = []
        clips = []
        for row in rows:
            [(_, offset, _, shapes, duration, fingerprint, acoustic)] = self._index.execute(
                "SELECT * FROM extracted_clips WHERE key = ?", (keys[row],)
            )
            metadata.append((duration, fingerprint, acoustic))
            self._data.seek(offset)
            clips.append(
                {
                    name: np.ndarray(shape, np.float32, self._data.read(4 * math.prod(shape)))
                    for name, shape in msgspec.json.decode(shapes).items()
                }
            )
        return ClipBatch(np.array(rows), build_metadata(metadata), Features.of(streams, clips))


def compute_clip_key(path: str, start: float | None, end: float | None, recipe: str) -> str:
    """Return a key that changes with any change to a clip's file or to ``recipe``."""
    file_state = None
    with suppress(OSError, ValueError):  # Decoding reports the cause.
        status = os.stat(path)  # noqa: PTH116 (a Path costs 5 µs a clip)
        # Unlike the modification time, the change time cannot be set back.
        file_state = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hash_bytes(repr((path, file_state, start, end, recipe)).encode())


@contextmanager
def open_checkpoint(output: Path) -> Iterator[Checkpoint]:
    """Open the checkpoint of ``output``, and delete it if the block succeeds."""
    index_path = output.with_name(f".{output.name}.resume")
    data_path = output.with_name(f"{index_path.name}-data")
    should_delete = False
    try:
        with closing(sqlite3.connect(index_path, timeout=0, check_same_thread=False)) as index:
            index.executescript(_SCHEMA)
            with data_path.open("a+b") as data:
                checkpoint = Checkpoint(index, data)
                try:
                    yield checkpoint
                except BaseException as error:
                    index.commit()
                    if isinstance(error, CryctlError | OSError):
                        should_delete = len(checkpoint.read_sizes()) < _MIN_CLIPS_KEPT_AFTER_ERROR
                    raise
                should_delete = True
    except (sqlite3.OperationalError, OSError) as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            raise CryctlError(f"Another cryctl is writing {output}. Wait for it.") from error
        raise CryctlError(f"Cannot write {output}: {error}. Check the free space.") from error
    except sqlite3.Error as error:
        raise DataError(f"{index_path} is damaged ({error}). Delete it and run again.") from error
    finally:
        # Only after closing, because Windows cannot delete an open file.
        if should_delete:
            data_path.unlink(missing_ok=True)
            index_path.unlink(missing_ok=True)
