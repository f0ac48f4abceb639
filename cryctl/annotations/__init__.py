"""Annotation formats and table dialects, read as tables of segments."""

from cryctl.annotations.reading import read_annotations

__all__ = ["read_annotations"]
