"""OpenAI's published weights, and where to find them.

A recipe holds only a key of ``RELEASES``. So an untrusted model file cannot name a repository or a
path, and a model trained with local weights still works on another machine.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from cryctl import DataError

FILE_NAME = "model.safetensors"
DIRECTORY_VARIABLE = "CRYCTL_WHISPER_FOLDER"


@dataclass(frozen=True)
class Release:
    """A published weights file, and the dimensions of its encoder."""

    repository: str
    commit: str
    sha256: str
    layer_count: int
    width: int

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.commit}/{FILE_NAME}"


RELEASES = {
    "tiny": Release(
        "openai/whisper-tiny",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
        layer_count=4,
        width=384,
    ),
    "base": Release(
        "openai/whisper-base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
        layer_count=6,
        width=512,
    ),
    "small": Release(
        "openai/whisper-small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
        layer_count=12,
        width=768,
    ),
}


def locate_weights(release: Release) -> Path:
    """Return the weights file: from the configured directory, the cache or else the hub."""
    directory = os.environ.get(DIRECTORY_VARIABLE)
    if directory:
        return _find_in_directory(release, Path(directory).expanduser())
    return _find_in_cache_or_download(release)


def _find_in_directory(release: Release, directory: Path) -> Path:
    path = directory / release.repository.removeprefix("openai/") / FILE_NAME
    if not path.is_file():
        path = directory / FILE_NAME
    advice = f"Save {release.url} there, or unset {DIRECTORY_VARIABLE} to download it."
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. {advice}") from error
    if digest != release.sha256:
        raise DataError(f"{path} does not hold the weights of {release.repository}. {advice}")
    return path


def _find_in_cache_or_download(release: Release) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # hf_hub_download may contact the hub even for a cached commit.
    cached_path = try_to_load_from_cache(release.repository, FILE_NAME, revision=release.commit)
    if isinstance(cached_path, str):
        return Path(cached_path)
    try:
        return Path(hf_hub_download(release.repository, FILE_NAME, revision=release.commit))
    except Exception as error:  # The client's HTTP errors have no narrower base in common.
        raise DataError(
            f"Could not download {release.repository} ({error}). Without a network, save "
            f"{release.url} in a directory and set {DIRECTORY_VARIABLE} to it."
        ) from error
