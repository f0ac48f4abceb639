//! The power spectrum of the 20 ms Hamming-windowed frames.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use crate::RATE;
use crate::compare::framing::SHORT_FRAME_LENGTH;
use crate::simd::{BatchFft, Row};

const FFT_SIZE: usize = 512;
pub const NYQUIST_BIN: usize = FFT_SIZE / 2;
pub const BIN_HZ: f64 = RATE as f64 / FFT_SIZE as f64;

/// One row per bin and one lane per frame.
pub type ShortSpectrum = [Row; NYQUIST_BIN + 1];

pub static FFT: LazyLock<BatchFft> = LazyLock::new(|| {
    let hamming =
        |i| (0.54 - 0.46 * (TAU * i as f64 / (SHORT_FRAME_LENGTH - 1) as f64).cos()) as f32;
    BatchFft::new(
        &(0..SHORT_FRAME_LENGTH).map(hamming).collect::<Vec<_>>(),
        FFT_SIZE,
    )
});
