//! Banded matrices, such as filter banks, applied to every lane.

use std::array::from_fn;

use super::vector::{Row, Vector};

/// Outputs that are accumulated together, which hides the latency of the additions.
const GROUP_SIZE: usize = 4;

/// The non-zero spans of [`GROUP_SIZE`] matrix rows, padded with zeros to one length.
struct RowGroup {
    first_inputs: [usize; GROUP_SIZE],
    weights: Vec<[f32; GROUP_SIZE]>,
}

/// A matrix that stores only the non-zero span of each row.
pub struct BandedMatrix(Vec<RowGroup>);

impl BandedMatrix {
    /// Tabulates `get_weight(output, input)`.
    pub fn new(
        output_count: usize,
        input_count: usize,
        get_weight: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let create_group = |first_output: usize| {
            let rows: [Vec<f32>; GROUP_SIZE] = from_fn(|offset| {
                let output = (first_output + offset).min(output_count - 1);
                (0..input_count)
                    .map(|input| get_weight(output, input) as f32)
                    .collect()
            });
            let spans = rows.each_ref().map(|row| {
                let first = row.iter().position(|&weight| weight != 0.0).unwrap_or(0);
                first..row.iter().rposition(|&weight| weight != 0.0).unwrap_or(0) + 1
            });
            let length = spans.iter().map(ExactSizeIterator::len).max().unwrap_or(0);
            let first_inputs = spans.map(|span| span.start.min(input_count - length));
            let weights = (0..length).map(|step| from_fn(|i| rows[i][first_inputs[i] + step]));
            RowGroup {
                first_inputs,
                weights: weights.collect(),
            }
        };
        Self(
            (0..output_count)
                .step_by(GROUP_SIZE)
                .map(create_group)
                .collect(),
        )
    }

    /// Multiplies each lane of `inputs`, which must be finite, by the matrix.
    #[inline(always)]
    pub fn apply<V: Vector>(&self, inputs: &[Row], outputs: &mut [Row]) {
        for (outputs, group) in outputs.chunks_mut(GROUP_SIZE).zip(&self.0) {
            let mut spans = [inputs; GROUP_SIZE];
            for (span, &first) in spans.iter_mut().zip(&group.first_inputs) {
                *span = &inputs[first..][..group.weights.len()];
            }
            let mut sums = [V::zero(); GROUP_SIZE];
            for (step, weights) in group.weights.iter().enumerate() {
                for i in 0..GROUP_SIZE {
                    sums[i] = sums[i] + V::load(&spans[i][step]) * weights[i];
                }
            }
            for (output, sum) in outputs.iter_mut().zip(&sums) {
                *output = sum.to_row();
            }
        }
    }
}
