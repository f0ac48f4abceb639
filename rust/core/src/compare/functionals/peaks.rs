//! The peaks of a contour: their spacing, their heights, and the slopes to and from them.
//!
//! Every contour must span all rows. Sets of lanes are stored as one bit mask per frame.

use super::batch::ContourBatch;
use super::scalar::{apply_soft_limit, map_lanes};
use crate::compare::framing::HOP_SECONDS;
use crate::simd::{Mask, Row, Vector};

/// The lanes that have an extremum in one frame.
#[derive(Clone, Copy, Default)]
struct ExtremumMasks {
    maxima: u16,
    minima: u16,
    /// The lanes whose extremum supersedes the previous one.
    supersedes: u16,
}

#[inline(always)]
pub fn compute_peak_statistics<V: Vector>(
    batch: &ContourBatch<V>,
    slopes: &mut Vec<Row>,
) -> [Row; 12] {
    let mut extrema = vec![ExtremumMasks::default(); batch.rows.len()];
    let threshold = batch.range() * 0.1;
    find_extrema(batch.rows, threshold, &mut extrema);
    remove_superseded(&mut extrema, 0);
    enforce_alternation(batch.rows, threshold, &mut extrema);
    remove_superseded(&mut extrema, u16::MAX);
    slopes.resize(batch.rows.len(), Row::ZERO);
    let (distances, slopes) = compute_segment_statistics(batch, &extrema, slopes);
    let mut rows = [Row::ZERO; 12];
    rows[..2].copy_from_slice(&distances);
    rows[2..8].copy_from_slice(&compute_height_statistics(batch, &extrema));
    rows[8..].copy_from_slice(&slopes);
    rows
}

/// Marks all strict minima, and the strict maxima with a prominence of at least `threshold`.
#[inline(always)]
fn find_extrema<V: Vector>(rows: &[Row], threshold: V, extrema: &mut [ExtremumMasks]) {
    let [mut last, mut valley, mut peak] = [V::load(&rows[0]); 3];
    let mut has_valley = V::Mask::from_bits(0);
    for ([_, previous, x, next, _], masks) in rows.array_windows().zip(extrema.iter_mut().skip(2)) {
        let (previous, x, next) = (V::load(previous), V::load(x), V::load(next));
        let (maxima, minima) = (x.gt(previous.simd_max(next)), x.lt(previous.simd_min(next)));
        let is_prominent = (x - last).abs().ge(threshold);
        last.set_where(maxima | minima, x);
        valley.set_where(minima & is_prominent, x);
        let is_marginal = maxima & !is_prominent & (x - valley).ge(threshold);
        // More than 1.05 times the current peak. This form is exact, and roll-offs hit the ratio
        // exactly.
        let supersedes = is_marginal & ((x - peak) * 20.0).gt(peak);
        let is_kept = maxima & is_prominent | supersedes | is_marginal & has_valley;
        peak.set_where(is_kept, x);
        has_valley = has_valley & !is_kept | minima & is_prominent;
        *masks = ExtremumMasks {
            maxima: is_kept.bits(),
            minima: minima.bits(),
            supersedes: supersedes.bits(),
        };
    }
}

/// Removes each extremum that the next one supersedes. Minima take part only in `minima_mask`.
#[inline(always)]
fn remove_superseded(extrema: &mut [ExtremumMasks], minima_mask: u16) {
    let mut superseded = 0;
    for masks in extrema.iter_mut().rev() {
        let present = masks.maxima | masks.minima & minima_mask;
        masks.maxima &= !superseded;
        masks.minima &= !(superseded & minima_mask);
        superseded = superseded & !present | masks.supersedes;
    }
}

/// Removes minima within `threshold` of the previous maximum, then marks the most extreme of each
/// run of one kind as superseding the others.
#[inline(always)]
fn enforce_alternation<V: Vector>(rows: &[Row], threshold: V, extrema: &mut [ExtremumMasks]) {
    let mut peak = V::load(&rows[0]);
    // The extreme of the current run; an infinite sentinel in a run of the other kind.
    let (no_maximum, no_minimum) = (V::splat(f32::NEG_INFINITY), V::splat(f32::INFINITY));
    let (mut highest, mut lowest) = (no_maximum, no_minimum);
    for (row, masks) in rows.iter().zip(extrema) {
        let x = V::load(row);
        let maxima = V::Mask::from_bits(masks.maxima);
        let minima = V::Mask::from_bits(masks.minima) & (peak - x).ge(threshold);
        peak.set_where(maxima, x);
        let (higher, lower) = (maxima & x.gt(highest), minima & x.lt(lowest));
        let supersedes = higher & highest.gt(no_maximum) | lower & lowest.lt(no_minimum);
        highest = V::select(
            minima,
            no_maximum,
            highest.simd_max(V::select(maxima, x, no_maximum)),
        );
        lowest = V::select(
            maxima,
            no_minimum,
            lowest.simd_min(V::select(minima, x, no_minimum)),
        );
        *masks = ExtremumMasks {
            maxima: higher.bits(),
            minima: lower.bits(),
            supersedes: supersedes.bits(),
        };
    }
}

/// `peakRangeAbs` to `minRangeRel`.
#[inline(always)]
fn compute_height_statistics<V: Vector>(
    batch: &ContourBatch<V>,
    extrema: &[ExtremumMasks],
) -> [Row; 6] {
    let (mut lowest, mut highest) = ([batch.max; 2], [batch.min; 2]);
    let (mut count, mut sum) = (V::zero(), V::zero());
    for (row, masks) in batch.rows.iter().zip(extrema) {
        let x = V::load(row);
        let kinds = [
            V::Mask::from_bits(masks.maxima),
            V::Mask::from_bits(masks.minima),
        ];
        for (kind, &lanes) in kinds.iter().enumerate() {
            lowest[kind].set_where(lanes, lowest[kind].simd_min(x));
            highest[kind].set_where(lanes, highest[kind].simd_max(x));
        }
        count.increment_where(kinds[0]);
        sum.set_where(kinds[0], sum + x);
    }
    let maxima_range = (highest[0] - lowest[0]).simd_max(V::zero());
    let minima_range = (highest[1] - lowest[1]).simd_max(V::zero());
    let peak_mean = sum / count.simd_max(V::splat(1.0));
    let (ratio, mean) = ((peak_mean / batch.mean).to_row(), batch.mean.to_row());
    let [relative_mean] = map_lanes(|lane| {
        [if mean[lane] == 0.0 {
            20.0
        } else {
            apply_soft_limit(ratio[lane], 10.0, 10.0)
        }]
    });
    let has_range = batch.range().gt(V::zero());
    [
        maxima_range.to_row(),
        (maxima_range / batch.range())
            .zero_unless(has_range)
            .to_row(),
        peak_mean.to_row(),
        (peak_mean - batch.mean).to_row(),
        relative_mean,
        (minima_range / batch.range())
            .zero_unless(has_range)
            .to_row(),
    ]
}

/// Sums over the line segments that end at one kind of extremum.
#[derive(Clone, Copy)]
struct SlopeSums<V> {
    count: V,
    sum: V,
}

impl<V: Vector> SlopeSums<V> {
    #[inline(always)]
    fn add_slope(&mut self, lanes: V::Mask, slope: V) {
        self.count.increment_where(lanes);
        self.sum.set_where(lanes, self.sum + slope);
    }

    #[inline(always)]
    fn divide_by_count(self, total: V) -> V {
        total / self.count.simd_max(V::splat(1.0))
    }
}

/// Joins the ends of the contour through its extrema. Returns the mean and standard deviation of
/// the distance between maxima, and those of the rising and the falling slopes.
#[inline(always)]
fn compute_segment_statistics<V: Vector>(
    batch: &ContourBatch<V>,
    extrema: &[ExtremumMasks],
    slopes: &mut [Row],
) -> ([Row; 2], [Row; 4]) {
    let [mut rising, mut falling] = [SlopeSums {
        count: V::zero(),
        sum: V::zero(),
    }; 2];
    let (mut last_index, mut last) = (V::zero(), V::load(&batch.rows[0]));
    let [
        mut first_peak,
        mut last_peak,
        mut rise_lengths,
        mut rise_length_squares,
    ] = [V::zero(); 4];
    for (((index, x), masks), row) in batch.iter_rows().zip(extrema).zip(&mut *slopes) {
        let (maxima, minima) = (
            V::Mask::from_bits(masks.maxima),
            V::Mask::from_bits(masks.minima),
        );
        let frame_count = index - last_index;
        let slope = (x - last) / (frame_count * HOP_SECONDS);
        *row = slope.to_row();
        let is_first = rising.count.eq(V::zero());
        first_peak.set_where(is_first, index);
        last_peak.set_where(maxima, index);
        let rise_length = frame_count.zero_unless(maxima & !is_first);
        (rise_lengths, rise_length_squares) = (
            rise_lengths + rise_length,
            rise_length_squares + rise_length * rise_length,
        );
        rising.add_slope(maxima, slope);
        falling.add_slope(minima, V::zero() - slope);
        last_index.set_where(maxima | minima, index);
        last.set_where(maxima | minima, x);
    }

    // Quirk: the deviation is that of each rise's length from the mean distance between peaks.
    let interval_count = rising.count - 1.0;
    let distance = (last_peak - first_peak) / interval_count;
    let variance = (rise_length_squares - distance * rise_lengths * 2.0) / interval_count
        + distance * distance;
    let has_interval = interval_count.gt(V::zero());
    let distances = [
        (distance * HOP_SECONDS).zero_unless(has_interval).to_row(),
        (variance.simd_max(V::zero()).sqrt() * HOP_SECONDS)
            .zero_unless(has_interval)
            .to_row(),
    ];

    // Quirks: the last segment is never negated and adds nothing to the squares. With no extremum,
    // its slope is per frame instead of per second.
    let change = V::load(&batch.rows[batch.rows.len() - 1]) - last;
    let has_no_extremum = last_index.eq(V::zero());
    let frame_count = batch.length - 1.0 - last_index;
    let slope = change / V::select(has_no_extremum, batch.length, frame_count * HOP_SECONDS);
    let is_falling =
        has_no_extremum & change.lt(V::zero()) | !has_no_extremum & last_index.eq(last_peak);
    falling.add_slope(is_falling, slope);
    rising.add_slope(!is_falling, slope);
    let (rise, fall) = (
        rising.divide_by_count(rising.sum),
        falling.divide_by_count(falling.sum),
    );
    let (mut rise_squares, mut fall_squares) = (V::zero(), V::zero());
    for (row, masks) in slopes.iter().zip(extrema) {
        let (up, down) = (V::load(row) - rise, V::load(row) + fall);
        rise_squares.set_where(V::Mask::from_bits(masks.maxima), rise_squares + up * up);
        fall_squares.set_where(V::Mask::from_bits(masks.minima), fall_squares + down * down);
    }
    let deviations = (
        rising.divide_by_count(rise_squares).sqrt(),
        falling.divide_by_count(fall_squares).sqrt(),
    );
    (
        distances,
        [
            rise.to_row(),
            deviations.0.to_row(),
            fall.to_row(),
            deviations.1.to_row(),
        ],
    )
}
