"""Registers the plugins. cryctl imports this on every run, so it imports nothing heavy."""

from cryctl import Component, hookimpl


@hookimpl
def cryctl_extractors() -> list[Component]:
    return [Component("octaves", "cryctl_template.octaves:Octaves", "Levels in octave bands.")]


@hookimpl
def cryctl_classifiers() -> list[Component]:
    target = "cryctl_template.nearest_mean:NearestMean"
    return [Component("nearest-mean", target, "Picks the class whose mean is nearest.")]


@hookimpl
def cryctl_evaluators() -> list[Component]:
    return [Component("kappa", "cryctl_template.kappa:Kappa", "Cohen's kappa.")]
