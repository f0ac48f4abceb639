//! Triangular filter banks on HTK's mel scale.

use super::spectra::SpectrumPlan;
use crate::RATE;
use crate::simd::BandedMatrix;

/// Returns the frequency where band `edge` of `band_count` starts and the band below it peaks.
pub fn get_mel_edge_hz(edge: usize, band_count: usize) -> f64 {
    let nyquist_mel = (RATE as f64 / 2.0 / 700.0).ln_1p();
    700.0 * (nyquist_mel * edge as f64 / (band_count + 1) as f64).exp_m1()
}

/// Returns `band_count` bands of height 1 from 0 Hz to the Nyquist frequency.
pub(super) fn create_mel_bank(band_count: usize, spectrum: &SpectrumPlan) -> BandedMatrix {
    let edges: Vec<f64> = (0..band_count + 2)
        .map(|edge| get_mel_edge_hz(edge, band_count))
        .collect();
    BandedMatrix::new(band_count, spectrum.bin_count(), |band, bin| {
        evaluate_triangle(spectrum.get_bin_hz(bin), &edges[band..])
    })
}

/// Returns the height at `hertz` of a band that starts, peaks and ends at the first three `edges`.
pub(crate) fn evaluate_triangle(hertz: f64, edges: &[f64]) -> f64 {
    let (low, centre, high) = (edges[0], edges[1], edges[2]);
    let rising = (hertz - low) / (centre - low);
    rising.min((high - hertz) / (high - centre)).max(0.0)
}
