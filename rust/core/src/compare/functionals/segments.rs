//! The mean, maximum, minimum and standard deviation of the lengths of a contour's segments.

use super::batch::ContourBatch;
use super::scalar::map_lanes;
use crate::compare::framing::HOP_SECONDS;
use crate::simd::{Mask, Row, Vector, Wide};

/// Quirk: further segments are ignored.
const MAX_SEGMENTS: usize = 100;

/// Segments run between the frames where a moving mean crosses 25 or 75 % of the range.
#[inline(always)]
pub fn compute_crossing_segments<V: Vector>(batch: &ContourBatch<V>) -> [Row; 4] {
    let levels = [batch.get_level(0.25), batch.get_level(0.75)];
    let length_threshold = ((batch.length / 100.0).trunc() - 1.0).simd_max(V::splat(2.0));
    let mut boundary = V::zero() - (length_threshold * 0.5).trunc();
    let [
        mut moving_sum,
        mut previous,
        mut count,
        mut total,
        mut max_length,
    ] = [V::zero(); 5];
    let (mut min_length, mut squares) = (V::splat(f32::INFINITY), V::Wide::splat(0.0));
    for (frame, (index, x)) in batch.iter_rows().enumerate() {
        let is_active = index.lt(batch.length) & count.lt(V::splat(MAX_SEGMENTS as f32));
        if is_active.bits() == 0 {
            break;
        }
        moving_sum = moving_sum + x;
        if frame >= 3 {
            moving_sum = moving_sum - V::load(&batch.rows[frame - 3]);
        }
        let current = moving_sum / (index + 1.0).simd_min(V::splat(3.0));
        let has_crossing = find_crossings(previous, current, levels[0])
            | find_crossings(previous, current, levels[1]);
        let length = index - boundary;
        let is_boundary = is_active & has_crossing & length.gt(length_threshold);
        let masked_length = length.zero_unless(is_boundary);
        boundary.set_where(is_boundary, index);
        count.increment_where(is_boundary);
        (total, squares) = (
            total + masked_length,
            squares + masked_length.widen() * masked_length.widen(),
        );
        max_length = max_length.simd_max(masked_length);
        min_length.set_where(is_boundary, min_length.simd_min(length));
        previous = current;
    }
    let (count, total, squares) = (count.to_row(), total.to_row(), squares.to_array());
    let (max_length, min_length) = (max_length.to_row(), min_length.to_row());
    map_lanes(|lane| {
        summarise_lengths(
            count[lane],
            total[lane],
            squares[lane],
            max_length[lane],
            min_length[lane],
        )
    })
}

#[inline(always)]
fn find_crossings<V: Vector>(previous: V, current: V, level: V) -> V::Mask {
    previous.le(level) & level.lt(current) | previous.ge(level) & level.gt(current)
}

/// A segment is three or more non-zero frames of lane 0 with no two consecutive zeros.
pub fn compute_voiced_segments(rows: &[Row]) -> [Row; 4] {
    let frames: Vec<usize> = (0..rows.len())
        .filter(|&frame| rows[frame][0] != 0.0)
        .collect();
    let groups = frames
        .chunk_by(|a, b| b - a <= 2)
        .filter(|group| group.len() >= 3);
    // Quirk: one less than the number of frames.
    let lengths = groups
        .take(MAX_SEGMENTS)
        .map(|group| (group[group.len() - 1] - group[0]) as f32);
    let values = summarise_lengths(
        lengths.clone().count() as f32,
        lengths.clone().sum(),
        lengths
            .clone()
            .map(|length| f64::from(length).powi(2))
            .sum(),
        lengths.clone().fold(0.0, f32::max),
        lengths.fold(f32::INFINITY, f32::min),
    );
    map_lanes(|_| values)
}

fn summarise_lengths(
    count: f32,
    total: f32,
    squares: f64,
    max_length: f32,
    min_length: f32,
) -> [f32; 4] {
    if count == 0.0 {
        return [0.0; 4];
    }
    let scaled_deviation = (f64::from(count) * squares - f64::from(total).powi(2))
        .max(0.0)
        .sqrt() as f32;
    [
        total / count,
        max_length,
        min_length,
        scaled_deviation / count,
    ]
    .map(|frames| frames * HOP_SECONDS)
}
