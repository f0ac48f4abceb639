//! The power spectrum of the 60 ms Gaussian-windowed frames.

use std::sync::LazyLock;

use crate::compare::framing::LONG_FRAME_LENGTH;
use crate::simd::{BatchFft, Row, Vector};

pub const FFT_SIZE: usize = 1024;
/// The number of bins in the spectrum, and of points on the octave scale.
pub const POINT_COUNT: usize = FFT_SIZE / 2 + 1;

/// One row per bin or point and one lane per frame.
pub type LongSpectrum = [Row; POINT_COUNT];

pub static FFT: LazyLock<BatchFft> = LazyLock::new(|| {
    let centre = (LONG_FRAME_LENGTH - 1) as f64 / 2.0;
    let gaussian = |i| (-0.5 * ((i as f64 - centre) / (0.4 * centre)).powi(2)).exp() as f32;
    BatchFft::new(
        &(0..LONG_FRAME_LENGTH).map(gaussian).collect::<Vec<_>>(),
        FFT_SIZE,
    )
});

/// Returns the RMS of the windowed frame, by Parseval's theorem.
#[inline(always)]
pub fn compute_windowed_rms<V: Vector>(power: &LongSpectrum) -> V {
    let mut sum = (V::load(&power[POINT_COUNT - 1]) - V::load(&power[0])) * 0.5;
    for [even, odd] in power.as_chunks().0.iter().rev() {
        sum = sum + (V::load(even) + V::load(odd));
    }
    (sum * (2.0 / (FFT_SIZE * LONG_FRAME_LENGTH) as f32)).sqrt()
}
