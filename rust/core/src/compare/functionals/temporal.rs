//! The positions of a contour's extremes, and the fractions of time it is high, rising or convex.

use super::batch::ContourBatch;
use crate::simd::{Row, Vector};

/// Returns the range, and the first positions of the maximum and minimum relative to the length.
#[inline(always)]
pub fn compute_extremes<V: Vector>(batch: &ContourBatch<V>) -> [Row; 3] {
    let (mut argmax, mut argmin) = (batch.length, batch.length);
    for (index, x) in batch.iter_rows() {
        argmax.set_where(x.eq(batch.max), argmax.simd_min(index));
        argmin.set_where(x.eq(batch.min), argmin.simd_min(index));
    }
    [
        batch.range().to_row(),
        (argmax / batch.length).to_row(),
        (argmin / batch.length).to_row(),
    ]
}

#[inline(always)]
pub fn compute_non_zero_fraction<V: Vector>(batch: &ContourBatch<V>) -> Row {
    let mut count = V::zero();
    for (_, x) in batch.iter_rows() {
        count.increment_where(!x.eq(V::zero()));
    }
    (count / batch.length).to_row()
}

/// Returns the fractions of time above 25, 50, 75 and 90 % of the range, rising, and convex.
#[inline(always)]
pub fn compute_time_fractions<V: Vector>(batch: &ContourBatch<V>) -> [Row; 6] {
    let levels = [
        batch.get_level(0.25),
        batch.get_level(0.5),
        batch.get_level(0.75),
        batch.get_level(0.9),
    ];
    let (mut above, mut rising, mut convex) = ([V::zero(); 4], V::zero(), V::zero());
    // NaN makes the comparisons false until there are enough previous values.
    let (mut previous, mut previous_step) = (V::splat(f32::NAN), V::splat(f32::NAN));
    for (index, x) in batch.iter_rows() {
        let is_inside = index.lt(batch.length);
        for (count, &level) in above.iter_mut().zip(&levels) {
            count.increment_where(is_inside & x.gt(level));
        }
        let step = x - previous;
        rising.increment_where(is_inside & x.gt(previous));
        convex.increment_where(is_inside & step.gt(previous_step));
        (previous, previous_step) = (x, step);
    }
    let mut fractions = [Row::ZERO; 6];
    for (fraction, &count) in fractions.iter_mut().zip(&above) {
        *fraction = (count / batch.length).to_row();
    }
    fractions[4] = (rising / (batch.length - 1.0).simd_max(V::splat(1.0))).to_row();
    fractions[5] = (convex / (batch.length - 2.0).simd_max(V::splat(1.0))).to_row();
    fractions
}
