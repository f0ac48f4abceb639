"""The location of the cry detector that ships with cryctl. See docs/model-card.md."""

from pathlib import Path

MODEL_PATH = Path(__file__).with_name("cry-detector.cry")
