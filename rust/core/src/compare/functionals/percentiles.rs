//! Quartiles and the 1st and 99th percentiles.
//!
//! Sorting all lanes at once is faster than a selection in each lane.

use super::batch::ContourBatch;
use super::scalar::map_lanes;
use crate::simd::{Row, Vector, sort_lanes};

#[inline(always)]
pub fn compute_percentiles<V: Vector>(batch: &ContourBatch<V>, sorted: &mut Vec<Row>) -> [Row; 9] {
    let padding = V::splat(f32::INFINITY);
    sorted.resize(batch.rows.len(), Row::ZERO);
    for (row, (index, x)) in sorted.iter_mut().zip(batch.iter_rows()) {
        *row = V::select(index.lt(batch.length), x, padding).to_row();
    }
    sort_lanes::<V>(sorted);
    let last = (batch.length - 1.0).simd_max(V::zero()).to_row();
    map_lanes(|lane| {
        let [lowest, first, second, third, highest] =
            [0.01, 0.25, 0.5, 0.75, 0.99].map(|fraction| {
                let position = fraction * f64::from(last[lane]);
                let index = position as usize;
                let (value, fraction) = (sorted[index][lane], position - index as f64);
                if fraction == 0.0 {
                    return value;
                }
                value * (1.0 - fraction) as f32 + sorted[index + 1][lane] * fraction as f32
            });
        [
            first,
            second,
            third,
            second - first,
            third - second,
            third - first,
            lowest,
            highest,
            highest - lowest,
        ]
    })
}
