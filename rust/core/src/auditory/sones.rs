//! Loudness in critical bands: outer-ear weighting, Bark bands, spreading, then sones.

use std::f32::consts::{LN_2, LN_10};

use super::spectra::SpectrumPlan;
use crate::simd::{BandedMatrix, Row, Vector, exp, ln};

/// Zwicker's critical bands; the last is stretched from 7700 Hz to the end of the spectrum.
pub const EDGES_HZ: [f64; BAND_COUNT + 1] = [
    0.0, 100.0, 200.0, 300.0, 400.0, 510.0, 630.0, 770.0, 920.0, 1080.0, 1270.0, 1480.0, 1720.0,
    2000.0, 2320.0, 2700.0, 3150.0, 3700.0, 4400.0, 5300.0, 6400.0, 8000.0,
];
/// Columns of a sone map.
pub const BAND_COUNT: usize = 21;
/// The sound pressure level assigned to a full-scale sine.
const FULL_SCALE_DB: f64 = 96.0;

/// Converts power spectra to sones.
pub struct SonePlan {
    bands: BandedMatrix,
    spreading: BandedMatrix,
}

impl SonePlan {
    /// Plans for the bins of `spectra`.
    pub fn new(spectra: &SpectrumPlan) -> Self {
        let to_power = |decibels: f64| 10_f64.powf(decibels / 10.0);
        let bands = BandedMatrix::new(BAND_COUNT, spectra.bin_count(), |band, bin| {
            let hertz = spectra.get_bin_hz(bin);
            if EDGES_HZ[band] < hertz && hertz <= EDGES_HZ[band + 1] {
                to_power(FULL_SCALE_DB + compute_outer_ear_db(hertz / 1000.0))
            } else {
                0.0
            }
        });
        // The floor keeps products clear of subnormal numbers, which are slow.
        let spreading = BandedMatrix::new(BAND_COUNT, BAND_COUNT, |band, masker| {
            let decibels = compute_spreading_db(band as f64 - masker as f64);
            if decibels > -120.0 {
                to_power(decibels)
            } else {
                0.0
            }
        });
        Self { bands, spreading }
    }

    /// Returns one row per band.
    #[inline(always)]
    pub fn apply<V: Vector>(&self, power: &[Row]) -> [Row; BAND_COUNT] {
        let (mut bands, mut sones) = ([Row::ZERO; BAND_COUNT], [Row::ZERO; BAND_COUNT]);
        self.bands.apply::<V>(power, &mut bands);
        self.spreading.apply::<V>(&bands, &mut sones);
        for row in &mut sones {
            // Bladon and Lindblom: 40 dB is one sone, and each further 10 dB doubles it.
            let level = ln(V::load(row).simd_max(V::splat(1.0))) * (10.0 / LN_10);
            let log_sones_above_40_db = (level - 40.0) * (LN_2 / 10.0);
            let log_sones_below_40_db = ln((level / 40.0).simd_max(V::splat(1e-6))) * 2.642;
            let sones = exp(V::select(
                level.lt(V::splat(40.0)),
                log_sones_below_40_db,
                log_sones_above_40_db,
            ));
            *row = sones.zero_unless(level.gt(V::zero())).to_row();
        }
        sones
    }
}

/// Terhardt's gain of the outer and middle ear.
fn compute_outer_ear_db(kilohertz: f64) -> f64 {
    -3.64 * kilohertz.powf(-0.8) + 6.5 * (-0.6 * (kilohertz - 3.3).powi(2)).exp()
        - 1e-3 * kilohertz.powi(4)
}

/// Schroeder's spreading function: the masking of the band `bark_distance` above the masker.
fn compute_spreading_db(bark_distance: f64) -> f64 {
    15.81 + 7.5 * (bark_distance + 0.474) - 17.5 * (bark_distance + 0.474).hypot(1.0)
}
