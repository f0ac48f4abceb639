"""The acoustic measures of Huckvale (2018), section 2, on the single cries in a clip.

Frames are 10 ms apart, and a frame range excludes its end. A clip's measure is the median over its
cries. A missing measure is stored as 0; ``Measure.missing_if_zero`` identifies it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from cryctl import _native
from cryctl.plugin.contracts import (
    RATE,
    Doubles,
    Extractor,
    Floats,
    Measure,
    MeasuredSegment,
    Stream,
    setting,
)

type FrameRange = tuple[int, int]

FRAME_S = _native.PITCH_HOP / RATE

_DURATION, _PITCH = "duration_s", "f0_median_hz"
MEASURES = (
    Measure(_DURATION, "Duration", "s", _DURATION),
    Measure(_PITCH, "Pitch", "Hz", _PITCH),
    Measure("f0_range_hz", "Pitch range", "Hz", _PITCH, help="Median absolute deviation."),
    Measure(
        "f0_perturbation_pct", "Pitch perturbation", "%", _PITCH, help="Mean change per 10 ms."
    ),
    Measure("energy_dbfs", "Energy", "dBFS", _DURATION, help="Depends on the microphone."),
    Measure("voicing_pct", "Voicing", "%", _DURATION, help="Mean periodicity."),
    Measure("hyperphonation_pct", "Hyperphonation", "%", _PITCH, False, "Pitch above 1 kHz."),
    Measure("melody_rise_st", "Melody rise", "semitones", _PITCH, False, "Last third minus first."),
    Measure(
        "melody_arch_st", "Melody arch", "semitones", _PITCH, False, "Middle third minus the rest."
    ),
    Measure("cry_count", "Cries", "per clip", None, False),
    Measure("pause_s", "Pause", "s", "pause_s", False),
)
PAPER_MEASURES = tuple(measure for measure in MEASURES if measure.primary)

_HYPERPHONATION_HZ = 1000
_SILENCE_DBFS = -120.0
_ENVELOPE_WINDOW = np.hamming(5) / np.hamming(5).sum()
# The levels were chosen on folds 1 and 2 of Donate-a-cry's timed cries.
_MAX_BELOW_CLIP_PEAK_DB = 30
_MAX_BELOW_CRY_PEAK_DB = 25
_MIN_ABOVE_BACKGROUND_DB = 8
_MIN_BACKGROUND_FRAMES = 20
_MIN_HUM_BELOW_PEAK_DB = 12
_MAX_HUM_RIPPLE_DB = 0.75
_MIN_HUM_FRACTION = 0.15
_MIN_VOICED_FRAMES = 3  # one for each third of a melody
_NEAR_FLOOR_RATIO = 1.25
_MAX_NEAR_FLOOR_FRACTION = 0.1


@dataclass(frozen=True)
class PitchTrack:
    """Per-frame contours of a clip. Pitch and periodicity are 0 in unvoiced frames."""

    pitch_hz: Floats
    periodicity: Floats
    level_dbfs: Floats
    """The envelope, smoothed with a 50 ms Hamming window."""


@dataclass(frozen=True)
class Cry(Extractor):
    """Duration, pitch, energy, voicing and melody of the single cries in a clip."""

    floor_hz: int = setting(150, "The minimum pitch; 75 suits adults.", low=50, high=400)
    ceiling_hz: int = setting(2000, "The maximum pitch; 600 suits adults.", low=450, high=4000)
    min_pause_s: float = setting(0.08, "A shorter gap does not end a cry.", low=0, high=3600)
    min_voiced_s: float = setting(
        0.1, "A sound with less voicing, such as a breath, is not a cry.", low=0.03, high=10
    )

    def streams(self) -> Sequence[Stream]:
        return [Stream("cry", tuple(measure.column for measure in MEASURES), measures=MEASURES)]

    def extract(self, samples: Floats) -> Mapping[str, Floats]:
        track = self.track_pitch(samples)
        cries = self.find_cries(track)
        # A clip without a cry still has a duration and an energy, from its first sound to its last.
        ranges = cries or _find_sound_extent(track)
        rows = [_measure_range(track, frames) for frames in ranges]
        values = {"energy_dbfs": _SILENCE_DBFS, "cry_count": len(cries)}
        if rows:
            values |= {column: median(row[column] for row in rows) for column in rows[0]}
        if _PITCH in values:
            # Pooled over frames, because the median would hide a single hyperphonated cry.
            pitch = np.concatenate([track.pitch_hz[start:end] for start, end in ranges])
            values["hyperphonation_pct"] = _measure_hyperphonation(pitch)
        if len(cries) > 1:
            values["pause_s"] = FRAME_S * median(_list_pause_frames(cries))
        return {"cry": np.array([values.get(m.column, 0) for m in MEASURES], np.float32)}

    def measure_segments(self, samples: Floats) -> Sequence[MeasuredSegment]:
        """Return each single cry. Its ``pause_s`` is the gap to the clip's next cry."""
        track = self.track_pitch(samples)
        cries = self.find_cries(track)
        pauses, segments = _list_pause_frames(cries), []
        for index, (start, end) in enumerate(cries):
            pitch, values = track.pitch_hz[start:end], _measure_range(track, (start, end))
            values["hyperphonation_pct"] = _measure_hyperphonation(pitch)
            if index < len(pauses):
                values["pause_s"] = FRAME_S * pauses[index]
            end_s = min(end * FRAME_S, len(samples) / RATE)
            segments.append(MeasuredSegment(start * FRAME_S, end_s, values, pitch))
        return segments

    def diagnose_measures(self, measures: Mapping[str, Doubles]) -> Sequence[str]:
        pitch, notes = measures[_PITCH], []
        if unvoiced_count := np.isnan(pitch).sum():
            notes.append(
                f"Clips with no pitch, omitted from its measures: {unvoiced_count} of {len(pitch)}."
            )
        if np.mean(pitch < _NEAR_FLOOR_RATIO * self.floor_hz) > _MAX_NEAR_FLOOR_FRACTION:
            notes.append(
                f"Many clips are near the pitch floor, {self.floor_hz} Hz, and a lower pitch is "
                "measured wrongly. For adults, pass --set cry.floor_hz=75 --set cry.ceiling_hz=600."
            )
        return notes

    def track_pitch(self, samples: Floats) -> PitchTrack:
        """Return a clip's pitch, periodicity and level contours."""
        samples = np.ascontiguousarray(samples, np.float32)
        pitch, periodicity, power = _native.track_pitch(samples, self.floor_hz, self.ceiling_hz)
        margin = len(_ENVELOPE_WINDOW) // 2
        envelope = np.convolve(power, _ENVELOPE_WINDOW)[margin:-margin]
        level = 10 * np.log10(np.maximum(envelope, 10 ** (_SILENCE_DBFS / 10)))
        return PitchTrack(pitch, periodicity, level.astype(np.float32))

    def find_cries(self, track: PitchTrack) -> list[FrameRange]:
        """Return the single cries: sounds between pauses that have ``min_voiced_s`` of voicing."""
        is_voiced = track.pitch_hz > 0
        if not is_voiced.any():
            return []
        sounds: list[FrameRange] = []
        for start, end in _find_runs(_mark_sound(track, float(track.level_dbfs[is_voiced].max()))):
            if sounds and start - sounds[-1][1] < round(self.min_pause_s / FRAME_S):
                start = sounds.pop()[0]
            sounds.append((start, end))
        min_frames = round(self.min_voiced_s / FRAME_S)
        return [(start, end) for start, end in sounds if is_voiced[start:end].sum() >= min_frames]


def _mark_sound(track: PitchTrack, peak_dbfs: float) -> NDArray[np.bool_]:
    """Mark the frames that are near ``peak_dbfs`` and above the background level."""
    level = track.level_dbfs
    threshold = max(peak_dbfs - _MAX_BELOW_CLIP_PEAK_DB, _SILENCE_DBFS)
    # Only noise and hum count as background, or a tightly cropped cry would lose its quieter part.
    background = np.sort(level[(track.pitch_hz == 0) | _mark_hum(level, peak_dbfs)])
    if len(background) >= _MIN_BACKGROUND_FRAMES:
        above_background = float(background[len(background) // 5]) + _MIN_ABOVE_BACKGROUND_DB
        threshold = max(threshold, min(above_background, peak_dbfs - _MIN_ABOVE_BACKGROUND_DB))
    is_sound = level > threshold
    for start, end in _find_runs(is_sound):
        is_sound[start:end] = level[start:end] > level[start:end].max() - _MAX_BELOW_CRY_PEAK_DB
    return is_sound


def _mark_hum(level: Floats, peak_dbfs: float) -> NDArray[np.bool_]:
    """Mark a noise floor that is too steady for a voice, such as a fan's."""
    floor = float(np.sort(level)[len(level) // 10])
    is_steady: NDArray[np.bool_] = np.abs(level - floor) < _MAX_HUM_RIPPLE_DB
    has_hum = is_steady.mean() >= _MIN_HUM_FRACTION and peak_dbfs - floor >= _MIN_HUM_BELOW_PEAK_DB
    return is_steady & has_hum


def _find_sound_extent(track: PitchTrack) -> list[FrameRange]:
    runs = _find_runs(_mark_sound(track, float(track.level_dbfs.max())))
    return [(runs[0][0], runs[-1][1])] if runs else []


def _find_runs(mask: NDArray[np.bool_]) -> list[FrameRange]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _list_pause_frames(cries: Sequence[FrameRange]) -> list[int]:
    return [start - previous_end for (_, previous_end), (start, _) in pairwise(cries)]


def _measure_hyperphonation(pitch_hz: Floats) -> float:
    return float(100 * np.mean(pitch_hz[pitch_hz > 0] > _HYPERPHONATION_HZ))


def _measure_range(track: PitchTrack, frame_range: FrameRange) -> dict[str, float]:
    frames = slice(*frame_range)
    pitch = track.pitch_hz[frames]
    values = {
        _DURATION: len(pitch) * FRAME_S,
        "energy_dbfs": float(10 * np.log10(np.mean(10 ** (track.level_dbfs[frames] / 10)))),
        "voicing_pct": float(100 * track.periodicity[frames].mean()),
    }
    # On a hundred frames, the standard library's median is several times faster than numpy's.
    contour = pitch[pitch > 0].tolist()
    if len(contour) < _MIN_VOICED_FRAMES:
        return values
    median_hz, third = median(contour), len(contour) // 3
    thirds = (contour[:third], contour[third:-third], contour[-third:])
    first, middle, last = 12 * np.log2([median(part) for part in thirds])
    is_voiced_pair = (pitch[:-1] > 0) & (pitch[1:] > 0)
    changes = np.abs(np.diff(pitch)[is_voiced_pair]) / pitch[:-1][is_voiced_pair]
    return values | {
        _PITCH: median_hz,
        "f0_range_hz": median(abs(hz - median_hz) for hz in contour),
        "f0_perturbation_pct": 100 * changes.sum() / max(len(changes), 1),
        "melody_rise_st": last - first,
        "melody_arch_st": middle - (first + last) / 2,
    }
