"""What the host learns around a classifier: normalisation, selection, tuning and calibration.

The modules that a stored model needs (``learner``, ``fitted``, ``hashes``, ``normalisation``,
``selection`` and ``dataset``) do not import polars, which would add 35 MB to live monitoring.
"""
