"""``demo``: synthetic clips and recordings to try the other commands on."""

import logging
import os
from collections import Counter
from pathlib import Path

from cryctl.audio.samples import encode_wav
from cryctl.corpus.options import PathInput
from cryctl.corpus.synthetic import generate_synthetic_clips
from cryctl.corpus.synthetic_recordings import generate_synthetic_recordings
from cryctl.errors import UsageError, format_list
from cryctl.outputs import check_output, write_atomically

_README = """\
These recordings are synthetic: 'cryctl demo' computed them, and no infant was recorded.
They are for trying the commands. A score on them says nothing about real infants.
"""

_log = logging.getLogger(__name__)


def demo(folder: PathInput = Path("demo"), *, seed: int = 0) -> Path:
    """Write a synthetic corpus of short clips, and four long synthetic recordings.

    The clips are neutral, fussing or crying, and ``manifest.csv`` lists them. The recordings are
    in ``recordings/``, with their own manifest and their true bouts in ``truth.csv``. No file is
    ever replaced, and a rerun restores any that is missing.

    Args:
        folder: The output directory: new, empty, or an earlier demo.
        seed: The random seed.

    Returns:
        The output directory.
    """
    if seed < 0:
        raise UsageError(f"--seed is {seed}; expected 0 or more.")
    directory = Path(folder)
    clip_files = _build_clip_files(seed)
    is_rerun = any(os.path.lexists(directory / name) for name in clip_files)
    if not is_rerun and directory.is_dir() and any(directory.glob("[!.]*")):
        # The demo's manifest would hide the recordings that are already there from every command.
        raise UsageError(f"{directory} already holds other files. Name a new or empty directory.")
    missing = _select_missing_files(directory, clip_files)
    missing |= _select_missing_files(directory, _build_recording_files(seed))
    if missing:
        check_output(next(iter(missing)))
    for path, content in missing.items():
        with write_atomically(path) as temporary:
            temporary.write_bytes(content)
    _log.info(
        "The recordings in %s are synthetic; scores on them say nothing of infants.", directory
    )
    return directory


def _build_clip_files(seed: int) -> dict[str, bytes]:
    """Return each file's content. The manifest is last, so that it lists only files that exist."""
    files = {"README.txt": _README.encode()}
    rows = ["path,label,speaker\n"]
    clip_counts = Counter[tuple[str, str]]()
    for clip in generate_synthetic_clips(seed=seed):
        clip_counts[clip.speaker, clip.label] += 1
        number = clip_counts[clip.speaker, clip.label]
        name = f"{clip.label}/{clip.speaker}_{clip.label}{number}.wav"
        files[name] = encode_wav(clip.samples)
        rows.append(f"{name},{clip.label},{clip.speaker}\n")
    return files | {"manifest.csv": "".join(rows).encode()}


def _build_recording_files(seed: int) -> dict[str, bytes]:
    files = {}
    manifest, truth = ["path,speaker,age_months,recorded_at\n"], ["path,start,end,label\n"]
    for recording in generate_synthetic_recordings(seed=seed):
        name = f"{recording.speaker}_{recording.recorded_at:%Y%m%d_%H%M}.wav"
        files[name] = encode_wav(recording.samples)
        recorded_at = recording.recorded_at.isoformat()
        manifest.append(f"{name},{recording.speaker},{recording.age_months},{recorded_at}\n")
        truth += [f"{name},{start},{end},{label}\n" for start, end, label in recording.bouts]
    files |= {"truth.csv": "".join(truth).encode(), "manifest.csv": "".join(manifest).encode()}
    return {f"recordings/{name}": content for name, content in files.items()}


def _select_missing_files(directory: Path, files: dict[str, bytes]) -> dict[Path, bytes]:
    """Return the files to write, and reject any that exists with other content."""
    contents = {directory / name: content for name, content in files.items()}
    existing = {path for path in contents if os.path.lexists(path)}
    if conflicts := sorted(path for path in existing if not _has_content(path, contents[path])):
        raise UsageError(
            f"The demo would overwrite {format_list(conflicts, 3)}. Name a new directory."
        )
    return {path: content for path, content in contents.items() if path not in existing}


def _has_content(path: Path, content: bytes) -> bool:
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False
