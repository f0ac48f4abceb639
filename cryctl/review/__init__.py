"""Stratified sampling of windows, the labelling server, and design-based estimation."""
