"""Neural networks: trained with JAX, stored as ONNX, run by onnxruntime."""

from cryctl.classifiers.networks.classifiers import Bilstm, Combined, Mlp

__all__ = ["Bilstm", "Combined", "Mlp"]
