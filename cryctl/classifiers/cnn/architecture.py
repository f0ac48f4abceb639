"""The dimensions of the network, shared by its JAX form, which trains, and its ONNX form.

A step is ``STRIDE`` frames. Each step is normalised by the peak level around it, so the scores do
not depend on the gain. Convolutions over time and frequency then detect harmonics and their
movement, dilated convolutions detect rhythm, and mean and max pooling add several seconds of
temporal context. No layer pads its input.
"""

from typing import NamedTuple

from cryctl.extractors.spectrogram import BANDS

STRIDE = 4
"""The frames that one score describes."""


class ReceptiveField(NamedTuple):
    """The number of steps that a layer reads before and after its output step."""

    past: int
    future: int

    @property
    def size(self) -> int:
        return self.past + 1 + self.future


class SpectralLayer(NamedTuple):
    """A convolution over bands and steps."""

    band_count: int
    band_stride: int
    field: ReceptiveField
    channel_count: int


class Architecture(NamedTuple):
    """The layer sizes. The defaults are those of the built-in detector."""

    range_db: float = 55.0
    """Levels further than this below the peak are clipped."""
    peak_field: ReceptiveField = ReceptiveField(12, 1)
    texture_layers: tuple[SpectralLayer, ...] = (
        SpectralLayer(6, 3, ReceptiveField(0, 1), 32),
        SpectralLayer(4, 2, ReceptiveField(1, 0), 24),
        SpectralLayer(3, 2, ReceptiveField(1, 1), 32),
    )
    """Small kernels, which detect harmonics and their movement at any frequency."""
    shape_layers: tuple[SpectralLayer, ...] = (
        SpectralLayer(BANDS, 1, ReceptiveField(0, 0), 96),
        SpectralLayer(1, 1, ReceptiveField(1, 1), 96),
        SpectralLayer(1, 1, ReceptiveField(1, 1), 96),
    )
    """Kernels over the whole spectrum, for pitch and formants, with the same receptive field."""
    channel_count: int = 96
    dilations: tuple[int, ...] = (1, 2, 4)
    context_field: ReceptiveField = ReceptiveField(47, 0)
    """The window of the mean and max pooling."""

    @property
    def branches(self) -> dict[str, tuple[SpectralLayer, ...]]:
        return {"texture": self.texture_layers, "shape": self.shape_layers}

    @property
    def field(self) -> ReceptiveField:
        """The receptive field of the whole network."""
        fields = (
            self.peak_field,
            *(layer.field for layer in self.texture_layers),
            *(ReceptiveField(dilation, dilation) for dilation in self.dilations),
            self.context_field,
        )
        return ReceptiveField(*map(sum, zip(*fields, strict=True)))
