"""Event detection: samples to scores, scores to events, and events to summaries."""
