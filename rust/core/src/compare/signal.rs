//! The 16-bit signal that the set is defined on, and its time-domain descriptors.

use super::framing::{HOP, LONG_FRAME_LENGTH, SHORT_FRAME_LENGTH};
use crate::simd::{LANES, Row, Vector};

/// The divisor that converts a 16-bit value to a sample.
pub const FULL_SCALE: f32 = 32767.0;

/// Fills `quantised` with the 16-bit values of the samples from `start`, padded with zeros.
///
/// openSMILE lets samples beyond full scale wrap around; here they are clipped.
#[inline(always)]
pub fn quantise_samples<V: Vector>(samples: &[f32], start: usize, quantised: &mut [f32]) {
    let samples = samples.get(start..).unwrap_or_default();
    let (available, padding) = quantised.split_at_mut(samples.len().min(quantised.len()));
    available.copy_from_slice(&samples[..available.len()]);
    padding.fill(0.0);
    let (chunks, remainder) = quantised.as_chunks_mut();
    debug_assert_eq!(remainder, []);
    for chunk in chunks {
        let x = V::load(chunk) * 32768.0;
        let clipped = x
            .simd_max(V::splat(-32768.0))
            .simd_min(V::splat(FULL_SCALE));
        let is_number = x.eq(x);
        *chunk = clipped.zero_unless(is_number).trunc().to_row().0;
    }
}

/// The root mean square of each short frame.
#[inline(always)]
pub fn compute_rms<V: Vector>(frames: &[Row]) -> V {
    let mut sums = [V::zero(); 4];
    for rows in frames[..SHORT_FRAME_LENGTH].as_chunks::<4>().0 {
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum = *sum + V::load(row) * V::load(row);
        }
    }
    (((sums[0] + sums[1]) + (sums[2] + sums[3])) / SHORT_FRAME_LENGTH as f32).sqrt()
}

/// Quirk: every sample in a run of zeros counts as a crossing.
#[inline(always)]
fn count_crossing(previous: f32, current: f32, next: f32) -> u32 {
    u32::from(previous * current < 0.0)
        | u32::from(current == 0.0) & u32::from(previous * next <= 0.0)
}

/// The zero-crossing rate of the first [`LANES`] long frames. It reads two samples past them.
#[inline(always)]
pub fn compute_crossing_rates(samples: &[f32]) -> Row {
    const HOPS_PER_FRAME: usize = LONG_FRAME_LENGTH / HOP;
    let mut counts = [0; LANES + HOPS_PER_FRAME - 1];
    for (hop, count) in counts.iter_mut().enumerate() {
        let segment = &samples[hop * HOP..][..HOP + 2];
        for i in 0..HOP {
            *count += count_crossing(segment[i], segment[i + 1], segment[i + 2]);
        }
    }
    let mut rates = Row::ZERO;
    for (frame, rate) in rates.iter_mut().enumerate() {
        let end = &samples[frame * HOP + LONG_FRAME_LENGTH - 2..][..4];
        let outside =
            count_crossing(end[0], end[1], end[2]) + count_crossing(end[1], end[2], end[3]);
        *rate = (counts[frame..frame + HOPS_PER_FRAME].iter().sum::<u32>() - outside) as f32
            / LONG_FRAME_LENGTH as f32;
    }
    rates
}
