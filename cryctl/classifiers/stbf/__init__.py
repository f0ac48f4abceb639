"""Spectro-temporal box filters chosen by GentleBoost (Ruvolo et al. 2010, section 2)."""

from cryctl.classifiers.stbf.classifier import Stbf

__all__ = ["Stbf"]
