"""Corpus statistics: composition, measures by group, and mixed-effects tests."""
