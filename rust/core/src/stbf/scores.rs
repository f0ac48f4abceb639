//! Detector scores: the sum of the tuning curves, each read at its filter's bin.

use super::bins::BIN_COUNT;
use super::error::{StbfError, check_maps, check_positive};
use crate::simd::{InstructionSet, Kernel, LANES, Row, Vector};

/// Filters whose curves are applied to all clips together; they fit the L1 cache.
const TILE_FILTERS: usize = 16;

/// Returns row-major `(clips, detectors)` scores, summed in the order of the filters.
///
/// `bins` is `(clips, filters)` and `curves` is `(filters, bins, detectors)`.
///
/// # Errors
/// [`StbfError`] if the shapes are inconsistent.
pub fn sum_tuning_curves(
    bins: &[u8],
    curves: &[f32],
    detector_count: usize,
) -> Result<Vec<f32>, StbfError> {
    check_positive("the detector count", detector_count)?;
    check_maps(&[curves], BIN_COUNT * detector_count)?;
    check_maps(&[bins], curves.len() / (BIN_COUNT * detector_count))?;
    Ok(InstructionSet::detect().run(ScoreKernel(bins, curves, detector_count)))
}

struct ScoreKernel<'a>(&'a [u8], &'a [f32], usize);

impl Kernel for ScoreKernel<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Vec<f32> {
        let Self(bins, curves, detector_count) = self;
        let filter_count = curves.len() / (BIN_COUNT * detector_count);
        let clip_count = bins.len() / filter_count;
        let mut scores = vec![0.0; clip_count * detector_count];
        let mut tile = [[Row::ZERO; BIN_COUNT]; TILE_FILTERS];
        for first_detector in (0..detector_count).step_by(LANES) {
            let mut sums = vec![Row::ZERO; clip_count];
            for first_filter in (0..filter_count).step_by(TILE_FILTERS) {
                let start = first_filter * BIN_COUNT * detector_count + first_detector;
                let offsets = (start..curves.len()).step_by(detector_count);
                // Lanes past the last detector receive other values, and are discarded.
                for (row, offset) in tile.as_flattened_mut().iter_mut().zip(offsets) {
                    *row = Row::from_prefix(&curves[offset..]);
                }
                for (sum, clip_bins) in sums.iter_mut().zip(bins.chunks(filter_count)) {
                    let mut total = V::load(sum);
                    for (curve, &bin) in tile.iter().zip(&clip_bins[first_filter..]) {
                        total = total + V::load(&curve[usize::from(bin) % BIN_COUNT]);
                    }
                    *sum = total.to_row();
                }
            }
            for (row, sum) in scores.chunks_mut(detector_count).zip(&sums) {
                for (score, &value) in row[first_detector..].iter_mut().zip(sum.iter()) {
                    *score = value;
                }
            }
        }
        scores
    }
}
