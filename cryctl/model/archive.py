"""The model container: a zip of JSON, ``.npy`` and ONNX members, read as untrusted input."""

import hashlib
import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from cryctl.errors import DataError
from cryctl.outputs import write_atomically

MAX_MODEL_FORMAT = 2
MAX_BYTES = 2**30
MAX_JSON_BYTES = 2**26
# A parsed JSON list or object takes up to 60 times its text, and a scalar up to 12 times.
MAX_JSON_CONTAINERS = 250_000
MAX_JSON_VALUES = 4_000_000
# The members may total this many bytes, plus this multiple of the file's size.
_INFLATION_ALLOWANCE_BYTES = 2**22
_MAX_INFLATION_RATIO = 16
_HEADER_NAME = "model.json"
_CHECKSUMS_NAME = "checksums.json"


def write_archive(path: Path, header: Mapping[str, Any], members: Mapping[str, Any]) -> None:
    """Write ``header``, which has the ``format``, and each member in the encoding for its type."""
    files = dict(_encode_member(*item) for item in {"model": header, **members}.items())
    files[_CHECKSUMS_NAME] = json.dumps(_compute_checksums(files), indent=1).encode()
    sizes = {name: len(content) for name, content in files.items()}
    _check_sizes(sizes, path)
    _check_json_counts(files, path)
    # Larger JSON stays uncompressed, so that no file that cryctl writes exceeds the ratio limit.
    should_compress = _sum_json_bytes(sizes) <= _INFLATION_ALLOWANCE_BYTES
    json_method = zipfile.ZIP_DEFLATED if should_compress else zipfile.ZIP_STORED
    with write_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in files.items():
            # A bare ZipInfo has a fixed date, so equal models give identical files.
            method = json_method if name.endswith(".json") else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, method)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the header and the decoded members. Corruption raises the parser's own exception."""
    files = _read_files(path)
    _check_json_counts(files, path)
    header = msgspec.json.decode(files[_HEADER_NAME])
    _check_format(header["format"], path)
    if json.loads(files.pop(_CHECKSUMS_NAME)) != _compute_checksums(files):
        raise ValueError("checksum mismatch: it was altered after it was written")
    del files[_HEADER_NAME]
    return header, dict(_decode_member(*item) for item in files.items())


def _read_files(path: Path) -> dict[str, bytes]:
    file_bytes = path.stat().st_size
    _check_sizes({"": file_bytes}, path)
    with zipfile.ZipFile(path) as archive:
        entries = {entry.filename: entry for entry in archive.infolist()}
        sizes = {name: entry.file_size for name, entry in entries.items()}
        _check_sizes(sizes, path)
        max_inflated_bytes = _INFLATION_ALLOWANCE_BYTES + _MAX_INFLATION_RATIO * file_bytes
        _check_limit(path, "bytes after decompression", sum(sizes.values()), max_inflated_bytes)
        # zipfile bounds its output only for these methods, and only when read() has a size.
        for name, entry in entries.items():
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(
                    f"{name} has compression method {entry.compress_type}; expected 0 or 8"
                )
        return {name: archive.open(entry).read(entry.file_size) for name, entry in entries.items()}


def _check_format(version: object, path: Path) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"format is {version!r}; expected a positive integer")
    if version > MAX_MODEL_FORMAT:
        raise DataError(
            f"{path} has format {version}, from a newer cryctl; this version reads formats up to "
            f"{MAX_MODEL_FORMAT}. Upgrade cryctl."
        )


def _sum_json_bytes(sizes: Mapping[str, int]) -> int:
    return sum(size for name, size in sizes.items() if name.endswith(".json"))


def _check_sizes(sizes: Mapping[str, int], path: Path) -> None:
    _check_limit(path, "bytes", sum(sizes.values()), MAX_BYTES)
    _check_limit(path, "bytes of JSON", _sum_json_bytes(sizes), MAX_JSON_BYTES)


def _check_json_counts(files: Mapping[str, bytes], path: Path) -> None:
    """Bound the parser's allocations before parsing. Delimiters inside strings also count."""
    texts = [content for name, content in files.items() if name.endswith(".json")]
    container_count = sum(text.count(b"[") + text.count(b"{") for text in texts)
    _check_limit(path, "JSON lists and objects", container_count, MAX_JSON_CONTAINERS)
    _check_limit(path, "JSON values", sum(text.count(b",") for text in texts), MAX_JSON_VALUES)


def _check_limit(path: Path, unit: str, actual: int, limit: int) -> None:
    if actual > limit:
        raise DataError(
            f"{path} is too large for a model: it has {actual:,} {unit}; the limit is {limit:,}."
        )


def _compute_checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def _encode_member(name: str, value: Any) -> tuple[str, bytes]:
    if isinstance(value, bytes):
        return f"{name}.onnx", value
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, value.copy(order="C"), (1, 0), allow_pickle=False)
        return f"{name}.npy", buffer.getvalue()
    return f"{name}.json", json.dumps(value, indent=1, default=np.generic.item).encode()


def _decode_member(filename: str, content: bytes) -> tuple[str, Any]:
    name, _, suffix = filename.rpartition(".")
    parsers: dict[str, Callable[[bytes], Any]] = {
        "onnx": bytes,
        "npy": _decode_array,
        "json": json.loads,
    }
    return name, parsers[suffix](content)


def _decode_array(content: bytes) -> NDArray[Any]:
    """Return a view of ``content``. ``np.load`` would allocate the size that a header declares."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, is_column_major, dtype = np.lib.format.read_array_header_1_0(buffer)
    if is_column_major or dtype.kind not in "biuf":
        raise ValueError(
            f"an array has dtype {dtype} and fortran_order={is_column_major}; "
            "expected numbers in C order"
        )
    return np.frombuffer(content, dtype, math.prod(shape), buffer.tell()).reshape(shape)
