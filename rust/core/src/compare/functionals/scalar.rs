//! Scalar post-processing that several functionals share.

use crate::simd::{LANES, Row};

/// Collects the `N` values that `compute_lane` returns for each lane into `N` rows.
pub fn map_lanes<const N: usize>(compute_lane: impl Fn(usize) -> [f32; N]) -> [Row; N] {
    let mut rows = [Row::ZERO; N];
    for lane in 0..LANES {
        for (row, value) in rows.iter_mut().zip(compute_lane(lane)) {
            row[lane] = value;
        }
    }
    rows
}

/// The identity within `±linear_limit`; beyond it, saturates at a further `max_excess`.
pub fn apply_soft_limit(x: f32, linear_limit: f32, max_excess: f32) -> f32 {
    if x.abs() <= linear_limit {
        return x;
    }
    let compressed = (f64::from(x.abs() - linear_limit) + 1.0).sqrt() - 1.0;
    let z = compressed.copysign(x.into()) / (f64::from(max_excess) / 2.0);
    // Quirk: tanh is derived from an `f32` logistic, whose quantisation shows for tiny ranges.
    let logistic = (1.0 / (1.0 + (-2.0 * z).exp())) as f32;
    linear_limit.copysign(x) + max_excess * (2.0 * logistic - 1.0)
}
