//! Maps that resolve harmonics: a 64-band mel spectrum, pitch salience and voice measures.

use std::array::from_fn;
use std::f32::consts::LN_10;
use std::f64::consts::TAU;

use super::mel::create_mel_bank;
use super::spectra::{POWER_FLOOR, SpectrumPlan};
use crate::simd::{BandedMatrix, LANES, Row, Vector, exp, ln};

/// Columns of the spectrum.
pub const MEL_BAND_COUNT: usize = 64;
/// Columns of the pitch map.
pub const SEMITONE_COUNT: usize = 50;
/// The columns of the voice map.
pub const MEASURES: [&str; 5] = ["semitones", "salience", "level_db", "centroid_hz", "flux"];
/// The templates end after the eighth harmonic.
const MAX_HARMONIC: f64 = 8.75;
/// The inverse temperature of the softmax over the semitones.
const SOFTMAX_SHARPNESS: f32 = 40.0;
/// Keeps silence finite.
const BIN_FLOOR: f32 = 1e-12;

/// The frequency of a column of the pitch map.
pub fn get_pitch_hz(semitone: usize) -> f64 {
    55.0 * (semitone as f64 / 12.0).exp2()
}

/// Converts power spectra to the three maps.
pub struct VoicePlan {
    mel: BandedMatrix,
    templates: BandedMatrix,
    moments: BandedMatrix,
}

/// The three maps of [`LANES`] frames, one row per column.
pub struct VoiceFrames {
    /// Decibels below full scale.
    pub spectrum: [Row; MEL_BAND_COUNT],
    /// The highest salience, distributed over the semitones by a softmax.
    pub pitch: [Row; SEMITONE_COUNT],
    /// As in [`MEASURES`].
    pub measures: [Row; MEASURES.len()],
}

/// State carried from one block of frames to the next.
#[derive(Default)]
pub struct VoiceState {
    root_magnitudes: Vec<Row>,
    previous_shape: Option<[f32; MEL_BAND_COUNT]>,
}

impl VoicePlan {
    /// Plans for the bins of `spectra`.
    pub fn new(spectra: &SpectrumPlan) -> Self {
        let bins = spectra.bin_count();
        let templates: [_; SEMITONE_COUNT] =
            from_fn(|semitone| create_template(get_pitch_hz(semitone), spectra));
        Self {
            mel: create_mel_bank(MEL_BAND_COUNT, spectra),
            templates: BandedMatrix::new(SEMITONE_COUNT, bins, |semitone, bin| {
                templates[semitone][bin]
            }),
            moments: BandedMatrix::new(2, bins, |order, bin| {
                spectra.get_bin_hz(bin).powi(order as i32)
            }),
        }
    }

    /// Analyses the next block of a clip.
    #[inline(always)]
    pub fn apply<V: Vector>(&self, power: &[Row], state: &mut VoiceState) -> VoiceFrames {
        let (mut spectrum, mut moments) = ([Row::ZERO; MEL_BAND_COUNT], [Row::ZERO; 2]);
        self.mel.apply::<V>(power, &mut spectrum);
        let flux = compute_flux::<V>(&spectrum, &mut state.previous_shape);
        for row in &mut spectrum {
            *row = to_decibels(V::load(row)).to_row();
        }
        let mut pitch = self.compute_saliences::<V>(power, &mut state.root_magnitudes);
        let (semitones, salience) = find_peak::<V>(&pitch);
        let mut total = V::zero();
        for row in &mut pitch {
            let weight =
                exp(((V::load(row) - salience) * SOFTMAX_SHARPNESS).simd_max(V::splat(-30.0)));
            (*row, total) = (weight.to_row(), total + weight);
        }
        for row in &mut pitch {
            *row = (V::load(row) * (salience / total)).to_row();
        }
        self.moments.apply::<V>(power, &mut moments);
        let centroid = V::load(&moments[1]) / (V::load(&moments[0]) + POWER_FLOOR);
        let level = to_decibels(V::load(&moments[0]));
        let measures = [
            semitones.to_row(),
            salience.to_row(),
            level.to_row(),
            centroid.to_row(),
            flux.to_row(),
        ];
        VoiceFrames {
            spectrum,
            pitch,
            measures,
        }
    }

    /// Correlates each template with the root magnitudes, normalised by their norm below 4 kHz.
    #[inline(always)]
    fn compute_saliences<V: Vector>(
        &self,
        power: &[Row],
        root_magnitudes: &mut Vec<Row>,
    ) -> [Row; SEMITONE_COUNT] {
        root_magnitudes.resize(power.len(), Row::ZERO);
        let mut energy = V::zero();
        for (bin, (root, row)) in root_magnitudes.iter_mut().zip(power).enumerate() {
            let magnitude = (V::load(row) + BIN_FLOOR).sqrt();
            if bin < power.len() / 2 {
                energy = energy + magnitude;
            }
            *root = magnitude.sqrt().to_row();
        }
        let mut saliences = [Row::ZERO; SEMITONE_COUNT];
        self.templates.apply::<V>(root_magnitudes, &mut saliences);
        for row in &mut saliences {
            *row = (V::load(row) / energy.sqrt()).to_row();
        }
        saliences
    }
}

/// Returns a harmonic comb after Camacho's SWIPE, with sum 0 and norm 1.
fn create_template(pitch: f64, spectra: &SpectrumPlan) -> Vec<f64> {
    let get_weight = |bin| {
        let harmonic = spectra.get_bin_hz(bin) / pitch;
        if !(0.25..MAX_HARMONIC).contains(&harmonic) {
            return 0.0;
        }
        let weight = if (0.75..=MAX_HARMONIC - 0.5).contains(&harmonic) {
            1.0
        } else {
            0.5
        };
        weight * (TAU * harmonic).cos() / harmonic.sqrt()
    };
    let mut comb: Vec<f64> = (0..spectra.bin_count()).map(get_weight).collect();
    let positive_sum: f64 = comb.iter().map(|weight| weight.max(0.0)).sum();
    let negative_sum: f64 = comb.iter().map(|weight| (-weight).max(0.0)).sum();
    for weight in &mut comb {
        *weight /= if *weight > 0.0 {
            positive_sum
        } else {
            negative_sum
        };
    }
    let norm = comb
        .iter()
        .map(|weight| weight * weight)
        .sum::<f64>()
        .sqrt();
    comb.iter().map(|weight| weight / norm).collect()
}

#[inline(always)]
fn to_decibels<V: Vector>(power: V) -> V {
    ln(power + POWER_FLOOR) * (10.0 / LN_10)
}

/// Returns the parabolically interpolated position of the maximum, and the maximum.
#[inline(always)]
fn find_peak<V: Vector>(saliences: &[Row; SEMITONE_COUNT]) -> (V, V) {
    let (mut position, mut height) = (V::zero(), V::load(&saliences[0]));
    for semitone in 1..SEMITONE_COUNT {
        let (below, centre) = (
            V::load(&saliences[semitone - 1]),
            V::load(&saliences[semitone]),
        );
        let above = V::load(&saliences[(semitone + 1).min(SEMITONE_COUNT - 1)]);
        let curvature = (below + above - centre * 2.0).simd_min(V::splat(-1e-6));
        let is_higher = centre.gt(height);
        position.set_where(
            is_higher,
            (below - above) * 0.5 / curvature + semitone as f32,
        );
        height.set_where(is_higher, centre);
    }
    (position, height)
}

/// Returns the distance between the normalised root magnitudes of consecutive frames.
#[inline(always)]
fn compute_flux<V: Vector>(
    bands: &[Row; MEL_BAND_COUNT],
    previous: &mut Option<[f32; MEL_BAND_COUNT]>,
) -> V {
    let (mut shape, mut total) = ([Row::ZERO; MEL_BAND_COUNT], V::zero());
    for (row, band) in shape.iter_mut().zip(bands) {
        let magnitude = (V::load(band) + POWER_FLOOR).sqrt();
        (*row, total) = (magnitude.to_row(), total + magnitude);
    }
    for row in &mut shape {
        *row = (V::load(row) / total).sqrt().to_row();
    }
    let mut sum = V::zero();
    for (row, carry) in shape
        .iter()
        .zip(previous.get_or_insert_with(|| shape.map(|row| row[0])))
    {
        let mut shifted = Row([std::mem::replace(carry, row[LANES - 1]); LANES]);
        shifted[1..].copy_from_slice(&row[..LANES - 1]);
        let change = V::load(row) - V::load(&shifted);
        sum = sum + change * change;
    }
    sum.sqrt()
}
