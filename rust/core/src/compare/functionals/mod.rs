//! The functionals, which summarise each contour over the clip.

mod batch;
mod layout;
mod lpc;
mod means;
mod peaks;
mod percentiles;
mod regression;
mod scalar;
mod segments;
mod temporal;

use super::contours::Contours;
use crate::simd::{Kernel, LANES, Row, Vector};
use batch::ContourBatch;
use layout::{BLOCKS, FunctionalFamily};
pub use layout::{FUNCTIONAL_COUNT, list_functional_names};

pub struct FunctionalKernel<'a>(pub &'a Contours);

impl Kernel for FunctionalKernel<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Vec<f32> {
        let mut functionals = vec![0.0; FUNCTIONAL_COUNT];
        let (mut rows, mut scratch, mut results) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_column = 0;
        for block in &BLOCKS {
            let width = block.iter_names().count();
            for group in &self.0.groups {
                let mut positions = [None; LANES];
                let mut lengths = [0; LANES];
                for (lane, &contour) in group.contours.iter().enumerate() {
                    positions[lane] = block.find_position(contour);
                    lengths[lane] =
                        positions[lane].map_or(0, |_| (block.get_length)(self.0, contour));
                }
                if lengths == [0; LANES] {
                    continue;
                }
                batch::copy_prefixes(&group.rows, &mut lengths, block.skips_zeros, &mut rows);
                let batch = ContourBatch::<V>::new(&rows, lengths);
                results.clear();
                for &family in block.families {
                    apply_family(family, &batch, &mut scratch, &mut results);
                }
                for (lane, position) in positions.iter().enumerate() {
                    if let (Some(position), 1..) = (position, lengths[lane]) {
                        let columns = &mut functionals[first_column + position * width..][..width];
                        for (column, row) in columns.iter_mut().zip(&results) {
                            *column = row[lane];
                        }
                    }
                }
            }
            first_column += width * block.iter_contours().count();
        }
        functionals
    }
}

/// Appends a row for each of the family's functionals.
#[inline(always)]
fn apply_family<V: Vector>(
    family: FunctionalFamily,
    batch: &ContourBatch<V>,
    scratch: &mut Vec<Row>,
    results: &mut Vec<Row>,
) {
    match family {
        FunctionalFamily::Mean => results.push(batch.mean.to_row()),
        FunctionalFamily::Flatness => results.push(means::compute_flatness(batch)),
        FunctionalFamily::PositiveMean => results.push(means::compute_positive_mean(batch)),
        FunctionalFamily::QuadraticMean => results.push(means::compute_quadratic_mean(batch)),
        FunctionalFamily::NonZeroFraction => {
            results.push(temporal::compute_non_zero_fraction(batch));
        }
        FunctionalFamily::Extremes => results.extend(temporal::compute_extremes(batch)),
        FunctionalFamily::Percentiles => {
            results.extend(percentiles::compute_percentiles(batch, scratch));
        }
        FunctionalFamily::Moments => results.extend(means::compute_moments(batch)),
        FunctionalFamily::Segments => results.extend(segments::compute_crossing_segments(batch)),
        FunctionalFamily::VoicedSegments => {
            results.extend(segments::compute_voiced_segments(batch.rows));
        }
        FunctionalFamily::TimeFractions => results.extend(temporal::compute_time_fractions(batch)),
        FunctionalFamily::LinearPrediction => results.extend(lpc::compute_lpc(batch)),
        FunctionalFamily::Regression { unit } => {
            results.extend(regression::compute_regression(batch, unit));
        }
        FunctionalFamily::Peaks => results.extend(peaks::compute_peak_statistics(batch, scratch)),
    }
}
