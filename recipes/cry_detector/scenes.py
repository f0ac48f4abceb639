"""Mixes the clips of a bank into training sequences, in JAX.

A sequence is a run of scenes. A scene is a pause and then an excerpt of one clip, over a background
and through a random microphone. Mixing adds band powers, which approximates adding waveforms at a
small fraction of the cost.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cryctl.classifiers.cnn.architecture import STRIDE
from cryctl.extractors.spectrogram import BANDS, SILENCE_DB
from recipes.cry_detector.bank import Bank, FrameLabel
from recipes.cry_detector.signals import interpolate_points

NO_CATEGORY = -1
MIN_MEAN_SCENE_FRAMES = 96
"""Sizes the arrays of scene parameters. The actual mean is over twice this."""

_MIN_EXCERPT_FRAMES = 60
_MAX_PAUSE_FRAMES = 120
_EQUALISATION_DB = 3.5
_BAND_INDICES = np.arange(BANDS, dtype=np.float32)
_RESPONSE_BASIS = np.array(
    [
        scale * interpolate_points(knots, BANDS)
        for knot_count, scale in ((2, 1), (7, 0.8), (24, 0.4))
        for knots in np.eye(knot_count)
    ]
)
"""A frequency response is a slope, broad resonances and a fine ripple."""
_ENVELOPE_MATRIX = np.exp(
    -0.5 * np.minimum(((_BAND_INDICES[:, None] - _BAND_INDICES) / 5) ** 2, 40)
)
_ENVELOPE_MATRIX /= _ENVELOPE_MATRIX.sum(axis=0)


class SceneSequence(NamedTuple):
    """The frames of a sequence, and a value for each of its steps."""

    frames: jax.Array
    labels: jax.Array
    categories: jax.Array
    """The category of the clip where it is audible, or else ``NO_CATEGORY``."""
    scenes: jax.Array


class _SceneSampler:
    """Lays out the scenes of a sequence. Each draw is per scene, and is repeated for its frames."""

    def __init__(self, bank: Bank, cdf: jax.Array, key: jax.Array, frame_count: int) -> None:
        self._count = frame_count // MIN_MEAN_SCENE_FRAMES
        uniform_key, normal_key = jax.random.split(key)
        self._uniforms = iter(jax.random.uniform(uniform_key, (32, self._count)))
        self._normals = iter(jax.random.normal(normal_key, (4, self._count, len(_RESPONSE_BASIS))))

        clips = jnp.searchsorted(cdf, next(self._uniforms) * cdf[-1])
        clip_lengths = jnp.asarray(bank.lengths)[clips]
        lengths = (clip_lengths * (0.4 + 0.9 * next(self._uniforms))).astype(int)
        lengths = jnp.minimum(jnp.maximum(lengths, _MIN_EXCERPT_FRAMES), clip_lengths)
        starts = ((clip_lengths - lengths) * next(self._uniforms)).astype(int)
        ends = jnp.cumsum(
            (_MAX_PAUSE_FRAMES ** next(self._uniforms)).astype(int) + STRIDE + lengths
        )

        self.times = jnp.arange(frame_count)
        boundaries = jnp.zeros(frame_count, int).at[ends].add(1, mode="drop")
        self.scenes = jnp.minimum(jnp.cumsum(boundaries), self._count - 1)
        self.clips, lengths = clips[self.scenes], lengths[self.scenes]
        positions = self.times - ends[self.scenes] + lengths
        self.progress = positions / lengths
        self.is_in_excerpt = (positions >= 0) & (positions < lengths)
        first_rows = jnp.asarray(bank.offsets)[self.clips] + starts[self.scenes]
        self.rows = first_rows + jnp.clip(positions, 0, lengths - 1)

    def draw_uniform(self, low: float = 0, high: float = 1) -> jax.Array:
        return (low + (high - low) * next(self._uniforms))[self.scenes]

    def draw_optional(
        self, probability: float, low: float, high: float, default: float
    ) -> jax.Array:
        """Return a column that is uniform with ``probability``, and otherwise ``default``."""
        is_drawn = self.draw_uniform() < probability
        return jnp.where(is_drawn, self.draw_uniform(low, high), default)[:, None]

    def draw_response(self, deviation_db: float) -> jax.Array:
        return (next(self._normals) @ _RESPONSE_BASIS * deviation_db)[self.scenes]

    def draw_clips(self, cdf: jax.Array) -> jax.Array:
        return jnp.searchsorted(cdf, next(self._uniforms) * cdf[-1])[self.scenes]

    def draw_loop_positions(self, length: jax.Array | int) -> jax.Array:
        return (self.times + self.draw_uniform(0, 10_000).astype(int)) % length

    def sum_scenes(self, values: jax.Array) -> jax.Array:
        return jax.ops.segment_sum(values, self.scenes, self._count)[self.scenes]


@partial(jax.jit, static_argnames="frame_count")
def mix_sequence(
    bank: Bank, cdf: jax.Array, background_cdf: jax.Array, seed: int, frame_count: int
) -> SceneSequence:
    """Return a random sequence. The two CDFs accumulate each clip's sampling weight."""
    sampler = _SceneSampler(bank, cdf, jax.random.key(seed), frame_count)
    levels = jnp.asarray(bank.levels)[sampler.rows].astype(jnp.float32)
    clip_power = _to_power(levels).sum(axis=1) * sampler.is_in_excerpt
    foreground = _to_power(_equalise_clip(sampler, levels)) * sampler.is_in_excerpt[:, None]
    gain = sampler.sum_scenes(clip_power) / (sampler.sum_scenes(foreground.sum(axis=1)) + 1e-12)
    foreground *= gain[:, None]
    background = _mix_background(sampler, bank, background_cdf)

    # Files start from digital silence, and some recorders have a noise gate.
    envelope = jax.lax.reduce_window(clip_power, 0.0, jax.lax.max, (13,), (1,), "SAME")
    is_open = (envelope > _to_power(sampler.draw_uniform(-35, -15))) | (
        sampler.draw_uniform() > 0.15
    )
    is_open &= sampler.is_in_excerpt | (sampler.draw_uniform() > 0.3)
    power = (foreground + background) * is_open[:, None] * _to_power(_draw_microphone(sampler))

    labels = jnp.where(
        sampler.is_in_excerpt, jnp.asarray(bank.labels)[sampler.rows], FrameLabel.OTHER
    )
    is_infant = labels < FrameLabel.OTHER
    # A positive label on a masked cry would teach the network to guess.
    is_masked = ((foreground > 2 * background).sum(axis=1) <= 3) | ~is_open
    labels = jnp.where(is_infant & is_masked, FrameLabel.UNCERTAIN, labels)
    is_audible = (labels < FrameLabel.OTHER) | ((labels == FrameLabel.OTHER) & (clip_power > 0.03))
    categories = jnp.where(
        is_audible & is_open, jnp.asarray(bank.categories)[sampler.clips], NO_CATEGORY
    )
    centres = slice(STRIDE // 2, None, STRIDE)
    frames = 10 * jnp.log10(power + 10 ** (SILENCE_DB / 10))
    return SceneSequence(frames, labels[centres], categories[centres], sampler.scenes[centres])


def _equalise_clip(sampler: _SceneSampler, levels: jax.Array) -> jax.Array:
    """Vary the contrast of the harmonics, and apply a frequency response that drifts in time."""
    envelope = levels @ _ENVELOPE_MATRIX
    harmonics = (levels - envelope) * sampler.draw_uniform(0.75, 1.15)[:, None]
    drift = sampler.draw_response(_EQUALISATION_DB / 2) * (sampler.progress - 0.5)[:, None]
    muffling = sampler.draw_optional(0.2, 0, 20, 0) * interpolate_points([0, 0, -1, -1.5], BANDS)
    return envelope + harmonics + sampler.draw_response(_EQUALISATION_DB) + drift + muffling


def _mix_background(sampler: _SceneSampler, bank: Bank, cdf: jax.Array) -> jax.Array:
    clips = sampler.draw_clips(cdf)
    positions = sampler.draw_loop_positions(jnp.asarray(bank.lengths)[clips])
    levels = jnp.asarray(bank.levels)[jnp.asarray(bank.offsets)[clips] + positions]
    levels += sampler.draw_response(4) + sampler.draw_optional(0.4, -30, -5, -200)
    noise = jnp.asarray(bank.noise_levels)[sampler.draw_loop_positions(len(bank.noise_levels))]
    noise += sampler.draw_response(7) + sampler.draw_optional(0.8, -55, -15, -200)
    return _to_power(levels) + _to_power(noise)


def _draw_microphone(sampler: _SceneSampler) -> jax.Array:
    """Return a gain in decibels, with the roll-off of a small microphone or a telephone."""
    below = jnp.maximum(sampler.draw_uniform(0, 14)[:, None] - _BAND_INDICES, 0)
    above = jnp.maximum(_BAND_INDICES - sampler.draw_uniform(54, 66)[:, None], 0)
    roll_off = (below + above) * sampler.draw_optional(0.3, 1, 4, 0)
    return sampler.draw_uniform(-55, -5)[:, None] - roll_off


def _to_power(decibels: jax.Array) -> jax.Array:
    return jnp.exp(decibels * np.float32(np.log(10) / 10))
