"""Ruvolo's three methods on speech against music and on crying, and his baselines on EmoDB.

SOUNDS holds Debian's asterisk-core-sounds-en-wav and asterisk-moh-opsound-wav: it is
/usr/share/asterisk once they are installed.
"""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import polars as pl
import soxr

from cryctl.audio.samples import get_duration, read_audio, write_wav
from cryctl.plugin.contracts import RATE, Floats

METHODS = ("stbf", "simple-summary", "intermediate")
CLIP_SAMPLES = 15 * RATE
CONTEXTS_S = (0.5, 1, 2, 4, 6)
VARIANTS = {
    "simple-summary": ("combination=multiclass", "combination=logistic"),
    "intermediate": ("kernels=six", "kernels=three", "kernels=two"),
}
NOT_SPEECH = re.compile(r"beep|2tone|tt-monkeys$|confbridge-(join|leave)$")


def list_sources(corpora: Path, sounds: Path) -> Iterator[tuple[str, str, list[Path]]]:
    """Yield the label, name and files of each musician and each speaker."""
    tracks = sorted(sounds.glob("moh/*.wav"))
    for artist in sorted({track.stem.split("-")[0] for track in tracks}):
        yield "music", artist, [track for track in tracks if track.stem.startswith(artist)]
    prompts = sorted(sounds.glob("sounds/en_US_f_Allison/*.wav"))
    yield "speech", "allison", [path for path in prompts if not NOT_SPEECH.search(path.stem)]
    emodb = pl.read_csv(corpora / "emodb/all.csv", infer_schema=False)
    for (speaker,), clips in emodb.group_by("speaker", maintain_order=True):
        yield "speech", speaker, [corpora / "emodb" / path for path in clips["path"]]


def normalise_clip(clip: Floats) -> Floats:
    """Give every clip one bandwidth and one loudness, so that neither predicts its class."""
    narrow = soxr.resample(soxr.resample(clip, RATE, 8000), 8000, RATE)
    return np.asarray(0.03 * narrow / narrow.std())


def write_speech_music_corpus(corpora: Path, sounds: Path, directory: Path) -> Path:
    """Write the clips; each of the three folds holds one musician and a third of the speakers."""
    rows = []
    for index, (label, name, paths) in enumerate(list_sources(corpora, sounds)):
        samples = np.concatenate([read_audio(path) for path in paths])
        for start in range(0, len(samples) - CLIP_SAMPLES + 1, CLIP_SAMPLES):
            path = f"{name}-{start // CLIP_SAMPLES}.wav"
            write_wav(directory / path, normalise_clip(samples[start : start + CLIP_SAMPLES]))
            rows.append({"path": path, "label": label, "speaker": name, "fold": index % 3})
    pl.DataFrame(rows).write_csv(directory / "manifest.csv")
    return directory / "manifest.csv"


def write_cry_manifests(corpora: Path, directory: Path) -> Iterator[tuple[float, Path]]:
    """Yield a manifest for each context: the middle of every upload that is long enough for all."""
    uploads = pl.read_csv(corpora / "donateacry/cry.csv", infer_schema=False)
    uploads = uploads.with_columns(path=f"{corpora / 'donateacry'}/" + pl.col("path"))
    midpoints = pl.Series([get_duration(Path(path)) / 2 for path in uploads["path"]])
    for seconds in CONTEXTS_S:
        manifest = directory / f"cry-{seconds}.csv"
        segments = uploads.with_columns(start=midpoints - seconds / 2, end=midpoints + seconds / 2)
        segments.filter(midpoints > max(CONTEXTS_S) / 2).write_csv(manifest)
        yield seconds, manifest


def evaluate_method(manifest: Path, method: str) -> str:
    metrics = ("--metric", "accuracy", "--metric", "uar", "--metric", "auc")
    run = harness.run_cryctl("eval", manifest, "--plugin", method, *metrics, "--jobs", 1, "--json")
    percentages = f"{100 * run.score('accuracy'):.1f}, {100 * run.score('uar'):.1f}"
    return f"{percentages}, {run.score('auc'):.3f} ({run.cpu_s:.0f} s)"


def evaluate_baselines(manifest: Path) -> Iterator[list[str]]:
    """Yield a row for each variant that the paper reports, by default and as published."""
    for method, settings in VARIANTS.items():
        for setting in settings:
            arguments = ("--plugin", method, "--set", f"{method}.{setting}", "--jobs", 1, "--json")
            default = harness.run_cryctl("eval", manifest, *arguments)
            paper = harness.run_cryctl("eval", manifest, *arguments, "--preset", "paper")
            accuracies = (f"{100 * run.score('accuracy'):.1f}" for run in (default, paper))
            yield [method, setting, *accuracies, f"{default.cpu_s:.1f}"]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("sounds", type=Path)
    options = parser.parse_args()
    if not any(options.sounds.glob("moh/*.wav")) or not any(options.sounds.glob("sounds/*/*.wav")):
        parser.error(f"{options.sounds} needs both moh/ and sounds/")
    emodb = options.corpora / "emodb/paper.csv"
    harness.print_table(
        ["Method", "Variant", "Default %", "Paper %", "CPU s"], evaluate_baselines(emodb)
    )
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        tasks = {
            "speech or music": write_speech_music_corpus(options.corpora, options.sounds, directory)
        }
        tasks |= {
            f"cry, {s} s": path for s, path in write_cry_manifests(options.corpora, directory)
        }
        print("\nAccuracy %, UAR %, AUC (CPU time)")
        harness.print_table(
            ["Task", "Clips", *METHODS],
            (
                [task, pl.read_csv(path).height, *(evaluate_method(path, m) for m in METHODS)]
                for task, path in tasks.items()
            ),
        )


if __name__ == "__main__":
    main()
