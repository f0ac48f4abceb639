"""Converts decoded blocks to mono float32 at ``RATE``. The result is independent of block size."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cryctl.audio.channels import DefaultChannel
from cryctl.audio.scaling import MAX_FLOAT_PEAK
from cryctl.errors import CryctlError, DataError, UsageError
from cryctl.plugin.contracts import RATE, Floats

_MIN_RATE, _MAX_RATE = 1_000, 1_000_000
_PHASE_WINDOWS_PER_SECOND = 5
# The mean is this far below that of uncorrelated channels when two correlate by under -0.8.
_CANCELLATION_POWER_RATIO = 0.2
_EMPTY = np.empty(0, np.float32)


class SampleConverter:
    """Downmixes and resamples a stream of one sample rate.

    ``channel`` is 1-based, and ``None`` averages the channels. ``name`` is for error messages.
    Mono float32 input at ``RATE`` is returned without a copy.
    """

    def __init__(self, rate: float, channel: int | None, name: str):
        check_rate(rate, name)
        if channel is not None and channel < 1:
            raise UsageError(f"channel is {channel}; expected at least 1.")
        self._channel, self._name = channel, name
        self._window_samples = round(rate / _PHASE_WINDOWS_PER_SECOND)
        self._partial_window: Floats | None = None
        self._resampler = None
        if rate != RATE:
            import soxr

            self._resampler = soxr.ResampleStream(rate, RATE, 1)

    def convert_block(self, block: NDArray[Any]) -> Floats:
        """Take ``(samples, channels)``, and return the output that is complete, if any."""
        channels = self._scale_to_float(self._select_channel(block).T)
        buffered = self._partial_window
        if buffered is not None and len(buffered) != len(channels):
            return self._resample(np.concatenate([self._flush_downmix(), self._downmix(channels)]))
        return self._resample(self._downmix(channels))

    def flush(self) -> Floats:
        """Return the remaining output, at the end of the stream."""
        return self._resample(self._flush_downmix(), is_last=True)

    def _select_channel(self, block: NDArray[Any]) -> NDArray[Any]:
        channel, count = self._channel, block.shape[1]
        if channel is None or (count == 1 and isinstance(channel, DefaultChannel)):
            return block
        if channel > count:
            raise DataError(f"{self._name}: has no channel {channel}, only {count}.")
        return block[:, channel - 1 : channel]

    def _scale_to_float(self, channels: NDArray[Any]) -> Floats:
        if channels.dtype.kind == "f":
            # Negated, so that NaN fails.
            if channels.size and not (
                channels.min() >= -MAX_FLOAT_PEAK and channels.max() <= MAX_FLOAT_PEAK
            ):
                raise DataError(
                    f"{self._name}: has a sample that is NaN, infinite or far beyond full scale "
                    f"({np.abs(channels).max():g}); expected floats within ±1."
                )
            is_usable = channels.flags.writeable and channels.flags.aligned
            return np.array(channels, np.float32, order="C", copy=None if is_usable else True)
        scale = np.float32(2.0 ** (1 - 8 * channels.itemsize))
        samples: Floats = np.multiply(channels, scale, dtype=np.float32, order="C")
        if channels.dtype.kind == "u":
            samples -= 1
        return samples

    def _downmix(self, channels: Floats) -> Floats:
        if len(channels) == 1:
            return channels.reshape(-1)
        if self._partial_window is not None:
            channels = np.hstack([self._partial_window, channels])
        size = channels.shape[1] - channels.shape[1] % self._window_samples
        self._partial_window = channels[:, size:].copy() if size < channels.shape[1] else None
        return _average_in_phase(channels[:, :size], self._window_samples) if size else _EMPTY

    def _flush_downmix(self) -> Floats:
        channels, self._partial_window = self._partial_window, None
        return _EMPTY if channels is None else _average_in_phase(channels, channels.shape[1])

    def _resample(self, samples: Floats, *, is_last: bool = False) -> Floats:
        if self._resampler is None:
            return samples
        resampled: Floats = self._resampler.resample_chunk(samples, last=is_last)
        return resampled


def convert_blocks(
    blocks: Iterable[tuple[NDArray[Any], float]], channel: int | None, name: str
) -> Iterator[Floats]:
    """Yield non-empty converted blocks. The sample rate may change, as in a spliced MP3."""
    for rate, run in groupby(blocks, itemgetter(1)):
        converter, has_output = SampleConverter(rate, channel, name), False
        for block, _ in run:
            if len(samples := converter.convert_block(block)):
                has_output = True
                yield samples
        if len(samples := converter.flush()):
            yield samples
        elif not has_output:  # Shorter than one output sample.
            yield from convert_blocks([(block[:1], RATE)] if len(block) else [], channel, name)


def check_rate(rate: float, name: str, error_type: type[CryctlError] = DataError) -> None:
    """Reject an unsupported sample rate."""
    if not _MIN_RATE <= rate <= _MAX_RATE:
        raise error_type(
            f"{name}: the sample rate is {rate:g} Hz; expected {_MIN_RATE:,} to {_MAX_RATE:,} Hz."
        )


def _average_in_phase(channels: Floats, window_samples: int) -> Floats:
    """Average ``(channels, samples)``, first inverting channels in windows where they would cancel.

    FFmpeg's own downmix is 3 dB louder than the mean for identical channels.
    """
    count = len(channels)
    windows = channels.reshape(count, -1, window_samples)
    total = windows.sum(axis=0)
    powers = np.einsum("cwn,cwn->cw", windows, windows)
    total_powers = np.einsum("wn,wn->w", total, total)
    for index in np.flatnonzero(total_powers < _CANCELLATION_POWER_RATIO * powers.sum(axis=0)):
        window, power = windows[:, index], powers[:, index]
        # The first loud channel, not the loudest: a near tie would flip polarity between windows.
        reference = window[np.argmax(power >= power.max() / 10)]
        is_inverted = (window * reference).sum(axis=1, keepdims=True) < 0
        total[index] = np.where(is_inverted, -window, window).sum(axis=0)
    total /= count
    return np.asarray(total.reshape(-1))
