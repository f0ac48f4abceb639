//! Linear prediction of a contour, with no window and no removal of the mean.
//!
//! The problem is ill-conditioned, so parity requires exactly these `f32` sums in this order.

use super::batch::ContourBatch;
use crate::simd::{Row, Vector};

const ORDER: usize = 5;

/// Returns the residual energy per frame, then the coefficients.
#[inline(always)]
pub fn compute_lpc<V: Vector>(batch: &ContourBatch<V>) -> [Row; ORDER + 1] {
    let (mut correlations, mut delayed) = ([V::zero(); ORDER + 1], [V::zero(); ORDER + 1]);
    for (_, x) in batch.iter_rows() {
        delayed = [
            x, delayed[0], delayed[1], delayed[2], delayed[3], delayed[4],
        ];
        for (sum, &delayed_value) in correlations.iter_mut().zip(&delayed) {
            *sum = *sum + x * delayed_value;
        }
    }

    // The Levinson–Durbin recursion.
    let (mut energy, mut coefficients) = (correlations[0], [V::zero(); ORDER + 1]);
    for order in 1..=ORDER {
        let mut sum = correlations[order];
        for lag in 1..order {
            sum = sum + coefficients[lag] * correlations[order - lag];
        }
        let is_solvable = energy.abs().ge(V::splat(f32::MIN_POSITIVE));
        let reflection = (V::splat(-1.0) / energy * sum).zero_unless(is_solvable);
        let previous = coefficients;
        for lag in 1..order {
            coefficients[lag] = previous[lag] + reflection * previous[order - lag];
        }
        coefficients[order] = reflection;
        energy = energy * (V::splat(1.0) - reflection * reflection);
    }
    coefficients[0] = energy / batch.length;
    let mut rows = [Row::ZERO; ORDER + 1];
    for (row, value) in rows.iter_mut().zip(&coefficients) {
        *row = value.to_row();
    }
    rows
}
