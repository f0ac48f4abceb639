//! Framing and power spectra, [`LANES`] frames at a time, one frame per lane.

use std::f64::consts::TAU;

use crate::RATE;
use crate::simd::{BatchFft, LANES, Row, Vector, gather_frames};

/// 100 dB below full scale: the noise floor of 16-bit audio.
pub(super) const POWER_FLOOR: f32 = 1e-10;
/// Far above any real signal, and low enough that no derived value overflows.
const MAX_POWER: f32 = 1e12;

/// Returns the number of frames centred inside a clip; an empty clip has one.
pub fn count_frames(sample_count: usize, hop: usize) -> usize {
    sample_count.div_ceil(hop).max(1)
}

/// Appends the first `frame_count` lanes of `columns` to a row-major map.
#[inline(always)]
pub fn append_frames(map: &mut Vec<f32>, columns: &[Row], frame_count: usize) {
    for lane in 0..frame_count.min(LANES) {
        map.extend(columns.iter().map(|column| column[lane]));
    }
}

/// A Hann-windowed FFT of one length.
pub struct SpectrumPlan {
    length: usize,
    transform: BatchFft,
}

impl SpectrumPlan {
    /// Plans frames of `length` samples, scaled so that a full-scale sine has a total power of 1.
    pub fn new(length: usize) -> Self {
        let gain = (32.0_f64 / 3.0).sqrt() / length as f64;
        let hann = |index: usize| 0.5 - 0.5 * (TAU * index as f64 / length as f64).cos();
        let window: Vec<f32> = (0..length)
            .map(|index| (gain * hann(index)) as f32)
            .collect();
        Self {
            length,
            transform: BatchFft::new(&window, length),
        }
    }

    /// The number of bins, from 0 Hz to the Nyquist frequency.
    pub fn bin_count(&self) -> usize {
        self.length / 2 + 1
    }

    /// Returns the frequency of `bin`.
    pub fn get_bin_hz(&self, bin: usize) -> f64 {
        (bin * RATE) as f64 / self.length as f64
    }
}

/// [`LANES`] consecutive frames, and the buffers to transform them.
pub struct FrameBlock {
    hop: usize,
    padded_samples: Vec<f32>,
    frames: Vec<Row>,
    scratch: Vec<Row>,
    power: Vec<Row>,
}

impl FrameBlock {
    /// Allocates for frames of up to `length` samples, `hop` apart.
    pub fn new(length: usize, hop: usize) -> Self {
        Self {
            hop,
            padded_samples: vec![0.0; (LANES - 1) * hop + length],
            frames: vec![Row::ZERO; length],
            scratch: vec![Row::ZERO; length],
            power: vec![Row::ZERO; length / 2 + 1],
        }
    }

    /// Loads the frames from `first_frame`, which is centred inside `clip`. Padding is zero.
    #[inline(always)]
    pub fn load_frames<V: Vector>(&mut self, clip: &[f32], first_frame: usize) {
        let (centre, half) = (first_frame * self.hop, self.frames.len() / 2);
        let available = &clip[centre.saturating_sub(half)..];
        let samples = if centre >= half && available.len() >= self.padded_samples.len() {
            available
        } else {
            self.padded_samples.fill(0.0);
            let inside = self.padded_samples[half.saturating_sub(centre)..].iter_mut();
            for (value, sample) in inside.zip(available) {
                *value = *sample;
            }
            &self.padded_samples
        };
        gather_frames::<V>(samples, self.hop, &mut self.frames);
    }

    /// Returns the power spectrum of the central samples of each frame.
    #[inline(always)]
    pub fn compute_power<V: Vector>(&mut self, plan: &SpectrumPlan) -> &[Row] {
        let central = &self.frames[(self.frames.len() - plan.length) / 2..];
        let power = &mut self.power[..plan.bin_count()];
        plan.transform
            .compute_power(central, &mut self.scratch, power);
        for row in power.iter_mut() {
            *row = V::load(row).simd_min(V::splat(MAX_POWER)).to_row();
        }
        power
    }
}
