"""Folds, leak checks, cross-validation, bootstrap confidence intervals and event metrics."""
