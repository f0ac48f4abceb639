"""Trains the detectors ``cry`` and ``homebank``. Run ``python -m recipes.cry_detector --help``."""
