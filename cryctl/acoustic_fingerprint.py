"""Acoustic fingerprints, which identify a clip after a gain change, trimming or lossy coding.

A fingerprint holds ``DESCRIPTOR_COUNT`` descriptors, one for each of the clip's strongest onsets;
unused ones are all zero. A descriptor is a perceptual hash: the signs of 512 two-dimensional DCT
coefficients of a patch of the log-mel spectrogram. Onsets move with the audio, so trimming leaves
the patches aligned. The first DCT row and column, which hold the gain, the frequency response and
the envelope, are omitted.

The algorithm is in ``rust/core/src/fingerprint.rs``. Tables and models store its output.
"""

import numpy as np

from cryctl import _native
from cryctl.plugin.contracts import Floats

DESCRIPTOR_COUNT = _native.FINGERPRINT_DESCRIPTOR_COUNT
DESCRIPTOR_BYTES = _native.FINGERPRINT_DESCRIPTOR_BYTES
FINGERPRINT_BYTES = DESCRIPTOR_COUNT * DESCRIPTOR_BYTES


def compute_acoustic_fingerprint(samples: Floats) -> bytes:
    """Return the fingerprint of mono 16 kHz ``samples``, or no bytes if nothing is distinctive."""
    return _native.compute_acoustic_fingerprint(np.require(samples, np.float32, ["C", "A"]))
