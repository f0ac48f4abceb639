//! The mel filter bank, the auditory spectrum and MFCC.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use super::spectrum::{BIN_HZ, NYQUIST_BIN, ShortSpectrum};
use crate::compare::signal::FULL_SCALE;
use crate::simd::{BandedMatrix, Row, Vector, exp, exp_precise, ln};

pub const BAND_COUNT: usize = 26;
const COEFFICIENT_COUNT: usize = 14;
const FIRST_BIN: usize = 2;
const LOUDNESS_EXPONENT: f32 = 0.33;

/// One row per band and one lane per frame.
pub type MelBands = [Row; BAND_COUNT];

struct MelBank {
    triangles: BandedMatrix,
    log_equal_loudness: [f32; BAND_COUNT],
    liftered_dct: BandedMatrix,
}

static BANK: LazyLock<MelBank> = LazyLock::new(|| {
    let to_mel = |hz: f64| 1127.0 * (hz / 700.0).ln_1p();
    let (low, high) = (to_mel(20.0), to_mel(8000.0));
    let spacing = (high - low) / (BAND_COUNT + 1) as f64;
    MelBank {
        triangles: BandedMatrix::new(BAND_COUNT, NYQUIST_BIN, |band, bin| {
            let distance = to_mel(bin as f64 * BIN_HZ) - (low + (band + 1) as f64 * spacing);
            if bin < FIRST_BIN {
                0.0
            } else {
                (1.0 - distance.abs() / spacing).max(0.0)
            }
        }),
        // The centres and gains are rounded to `f32`: functionals of silence depend on the last bit.
        log_equal_loudness: from_fn(|band| {
            let spacing = (high as f32 - low as f32) / (BAND_COUNT + 1) as f32;
            let centre = f64::from(low as f32 + (band + 1) as f32 * spacing);
            let gain = compute_equal_loudness(700.0 * (centre / 1127.0).exp_m1()) as f32;
            f64::from(gain).ln() as f32
        }),
        liftered_dct: BandedMatrix::new(COEFFICIENT_COUNT, BAND_COUNT, |row, band| {
            let order = (row + 1) as f64;
            let gain = (1.0 + 11.0 * (PI * order / 22.0).sin()) * (2.0 / BAND_COUNT as f64).sqrt();
            gain * (PI * order * (band as f64 + 0.5) / BAND_COUNT as f64).cos()
        }),
    }
});

fn compute_equal_loudness(hz: f64) -> f64 {
    let omega = TAU * hz;
    let square = omega * omega;
    1e32 * (square + 56.8e6) * square * square
        / ((square + 6.3e6).powi(2) * (square + 0.38e9) * (omega.powi(7) + 1.7e31))
}

#[inline(always)]
pub fn compute_band_energies<V: Vector>(power: &ShortSpectrum) -> MelBands {
    let mut energies = [Row::ZERO; BAND_COUNT];
    BANK.triangles.apply::<V>(power, &mut energies);
    energies
}

#[inline(always)]
pub fn compute_log_energies<V: Vector>(energies: &MelBands) -> MelBands {
    let mut logarithms = *energies;
    for row in &mut logarithms {
        *row = ln(V::load(row).simd_max(V::splat(9.3e-10))).to_row();
    }
    logarithms
}

/// Returns the mean of the auditory spectrum.
#[inline(always)]
pub fn compute_loudness<V: Vector>(log_energies: &MelBands) -> V {
    let mut sum = V::zero();
    for (row, &weight) in log_energies.iter().zip(&BANK.log_equal_loudness) {
        sum = sum + exp((V::load(row) + weight) * LOUDNESS_EXPONENT);
    }
    sum / BAND_COUNT as f32
}

/// Writes the auditory spectrum to `bands` and returns its mean. The values are correctly rounded,
/// since in silence after sound the functionals of the RASTA bands depend on their last bit.
#[inline(always)]
pub fn compute_band_loudness<V: Vector>(log_energies: &MelBands, bands: &mut [Row]) -> V {
    let mut sum = V::zero();
    for ((band, row), &weight) in bands
        .iter_mut()
        .zip(log_energies)
        .zip(&BANK.log_equal_loudness)
    {
        let loudness = exp_precise((V::load(row) + weight) * LOUDNESS_EXPONENT);
        (*band, sum) = (loudness.to_row(), sum + loudness);
    }
    sum / BAND_COUNT as f32
}

#[inline(always)]
pub fn compute_mfcc<V: Vector>(energies: &MelBands, coefficients: &mut [Row]) {
    let mut logarithms = *energies;
    for row in &mut logarithms {
        *row = ln((V::load(row) * (FULL_SCALE * FULL_SCALE)).simd_max(V::splat(1.0))).to_row();
    }
    BANK.liftered_dct.apply::<V>(&logarithms, coefficients);
}
