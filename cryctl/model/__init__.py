"""The trained model and its file format."""
