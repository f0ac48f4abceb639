"""Expressions for the parts of the ``fingerprint`` column.

A fingerprint is ``RECORDING-SOUND``: a hash of the source file's bytes, and one of the clip's
decoded samples. The first links segments to their recording; the second finds the same samples in
another file or format. Digital silence is identical in all recordings, so its SOUND is empty.
"""

import polars as pl

RECORDING = pl.col("fingerprint").str.extract(r"^([^-]+)")
SOUND = pl.col("fingerprint").str.extract(r"-(.+)$")
