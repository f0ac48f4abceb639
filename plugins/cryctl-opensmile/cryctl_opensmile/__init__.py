"""Registers the ``opensmile`` extractor with cryctl."""

from cryctl import Component, hookimpl


@hookimpl
def cryctl_extractors() -> list[Component]:
    summary = "openSMILE's own feature sets, such as eGeMAPS; for non-commercial use."
    return [Component("opensmile", "cryctl_opensmile.extractor:OpenSmile", summary)]
