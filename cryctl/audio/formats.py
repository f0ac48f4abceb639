"""Identifies audio and video files by suffix and by content."""

import re
from pathlib import Path

from cryctl.errors import DataError

_SUFFIXES = """
    3g2 3ga 3gp 3gpp aac ac3 aif aifc aiff amr ape au avi awb bwf caf flac flv m2ts m4a m4b m4v mka
    mkv mov mp2 mp3 mp4 mpeg mpg mts nist oga ogg ogv opus rf64 snd sph ts w64 wav wave webm wma wmv
    wv
"""
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())

_SIGNATURE_BYTES = 1024
_AUDIO_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....WAVE|riff\.\x91\xcf\x11|FORM....AIF|fLaC[\0\x80]|OggS\0|ID3[\2-\4]"
    rb"|caff\0|#!AMR|....ftyp(M4[AB] |3gp)|\.snd\0|NIST_1A\n|wvpk.{3}\0|MAC .\x0f",
    re.DOTALL,
)
# Containers that may hold only pictures, and the frame headers of formats with no signature.
_POSSIBLE_SIGNATURE = re.compile(
    rb"....(ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF....AVI |0&\xb2u|FLV\x01|\0\0\x01\xba|\.RMF"
    rb"|\x06\x0e\+4|[\2\3]dss|\xff[\xe2-\xfd]|\x0bw"
    rb"|.{0,191}?G((.{187}G){4}|(.{191}G){4})",
    re.DOTALL,
)


def has_audio_suffix(path: Path) -> bool:
    """Return whether the suffix is that of an audio or video format."""
    return path.suffix.lower() in AUDIO_SUFFIXES


def is_audio(path: Path) -> bool:
    """Return whether a file is audio, by its suffix or else by its content.

    An audio suffix suffices so that a damaged recording is reported, not skipped.
    """
    # TypeScript and Qt's translations share the suffix of MPEG transport streams.
    is_ambiguous = path.suffix.lower() == ".ts"
    if has_audio_suffix(path) and not is_ambiguous:
        return True
    try:
        if not path.is_file():
            return is_ambiguous
        with path.open("rb") as file:
            start = file.read(_SIGNATURE_BYTES)
    except OSError:
        return is_ambiguous
    if _AUDIO_SIGNATURE.match(start) or (is_ambiguous and (b"\0" in start or not start)):
        return True
    return bool(_POSSIBLE_SIGNATURE.match(start)) and _has_audio_track(path)


def _has_audio_track(path: Path) -> bool:
    from cryctl.audio.decoder import open_file

    try:
        open_file(path).close()
    except DataError:
        return False
    return True
