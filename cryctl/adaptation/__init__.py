"""Trains a second-stage classifier for a detector on reviewed windows."""
