//! Pitch candidates by sub-harmonic summation (Hermes 1988).

use std::f64::consts::LN_2;

use super::ceiling::PitchCeiling;
use super::octaves::{MIN_HZ, OCTAVE_COUNT};
use super::spectrum::POINT_COUNT;
use crate::simd::{LANES, Row, Vector, exp};

pub const SLOT_COUNT: usize = 6;
const FLOOR_HZ: f32 = 52.0;

/// The offset of each harmonic on the octave scale: ⌊points per octave × log₂ harmonic⌋.
const HARMONIC_OFFSETS: [usize; 15] = [
    0, 61, 97, 123, 143, 159, 173, 184, 195, 204, 213, 220, 228, 234, 240,
];
const MAX_OFFSET: usize = HARMONIC_OFFSETS[HARMONIC_OFFSETS.len() - 1];

/// One row per slot and one lane per frame. Slots fill from the front; unused slots hold zeros.
pub struct CandidateBlock {
    pub hz: [Row; SLOT_COUNT],
    pub voicing: [Row; SLOT_COUNT],
}

#[derive(Clone, Copy)]
struct SummationPeak<V> {
    hz: V,
    height: V,
}

impl<V: Vector> SummationPeak<V> {
    #[inline(always)]
    fn set_where(&mut self, mask: V::Mask, other: Self) {
        self.hz.set_where(mask, other.hz);
        self.height.set_where(mask, other.height);
    }
}

/// `scratch` starts with the octave-scale spectrum, and is overwritten.
#[inline(always)]
pub fn find_candidates<V: Vector>(scratch: &mut [Row], ceiling: PitchCeiling) -> CandidateBlock {
    let sums = scratch
        .first_chunk_mut()
        .expect("scratch holds POINT_COUNT + MAX_OFFSET rows");
    let mean = sum_harmonics::<V>(sums);
    // Quirk: the peaks are selected over the whole axis, before the pitch range is applied.
    let mut slots = [SummationPeak {
        hz: V::zero(),
        height: V::zero(),
    }; SLOT_COUNT];
    for point in find_highest_peaks::<V>(sums).iter().rev() {
        let peak = interpolate_peak(sums, *point);
        let in_range = peak.hz.ge(V::splat(FLOOR_HZ)) & peak.hz.le(V::splat(ceiling.hz()));
        for slot in (1..SLOT_COUNT).rev() {
            slots[slot].set_where(in_range, slots[slot - 1]);
        }
        slots[0].set_where(in_range, peak);
    }
    // Swap the highest interpolated peak into slot 0.
    let (first, mut highest, mut highest_slot) = (slots[0], slots[0], V::zero());
    for (slot, peak) in slots.iter().enumerate().skip(1) {
        let is_higher = peak.height.gt(highest.height);
        highest.set_where(is_higher, *peak);
        highest_slot.set_where(is_higher, V::splat(slot as f32));
    }
    slots[0] = highest;
    let mut candidates = CandidateBlock {
        hz: [Row::ZERO; _],
        voicing: [Row::ZERO; _],
    };
    for (slot, peak) in slots.iter_mut().enumerate() {
        peak.set_where(highest_slot.eq(V::splat(slot as f32)), first);
        let voicing = V::splat(1.0) - mean / peak.height;
        candidates.hz[slot] = peak.hz.to_row();
        candidates.voicing[slot] = voicing.simd_max(V::zero()).to_row();
    }
    candidates
}

type HarmonicSums = [Row; POINT_COUNT + MAX_OFFSET];

/// Replaces each point by the sum of its harmonics, with weights 0.85ⁿ, and returns the mean.
#[inline(always)]
fn sum_harmonics<V: Vector>(spectrum: &mut HarmonicSums) -> V {
    spectrum[POINT_COUNT..].fill(Row::ZERO);
    let mut total = V::zero();
    // Three independent sums hide the latency of the additions.
    const { assert!(POINT_COUNT.is_multiple_of(3)) };
    for first in (0..POINT_COUNT).step_by(3) {
        let (mut sums, mut weight) = ([V::zero(); 3], 1.0);
        for offset in HARMONIC_OFFSETS {
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = *sum + V::load(&spectrum[first + index + offset]) * weight;
            }
            weight *= 0.85;
        }
        for (row, &sum) in spectrum[first..].iter_mut().zip(&sums) {
            let mean = sum / HARMONIC_OFFSETS.len() as f32;
            (*row, total) = (mean.to_row(), total + mean);
        }
    }
    total / POINT_COUNT as f32
}

/// Returns the indices of the highest strict maxima in descending order, padded with 0.
#[inline(always)]
fn find_highest_peaks<V: Vector>(sums: &HarmonicSums) -> [V; SLOT_COUNT] {
    let (mut heights, mut points) = ([V::zero(); SLOT_COUNT], [V::zero(); SLOT_COUNT]);
    // Two neighbours cannot both be peaks, so one insertion serves a pair.
    for first in (1..POINT_COUNT - 1).step_by(2) {
        let (previous, left) = (V::load(&sums[first - 1]), V::load(&sums[first]));
        let right = V::load(&sums[first + 1]);
        let next = sums[..POINT_COUNT]
            .get(first + 2)
            .unwrap_or(&Row([f32::INFINITY; LANES]));
        let is_left = left.gt(previous.simd_max(right));
        let is_right = right.gt(left.simd_max(V::load(next)));
        let height = V::select(is_right, right, left.zero_unless(is_left));
        let mut point = V::splat(first as f32);
        point.increment_where(is_right);
        let mut exceeds_slot = height.gt(heights[SLOT_COUNT - 1]);
        for slot in (1..SLOT_COUNT).rev() {
            let exceeds_next_slot = height.gt(heights[slot - 1]);
            heights[slot] = heights[slot].simd_max(height.simd_min(heights[slot - 1]));
            points[slot].set_where(
                exceeds_slot,
                V::select(exceeds_next_slot, points[slot - 1], point),
            );
            exceeds_slot = exceeds_next_slot;
        }
        heights[0] = heights[0].simd_max(height);
        points[0].set_where(exceeds_slot, point);
    }
    points
}

/// Returns the vertex of the parabola through each lane's `point` and its neighbours.
#[inline(always)]
fn interpolate_peak<V: Vector>(sums: &HarmonicSums, point: V) -> SummationPeak<V> {
    let mut neighbourhood = [Row::ZERO; 3];
    let points = point.simd_max(V::splat(1.0)).to_row();
    for lane in 0..LANES {
        let rows = &sums[points[lane] as usize - 1..][..3];
        for (gathered, row) in neighbourhood.iter_mut().zip(rows) {
            gathered[lane] = row[lane];
        }
    }
    let top = V::load(&neighbourhood[1]);
    let (rise, fall) = (
        top - V::load(&neighbourhood[0]),
        top - V::load(&neighbourhood[2]),
    );
    let shift = (rise - fall) / (rise + fall) * 0.5;
    let step = (LN_2 * OCTAVE_COUNT / (POINT_COUNT - 1) as f64) as f32;
    SummationPeak {
        hz: (exp((point + shift) * step) * MIN_HZ as f32).zero_unless(point.gt(V::zero())),
        height: top + (rise - fall) * shift * 0.25,
    }
}

#[cfg(test)]
#[test]
fn harmonic_offsets_match_the_octave_scale() {
    for (index, &offset) in HARMONIC_OFFSETS.iter().enumerate() {
        let points = super::octaves::POINTS_PER_OCTAVE * (index as f64 + 1.0).log2();
        assert_eq!(offset, points as usize);
    }
}
