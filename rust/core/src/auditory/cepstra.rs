//! Mel-frequency and linear-predictive cepstral coefficients.

use std::f64::consts::{PI, TAU};

use super::mel::create_mel_bank;
use super::spectra::{POWER_FLOOR, SpectrumPlan};
use crate::RATE;
use crate::simd::{BandedMatrix, Row, Vector, ln};

/// Columns of the MFCC map, from coefficient 0.
pub const MFCC_COUNT: usize = 13;
/// Columns of the LPCC map, from coefficient 1; also the order of the predictor.
pub const LPCC_COUNT: usize = 12;
const MEL_BAND_COUNT: usize = 40;
const PRE_EMPHASIS: f64 = 0.97;
/// White-noise correction at −40 dB keeps the predictor stable on pure tones and narrow-band audio.
const WHITE_NOISE_RATIO: f32 = 1e-4;

/// Converts power spectra to MFCCs.
pub struct MfccPlan {
    mel: BandedMatrix,
    dct: BandedMatrix,
}

impl MfccPlan {
    /// Plans for the bins of `spectra`: mel bands, then an orthonormal DCT.
    pub fn new(spectra: &SpectrumPlan) -> Self {
        let mel = create_mel_bank(MEL_BAND_COUNT, spectra);
        let dct = BandedMatrix::new(MFCC_COUNT, MEL_BAND_COUNT, |order, band| {
            let scale = (if order == 0 { 1.0 } else { 2.0 } / MEL_BAND_COUNT as f64).sqrt();
            scale * (PI * order as f64 * (band as f64 + 0.5) / MEL_BAND_COUNT as f64).cos()
        });
        Self { mel, dct }
    }

    /// Returns one row per coefficient.
    #[inline(always)]
    pub fn apply<V: Vector>(&self, power: &[Row]) -> [Row; MFCC_COUNT] {
        let (mut bands, mut cepstrum) = ([Row::ZERO; MEL_BAND_COUNT], [Row::ZERO; MFCC_COUNT]);
        self.mel.apply::<V>(power, &mut bands);
        for row in &mut bands {
            *row = ln(V::load(row) + POWER_FLOOR).to_row();
        }
        self.dct.apply::<V>(&bands, &mut cepstrum);
        cepstrum
    }
}

/// Converts power spectra to LPCCs.
pub struct LpccPlan {
    autocorrelation: BandedMatrix,
}

impl LpccPlan {
    /// Plans for the bins of `spectra`.
    pub fn new(spectra: &SpectrumPlan) -> Self {
        let autocorrelation = BandedMatrix::new(LPCC_COUNT + 1, spectra.bin_count(), |lag, bin| {
            let angle = TAU * spectra.get_bin_hz(bin) / RATE as f64;
            let emphasis = 1.0 + PRE_EMPHASIS * (PRE_EMPHASIS - 2.0 * angle.cos());
            let is_unpaired = bin == 0 || bin + 1 == spectra.bin_count();
            emphasis * (angle * lag as f64).cos() * if is_unpaired { 0.5 } else { 1.0 }
        });
        Self { autocorrelation }
    }

    /// Returns one row per coefficient.
    #[inline(always)]
    pub fn apply<V: Vector>(&self, power: &[Row]) -> [Row; LPCC_COUNT] {
        let mut lags = [Row::ZERO; LPCC_COUNT + 1];
        self.autocorrelation.apply::<V>(power, &mut lags);
        let predictor = solve_levinson_durbin::<V>(&lags);
        let mut cepstrum = [Row::ZERO; LPCC_COUNT];
        for order in 0..LPCC_COUNT {
            let mut sum = predictor[order];
            for index in 0..order {
                let weight = (index + 1) as f32 / (order + 1) as f32;
                sum = sum + V::load(&cepstrum[index]) * predictor[order - 1 - index] * weight;
            }
            cepstrum[order] = sum.to_row();
        }
        cepstrum
    }
}

/// Returns the linear-prediction coefficients, from lag 1.
#[inline(always)]
fn solve_levinson_durbin<V: Vector>(lags: &[Row; LPCC_COUNT + 1]) -> [V; LPCC_COUNT] {
    let mut error = V::load(&lags[0]) * (1.0 + WHITE_NOISE_RATIO) + POWER_FLOOR;
    let mut predictor = [V::zero(); LPCC_COUNT];
    for order in 0..LPCC_COUNT {
        let mut residual = V::load(&lags[order + 1]);
        for index in 0..order {
            residual = residual - predictor[index] * V::load(&lags[order - index]);
        }
        let reflection = residual / error;
        let previous = predictor;
        for index in 0..order {
            predictor[index] = previous[index] - reflection * previous[order - 1 - index];
        }
        predictor[order] = reflection;
        error = error - error * reflection * reflection;
    }
    predictor
}
