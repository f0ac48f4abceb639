"""Registers the ``whisper`` extractor with cryctl."""

from cryctl import Component, hookimpl


@hookimpl
def cryctl_extractors() -> list[Component]:
    return [
        Component(
            "whisper",
            "cryctl_whisper.extractor:Whisper",
            "The mean and standard deviation of every layer of Whisper's pretrained encoder.",
        )
    ]
