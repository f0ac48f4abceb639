//! Decision stumps on box filters, averaged over clips: Ruvolo's "Intermediate Aggregation".

use std::ops::Range;

use rayon::prelude::*;

use crate::progress::{Cancelled, ProgressCounter};
use crate::simd::{InstructionSet, Kernel, LANES, Row, Vector};
use crate::stbf::error::{StbfError, check_maps, check_positive, check_size};
use crate::stbf::filter::{FilterSpec, MAX_KERNEL_FRAMES, Sampling};
use crate::stbf::integral::IntegralImage;

/// The number of quantile bins per filter in [`find_best_stumps`].
pub const STUMP_BIN_COUNT: usize = 64;
/// Long clips are split into chunks of this many positions, which bounds the integral images.
const CHUNK_POSITIONS: usize = 256;

/// Part of a clip, with the context frames that kernels read on either side.
struct ClipChunk<'a> {
    clip: usize,
    map: &'a [f32],
    /// The positions that are counted; the others are context.
    positions: Range<usize>,
}

/// Returns row-major `(clips, filters)`: the fraction of positions where a filter's output exceeds
/// its threshold. The filters must fit `column_count`; only their shape and interval are used.
///
/// # Errors
/// [`StbfError`] if the arguments are inconsistent, or on cancellation.
pub fn compute_stump_rates(
    clips: &[&[f32]],
    column_count: usize,
    filters: &[FilterSpec],
    thresholds: &[f32],
    progress: &ProgressCounter,
) -> Result<Vec<f32>, StbfError> {
    check_positive("the filter count", filters.len())?;
    check_size("the threshold count", thresholds.len(), filters.len())?;
    check_maps(clips, column_count)?;
    let interval = filters[0].sampling.interval;
    let expected = Sampling {
        phase: 0,
        interval,
        energy: false,
    };
    if let Some(index) = filters
        .iter()
        .position(|filter| filter.sampling != expected)
    {
        return Err(StbfError::StumpSampling(index));
    }
    let stride = interval * column_count;
    let margin = (MAX_KERNEL_FRAMES / 2).div_ceil(interval);
    let mut chunks = Vec::new();
    for (clip, map) in clips.iter().enumerate() {
        let position_count = map.len().div_ceil(stride);
        for first in (0..position_count).step_by(CHUNK_POSITIONS) {
            let start = first.saturating_sub(margin);
            let end = position_count.min(first + CHUNK_POSITIONS);
            chunks.push(ClipChunk {
                clip,
                map: &map[start * stride..map.len().min((end + margin) * stride)],
                positions: first - start..end - start,
            });
        }
    }
    // Similar lengths minimise the padding within a group.
    chunks.sort_by_key(|chunk| chunk.map.len());
    let mut order: Vec<usize> = (0..filters.len()).collect();
    order.sort_by_key(|&index| filters[index].shape);

    progress.add_steps(chunks.len());
    let count_group = |image: &mut IntegralImage, group: &[ClipChunk]| {
        progress.complete_steps(group.len())?;
        let maps: Vec<&[f32]> = group.iter().map(|chunk| chunk.map).collect();
        image.load_maps(&maps, column_count);
        Ok(InstructionSet::detect().run(StumpKernel {
            image,
            group,
            filters,
            thresholds,
            order: &order,
        }))
    };
    let counts: Vec<Vec<Row>> = chunks
        .par_chunks(LANES)
        .map_init(IntegralImage::default, count_group)
        .collect::<Result<_, Cancelled>>()?;
    let mut table = vec![0.0; clips.len() * filters.len()];
    for (index, chunk) in chunks.iter().enumerate() {
        let totals = &mut table[chunk.clip * filters.len()..];
        for (total, count) in totals.iter_mut().zip(&counts[index / LANES]) {
            *total += count[index % LANES];
        }
    }
    for (row, map) in table.chunks_mut(filters.len()).zip(clips) {
        for total in row {
            *total /= map.len().div_ceil(stride) as f32;
        }
    }
    Ok(table)
}

struct StumpKernel<'a> {
    image: &'a IntegralImage,
    group: &'a [ClipChunk<'a>],
    filters: &'a [FilterSpec],
    thresholds: &'a [f32],
    /// Filter indices, grouped by shape.
    order: &'a [usize],
}

impl Kernel for StumpKernel<'_> {
    type Output = Vec<Row>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Vec<Row> {
        let Self {
            image,
            group,
            filters,
            thresholds,
            order,
        } = self;
        let interval = filters[0].sampling.interval;
        let position_count = image.frame_count().div_ceil(interval);
        // An additive mask that puts the context positions below any threshold.
        let mut mask = vec![Row([f32::NEG_INFINITY; LANES]); position_count];
        for (lane, chunk) in group.iter().enumerate() {
            for row in &mut mask[chunk.positions.clone()] {
                row[lane] = 0.0;
            }
        }
        let (mut counts, mut outputs) = (vec![Row::ZERO; filters.len()], Vec::new());
        for same_shape in order.chunk_by(|&a, &b| filters[a].shape == filters[b].shape) {
            let shape = &filters[same_shape[0]].shape;
            image.apply_kernel(shape, 0, interval, position_count, &mut outputs);
            for (output, offset) in outputs.iter_mut().zip(&mask) {
                *output = (V::load(output) + V::load(offset)).to_row();
            }
            for &index in same_shape {
                let (mut count, threshold) = (V::zero(), V::splat(thresholds[index]));
                for output in &outputs {
                    count.increment_where(V::load(output).gt(threshold));
                }
                counts[index] = count.to_row();
            }
        }
        counts
    }
}

/// Searches every threshold of every filter for the best stump of each `AdaBoost` detector.
///
/// `bins` is row-major `(filters, moments)`, and `signed_weights` has one row of target × weight
/// per detector. Returns a filter index and a bin `b` for each detector; the stump is `bin > b`.
///
/// # Errors
/// [`StbfError`] if the arguments are inconsistent, or on cancellation.
pub fn find_best_stumps(
    bins: &[u8],
    signed_weights: &[&[f32]],
    progress: &ProgressCounter,
) -> Result<Vec<(usize, usize)>, StbfError> {
    check_positive("the detector count", signed_weights.len())?;
    let moment_count = signed_weights[0].len();
    check_maps(&[bins], moment_count)?;
    progress.add_steps(signed_weights.len());
    let search_batch = |detectors: &[&[f32]]| {
        progress.complete_steps(detectors.len())?;
        let mut weights = vec![Row::ZERO; moment_count];
        for (lane, values) in detectors.iter().enumerate() {
            for (row, &value) in weights.iter_mut().zip(*values) {
                row[lane] = value;
            }
        }
        let [filters, thresholds] = InstructionSet::detect().run(StumpSearchKernel(bins, &weights));
        Ok((0..detectors.len())
            .map(move |lane| (filters[lane] as usize, thresholds[lane] as usize)))
    };
    let batches: Vec<_> = signed_weights
        .par_chunks(LANES)
        .map(search_batch)
        .collect::<Result<_, Cancelled>>()?;
    Ok(batches.into_iter().flatten().collect())
}

struct StumpSearchKernel<'a>(&'a [u8], &'a [Row]);

impl Kernel for StumpSearchKernel<'_> {
    type Output = [Row; 2];

    #[inline(always)]
    fn run<V: Vector>(self) -> [Row; 2] {
        let Self(bins, weights) = self;
        let mut total = V::zero();
        for weight in weights {
            total = total + V::load(weight);
        }
        let [mut best_edge, mut best_filter, mut best_bin] = [V::zero(); 3];
        for (filter, bins) in bins.chunks(weights.len()).enumerate() {
            let mut histogram = [V::zero(); STUMP_BIN_COUNT];
            for (weight, &bin) in weights.iter().zip(bins) {
                let sum = &mut histogram[usize::from(bin) % STUMP_BIN_COUNT];
                *sum = *sum + V::load(weight);
            }
            let mut below = V::zero();
            for (bin, &sum) in histogram[..STUMP_BIN_COUNT - 1].iter().enumerate() {
                below = below + sum;
                let edge = (total - below * 2.0).abs();
                let is_better = edge.gt(best_edge);
                best_edge.set_where(is_better, edge);
                best_filter.set_where(is_better, V::splat(filter as f32));
                best_bin.set_where(is_better, V::splat(bin as f32));
            }
        }
        [best_filter.to_row(), best_bin.to_row()]
    }
}
