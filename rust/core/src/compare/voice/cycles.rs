//! Finds single glottal cycles by correlating adjacent segments of the 16-bit signal.
//!
//! Sums of integers are exact in `f64`, so their order does not matter.

use std::ops::Range;

use crate::RATE;
use crate::compare::signal::{FULL_SCALE, quantise_samples};
use crate::simd::{LANES, Vector, Wide};

/// An upper bound on the number of lags at the lowest pitch.
const MAX_LAG_COUNT: usize = 12 * LANES;

const LANE_INDICES: [f64; LANES] = [
    0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.,
];

/// Read from `LANES - n`, it gives `n` ones and then zeros.
static ONES_THEN_ZEROS: [[f64; LANES]; 2] = [[1.0; LANES], [0.0; LANES]];
static ZEROS_THEN_ONES: [[f64; LANES]; 2] = [[0.0; LANES], [1.0; LANES]];

/// 1 in the first `count` lanes and 0 in the rest.
#[inline(always)]
pub fn create_prefix_mask<W: Wide>(count: usize) -> W {
    W::from_slice(&ONES_THEN_ZEROS.as_flattened()[LANES - count.min(LANES)..])
}

/// The cycle lengths, in samples, that are searched at a given pitch.
#[derive(Clone, Copy)]
pub struct PeriodRange {
    pub min: usize,
    pub expected: usize,
    pub max: usize,
}

impl PeriodRange {
    #[inline(always)]
    pub fn from_pitch(hz: f32) -> Self {
        let period = f64::from(hz).recip() / (RATE as f64).recip();
        Self {
            min: (0.75 * period) as usize,
            expected: (period + 0.5) as usize,
            max: (1.25 * period).ceil() as usize,
        }
    }
}

pub struct GlottalCycle {
    /// In samples.
    pub length: usize,
    /// In seconds, interpolated.
    pub period: f32,
    /// The interpolated correlation with the next cycle.
    pub correlation: f64,
}

/// A part of the clip as 16-bit values. Positions are relative to the start of the clip.
#[derive(Default)]
pub struct SignalWindow {
    start: usize,
    values: Vec<f32>,
    wide_values: Vec<f64>,
    /// Exclusive prefix sums of the values and of their squares.
    sums: Vec<f64>,
    energies: Vec<f64>,
    /// r·|r| for Pearson's r at each lag, which has the same order and needs no square root.
    correlations: Vec<f64>,
}

impl SignalWindow {
    #[inline(always)]
    pub fn load_samples<V: Vector>(&mut self, samples: &[f32], range: Range<usize>) {
        let length = range.len().next_multiple_of(LANES);
        self.start = range.start;
        self.values.resize(length, 0.0);
        for values in [&mut self.wide_values, &mut self.sums, &mut self.energies] {
            values.resize(length, 0.0);
        }
        quantise_samples::<V>(samples, range.start, &mut self.values);
        for (wide_value, &value) in self.wide_values.iter_mut().zip(&self.values) {
            *wide_value = f64::from(value);
        }
        let (mut sum, mut energy) = (0.0, 0.0);
        for ((&value, sums), energies) in self
            .wide_values
            .iter()
            .zip(&mut self.sums)
            .zip(&mut self.energies)
        {
            (*sums, *energies) = (sum, energy);
            sum += value;
            energy += value * value;
        }
    }

    pub fn end(&self) -> usize {
        self.start + self.values.len()
    }

    #[inline(always)]
    pub fn get_samples_from(&self, position: usize) -> &[f64] {
        &self.wide_values[position - self.start..]
    }

    /// Returns the cycle at `position` that best correlates with the next, if there is a strict
    /// peak.
    #[inline(always)]
    pub fn find_cycle<V: Vector>(
        &mut self,
        position: usize,
        range: PeriodRange,
    ) -> Option<GlottalCycle> {
        // Quirk: the maximum length is excluded, even as a neighbour.
        let lags = range.min..range.max;
        self.correlate_lags::<V>(position, lags.clone());
        let best = find_highest_peak(&self.correlations, lags.len())?;
        let neighbourhood = [
            self.correlations[best - 1],
            self.correlations[best],
            self.correlations[best + 1],
        ];
        let [previous, highest, next] =
            neighbourhood.map(|square| square.abs().sqrt().copysign(square));
        let (rise, fall) = (highest - previous, highest - next);
        let shift = 0.5 * (rise - fall) / (rise + fall);
        let length = lags.start + best;
        Some(GlottalCycle {
            length,
            period: ((length as f64 + shift) * (RATE as f64).recip()) as f32,
            correlation: highest + 0.25 * (rise - fall) * shift,
        })
    }

    /// For each lag, correlates the first `lag` values with the next `lag`.
    #[inline(always)]
    fn correlate_lags<V: Vector>(&mut self, position: usize, lags: Range<usize>) {
        let offset = position - self.start;
        let (sums, energies) = (&self.sums[offset..], &self.energies[offset..]);
        let (sum, energy) = (V::Wide::splat(sums[0]), V::Wide::splat(energies[0]));
        self.correlations.resize(MAX_LAG_COUNT, 0.0);
        for (lag, block) in lags.step_by(LANES).zip(self.correlations.as_chunks_mut().0) {
            let count = V::Wide::splat(lag as f64) + V::Wide::from_slice(&LANE_INDICES);
            let (middle_sum, middle_energy) = (
                V::Wide::from_slice(&sums[lag..]),
                V::Wide::from_slice(&energies[lag..]),
            );
            let (first, second) = (
                middle_sum - sum,
                V::Wide::from_even_elements(&sums[2 * lag..]) - middle_sum,
            );
            let second_energy = V::Wide::from_even_elements(&energies[2 * lag..]) - middle_energy;
            let variance_product = (count * (middle_energy - energy) - first * first)
                * (count * second_energy - second * second);
            let covariance = count
                * compute_lag_products::<V::Wide>(&self.wide_values[offset..], lag)
                - first * second;
            *block = (covariance * covariance.abs() / variance_product).to_array();
        }
    }

    /// Returns the peak-to-peak amplitude of a cycle, without its first and last sample.
    #[inline(always)]
    pub fn measure_amplitude<V: Vector>(&self, position: usize, length: usize) -> f32 {
        let values = &self.values[position - self.start + 1..][..length - 2];
        let (mut lowest, mut highest) = (f32::INFINITY, f32::NEG_INFINITY);
        if let Some(last) = values.last_chunk() {
            let (mut low, mut high) = (V::load(last), V::load(last));
            for chunk in values.as_chunks().0 {
                (low, high) = (low.simd_min(V::load(chunk)), high.simd_max(V::load(chunk)));
            }
            (lowest, highest) = (low.reduce_min(), -(V::zero() - high).reduce_min());
        } else {
            for &value in values {
                (lowest, highest) = (lowest.min(value), highest.max(value));
            }
        }
        // Two divisions, since the deltas of shimmer are tested for exact zeros.
        highest / FULL_SCALE - lowest / FULL_SCALE
    }
}

/// The index of the highest strict maximum among the first `count` values; the first, on a tie.
#[inline(always)]
fn find_highest_peak(correlations: &[f64], count: usize) -> Option<usize> {
    const INDEX_BITS: i64 = 0xff;
    // Positive floats have the order of their bits, and an integer maximum vectorises.
    let mut best = [0; 8];
    for first in (1..count - 1).step_by(best.len()) {
        let neighbourhood = &correlations[first - 1..][..best.len() + 2];
        for (lane, best) in best.iter_mut().enumerate() {
            let (index, current) = (first + lane, neighbourhood[lane + 1]);
            // A constant segment gives NaN, which fails both comparisons.
            let is_peak = i64::from(current > neighbourhood[lane])
                & i64::from(current > neighbourhood[lane + 2])
                & i64::from(index < count - 1);
            let rank = ((current + 2.0).to_bits() as i64 | INDEX_BITS) - index as i64;
            *best = (rank & -is_peak).max(*best);
        }
    }
    let best = best.into_iter().fold(0, i64::max);
    (best > 0).then_some((!best & INDEX_BITS) as usize)
}

/// For [`LANES`] lags from `lag`, returns the dot product of that many values with the next as
/// many.
#[inline(always)]
fn compute_lag_products<W: Wide>(values: &[f64], lag: usize) -> W {
    let (mut common_sum, mut tail_sum) = (W::splat(0.0), W::splat(0.0));
    for (&value, later) in values[..lag].iter().zip(values[lag..].windows(LANES)) {
        common_sum = common_sum + W::splat(value) * W::from_slice(later);
    }
    for extra in 0..LANES - 1 {
        let lane_mask = W::from_slice(&ZEROS_THEN_ONES.as_flattened()[LANES - 1 - extra..]);
        tail_sum = tail_sum
            + W::splat(values[lag + extra]) * lane_mask * W::from_slice(&values[2 * lag + extra..]);
    }
    common_sum + tail_sum
}
