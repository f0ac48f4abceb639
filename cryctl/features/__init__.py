"""Feature extraction, feature tables, checkpoints and staleness checks."""
