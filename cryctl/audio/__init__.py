"""Audio decoding, seeking, downmixing and resampling."""
