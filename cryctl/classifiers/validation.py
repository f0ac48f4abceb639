"""Validation of the arrays in an untrusted model state."""

import numpy as np
from numpy.typing import NDArray

from cryctl.plugin.contracts import State


def check_array[T: (np.uint32, np.float32, np.float64)](
    state: State, key: str, dtype: type[T], shape: tuple[int | None, ...], *, limit: float = np.inf
) -> NDArray[T]:
    """Return ``state[key]`` in C order, or raise ``ValueError`` if it is not as specified.

    ``None`` in ``shape`` stands for any positive length. Magnitudes must be below ``limit``.
    """
    values = np.asarray(state[key], order="C")
    if values.dtype != dtype:
        raise ValueError(f"{key} has dtype {values.dtype}; expected {np.dtype(dtype)}")
    lengths = zip(values.shape, shape, strict=True)
    if values.ndim != len(shape) or not values.size or any(b not in (a, None) for a, b in lengths):
        expected = ", ".join("at least 1" if length is None else str(length) for length in shape)
        raise ValueError(f"{key} has shape {values.shape}; expected ({expected})")
    if not (largest := float(np.abs(values).max())) < limit:
        raise ValueError(f"{key} has a magnitude of {largest:g}; expected less than {limit:g}")
    return values
