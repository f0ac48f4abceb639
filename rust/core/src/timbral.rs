//! The frames that Ruvolo's "Simple Summary" averages (Ruvolo et al. 2010, section 3).
//!
//! The framing and the two cepstra are those of [`crate::auditory`].

use crate::RATE;
use crate::auditory::cepstra::{LPCC_COUNT, LpccPlan, MFCC_COUNT, MfccPlan};
use crate::auditory::spectra::{FrameBlock, SpectrumPlan, append_frames, count_frames};
use crate::auditory::{HOP, WINDOW_LENGTHS};
use crate::simd::{InstructionSet, Kernel, LANES, Row, Vector};

/// Samples in a frame.
pub const WINDOW_LENGTH: usize = WINDOW_LENGTHS[0];
/// MFCC, LPCC, zero crossings per second, then centroid and roll-off in hertz.
pub const COLUMN_COUNT: usize = MFCC_COUNT + LPCC_COUNT + 3;
/// The fraction of the summed magnitude that lies below the roll-off.
const ROLL_OFF_FRACTION: f32 = 0.85;
const BIN_HZ: f32 = RATE as f32 / WINDOW_LENGTH as f32;

/// Precomputed tables for the frames.
pub struct TimbralPlan {
    spectra: SpectrumPlan,
    mfcc: MfccPlan,
    lpcc: LpccPlan,
}

impl Default for TimbralPlan {
    fn default() -> Self {
        let spectra = SpectrumPlan::new(WINDOW_LENGTH);
        Self {
            mfcc: MfccPlan::new(&spectra),
            lpcc: LpccPlan::new(&spectra),
            spectra,
        }
    }
}

impl TimbralPlan {
    /// Returns [`COLUMN_COUNT`] values for each frame of a clip.
    pub fn compute_frames(&self, samples: &[f32]) -> Vec<f32> {
        InstructionSet::detect().run(TimbralKernel(self, samples))
    }
}

struct TimbralKernel<'a>(&'a TimbralPlan, &'a [f32]);

impl Kernel for TimbralKernel<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Vec<f32> {
        let Self(plan, samples) = self;
        let frame_count = count_frames(samples.len(), HOP);
        let mut map = Vec::with_capacity(frame_count * COLUMN_COUNT);
        let (mut block, mut columns) = (
            FrameBlock::new(WINDOW_LENGTH, HOP),
            [Row::ZERO; COLUMN_COUNT],
        );
        for first_frame in (0..frame_count).step_by(LANES) {
            block.load_frames::<V>(samples, first_frame);
            let power = block.compute_power::<V>(&plan.spectra);
            columns[..MFCC_COUNT].copy_from_slice(&plan.mfcc.apply::<V>(power));
            columns[MFCC_COUNT..][..LPCC_COUNT].copy_from_slice(&plan.lpcc.apply::<V>(power));
            for (frame, rate) in
                (first_frame..frame_count).zip(columns[COLUMN_COUNT - 3].iter_mut())
            {
                *rate = compute_crossing_rate(samples, frame * HOP);
            }
            columns[COLUMN_COUNT - 2..].copy_from_slice(&compute_centroid_and_roll_off::<V>(power));
            append_frames(&mut map, &columns, frame_count - first_frame);
        }
        map
    }
}

#[inline(always)]
fn compute_crossing_rate(samples: &[f32], centre: usize) -> f32 {
    let frame = &samples
        [centre.saturating_sub(WINDOW_LENGTH / 2)..samples.len().min(centre + WINDOW_LENGTH / 2)];
    let mut crossing_count = 0;
    for (&before, &after) in frame.iter().zip(frame.get(1..).unwrap_or_default()) {
        crossing_count += u32::from((before < 0.0) != (after < 0.0));
    }
    crossing_count as f32 * BIN_HZ
}

/// Both are 0 for silence.
#[inline(always)]
fn compute_centroid_and_roll_off<V: Vector>(power: &[Row]) -> [Row; 2] {
    let (mut total, mut moment) = (V::zero(), V::zero());
    for (bin, row) in power.iter().enumerate() {
        let magnitude = V::load(row).sqrt();
        moment = moment + magnitude * bin as f32;
        total = total + magnitude;
    }
    let (mut cumulative, mut bins_below) = (V::zero(), V::zero());
    for row in power {
        cumulative = cumulative + V::load(row).sqrt();
        bins_below.increment_where(cumulative.lt(total * ROLL_OFF_FRACTION));
    }
    let centroid = moment / total.simd_max(V::splat(f32::MIN_POSITIVE));
    [(centroid * BIN_HZ).to_row(), (bins_below * BIN_HZ).to_row()]
}
