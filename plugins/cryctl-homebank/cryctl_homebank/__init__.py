"""Registers the ``homebank`` model with cryctl."""

from pathlib import Path

from cryctl import Component, hookimpl

MODEL_PATH = Path(__file__).with_name("homebank.cry")


@hookimpl
def cryctl_models() -> list[Component]:
    summary = "Crying and babble at home. Non-commercial: CC BY-NC-SA 3.0."
    return [Component("homebank", "cryctl_homebank:MODEL_PATH", summary)]
