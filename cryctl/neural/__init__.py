"""The training loop and ONNX graph builder that all networks share."""
