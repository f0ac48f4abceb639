"""A convolutional network that scores every 80 ms of a spectrogram."""

from cryctl.classifiers.cnn.classifier import Cnn

__all__ = ["Cnn"]
