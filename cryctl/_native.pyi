"""The Rust extension. Arrays are C-contiguous, and every computation releases the GIL."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float32]
type _Indices = NDArray[np.intp]
type _FilterCodes = NDArray[np.uint32]
type _Maps = tuple[Sequence[Sequence[_Floats]], Sequence[int]]
"""Arrays indexed by map and clip, and the column count of each map."""
type _ProgressCallback = Callable[[float], None]
"""Receives the completed fraction; an exception from it cancels the computation."""

def decode_flac(data: bytes) -> tuple[_Floats, int]:
    """Return ``(samples, channels)`` and the sample rate; raise ``ValueError`` if irregular."""

COMPARE_HOP: int

def compute_compare_features(samples: _Floats, pitch_ceiling_hz: float) -> tuple[_Floats, _Floats]:
    """Return the 6373 functionals and the ``(frames, 130)`` contours."""

def list_compare_names() -> tuple[list[str], list[str]]:
    """Return the names of the functionals and of the contours."""

AUDITORY_HOP: int
AUDITORY_COLUMN_COUNTS: list[int]
BARK_EDGES_HZ: list[float]
SPECTRUM_HZ: list[float]
PITCH_HZ: list[float]
VOICE_MEASURES: list[str]

def compute_auditory_maps(samples: _Floats) -> list[_Floats]:
    """Return the eight ``(frames, columns)`` maps."""

TIMBRAL_WINDOW: int
TIMBRAL_MFCC_COUNT: int
TIMBRAL_LPCC_COUNT: int

def compute_timbral_frames(samples: _Floats) -> _Floats:
    """Return MFCC, LPCC, zero-crossing rate, centroid and roll-off for each frame."""

SPECTROGRAM_HZ: list[float]
SPECTROGRAM_WINDOW: int

def compute_band_power(samples: _Floats, hop: int) -> _Floats:
    """Return the ``(frames, 64)`` mel spectrogram, in linear power."""

FINGERPRINT_DESCRIPTOR_COUNT: int
FINGERPRINT_DESCRIPTOR_BYTES: int

def compute_acoustic_fingerprint(samples: _Floats) -> bytes:
    """Return the zero-padded descriptors of the strongest onsets, or no bytes if there are none."""

PITCH_HOP: int

def track_pitch(
    samples: _Floats, floor_hz: int, ceiling_hz: int
) -> tuple[_Floats, _Floats, _Floats]:
    """Return each frame's pitch in Hz, periodicity (both 0 where unvoiced) and mean square."""

BOX_BIN_COUNT: int
BOX_KERNELS: list[list[list[int]]]
BOX_MAX_FRAMES: int
BOX_MAX_INTERVAL: int
BOX_MEAN: int

def check_box_filters(filters: _FilterCodes, column_counts: Sequence[int]) -> None:
    """Raise ``ValueError`` unless every filter fits its map."""

def compute_box_responses(
    maps: _Maps, filters: _FilterCodes, thread_count: int, on_progress: _ProgressCallback
) -> _Floats:
    """Return the ``(clips, filters)`` responses."""

def compute_box_bins(
    maps: _Maps,
    filters: _FilterCodes,
    edges: _Floats,
    thread_count: int,
    on_progress: _ProgressCallback,
) -> NDArray[np.uint8]:
    """Return ``(clips, filters)``: how many of its filter's ascending edges a response exceeds."""

def sum_tuning_curves(bins: NDArray[np.uint8], curves: _Floats) -> _Floats:
    """Return ``(clips, detectors)`` for ``(filters, bins, detectors)`` curves read at ``bins``."""

class Booster:
    """Trains binary GentleBoost detectors in parallel."""

    def __init__(
        self,
        maps: _Maps,
        pool: _FilterCodes,
        responses: Sequence[_Floats],
        signed_weights: Sequence[Sequence[float]],
        classifier: object,
        run: object,
        on_progress: _ProgressCallback,
    ) -> None: ...
    def run_rounds(
        self, round_count: int, thread_count: int, on_progress: _ProgressCallback
    ) -> _Floats:
        """Add ``round_count`` filters to each detector; return ``(clips, detectors)`` scores."""

    def build_ensemble(
        self, round_count: int, output_count: int
    ) -> tuple[_FilterCodes, _Indices | None, _Floats, _Floats]:
        """Return filters, pool indices, edges and curves of the first ``round_count`` rounds."""

STUMP_BIN_COUNT: int

def compute_stump_rates(
    clips: Sequence[_Floats],
    column_count: int,
    filters: _FilterCodes,
    thresholds: Sequence[float],
    thread_count: int,
    on_progress: _ProgressCallback,
) -> _Floats:
    """Return ``(clips, filters)``: the fraction of outputs above each filter's threshold."""

def find_best_stumps(
    bins: NDArray[np.uint8],
    signed_weights: _Floats,
    thread_count: int,
    on_progress: _ProgressCallback,
) -> list[tuple[int, int]]:
    """Return each detector's filter index and bin ``b`` with the best stump ``bin > b``."""

def solve_svm_duals(
    gram: _Floats, rows: _Indices, labels: _Indices, upper_bounds: NDArray[np.float64]
) -> tuple[_Floats, NDArray[np.float64]]:
    """Return the ``(pairs, len(gram))`` coefficients and the biases of a one-versus-one C-SVC."""
