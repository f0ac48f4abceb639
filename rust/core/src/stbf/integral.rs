//! Integral images (summed-area tables) of up to [`LANES`] clips, one clip per lane.

use super::filter::{KERNELS, KernelShape, MAX_INTERVAL, MAX_KERNEL_FRAMES};
use crate::simd::{InstructionSet, Kernel, LANES, Row, Vector, Wide};

/// Copies of the first frame that precede a map.
const LEADING_PADDING: usize = MAX_KERNEL_FRAMES / 2;
/// Copies of the last frame that follow it; an energy filter also looks half an interval ahead.
const TRAILING_PADDING: usize = MAX_KERNEL_FRAMES / 2 + MAX_INTERVAL / 2;
/// The most corners with non-zero weight: those of the chequer kernel.
const MAX_CORNERS: usize = 9;

/// In `f32`, cancellation would destroy a small box at the end of a long clip.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct WideRow([f64; LANES]);

/// For each column and frame, the sum of all values in lower columns and earlier frames.
#[derive(Default)]
pub struct IntegralImage {
    sums: Vec<WideRow>,
    frame_count: usize,
}

impl IntegralImage {
    /// The number of frames of the longest clip.
    pub fn frame_count(&self) -> usize {
        self.frame_count
    }

    fn stride(&self) -> usize {
        LEADING_PADDING + self.frame_count + TRAILING_PADDING + 1
    }

    /// Integrates one row-major map per clip. Each has at least one frame of `column_count` values.
    pub fn load_maps(&mut self, maps: &[&[f32]], column_count: usize) {
        InstructionSet::detect().run(IntegrationKernel(self, maps, column_count));
    }

    /// Sets `outputs` to the weighted sum of the kernel's cell means, centred on `count` frames
    /// from `first_frame`, `interval` apart. `shape` must fit the maps.
    pub fn apply_kernel(
        &self,
        shape: &KernelShape,
        first_frame: usize,
        interval: usize,
        count: usize,
        outputs: &mut Vec<Row>,
    ) {
        outputs.resize(count, Row::ZERO);
        if count > 0 {
            InstructionSet::detect().run(BoxSumKernel {
                image: self,
                shape,
                first_frame,
                interval,
                outputs,
            });
        }
    }
}

/// A corner of a kernel's cells, with its weight in the integral image.
#[derive(Clone, Copy)]
struct Corner {
    band: usize,
    step: usize,
    weight: f64,
}

/// Returns the corners of `cells` that have a non-zero weight, padded with `None`.
const fn list_corners(cells: &[&[i8]]) -> [Option<Corner>; MAX_CORNERS] {
    /// Cells are numbered from 1, with a border of zeros.
    const fn get_cell(cells: &[&[i8]], band: usize, step: usize) -> i8 {
        let is_inside = 0 < band && band <= cells.len() && 0 < step && step <= cells[0].len();
        if is_inside {
            cells[band - 1][step - 1]
        } else {
            0
        }
    }
    let (mut corners, mut count, mut index) = ([None; MAX_CORNERS], 0, 0);
    let step_count = cells[0].len() + 1;
    while index < (cells.len() + 1) * step_count {
        let (band, step) = (index / step_count, index % step_count);
        let weight = get_cell(cells, band + 1, step + 1)
            - get_cell(cells, band, step + 1)
            - get_cell(cells, band + 1, step)
            + get_cell(cells, band, step);
        if weight != 0 {
            corners[count] = Some(Corner {
                band,
                step,
                weight: weight as f64,
            });
            count += 1;
        }
        index += 1;
    }
    corners
}

struct BoxSumKernel<'a> {
    image: &'a IntegralImage,
    shape: &'a KernelShape,
    first_frame: usize,
    interval: usize,
    outputs: &'a mut [Row],
}

impl Kernel for BoxSumKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        // With constant weights, the compiler removes the multiplications by ±1.
        match self.shape.kernel {
            0 => self.sum_corners::<V, 0>(),
            1 => self.sum_corners::<V, 1>(),
            2 => self.sum_corners::<V, 2>(),
            3 => self.sum_corners::<V, 3>(),
            4 => self.sum_corners::<V, 4>(),
            5 => self.sum_corners::<V, 5>(),
            _ => self.sum_corners::<V, { KERNELS.len() - 1 }>(),
        }
    }
}

impl BoxSumKernel<'_> {
    /// The order of the sum is fixed: bin edges of stored models can lie within its rounding error.
    #[inline(always)]
    fn sum_corners<V: Vector, const KERNEL: usize>(self) {
        let Self {
            image,
            shape,
            first_frame,
            interval,
            outputs,
        } = self;
        let corners = const { list_corners(KERNELS[KERNEL]) };
        let scale = 1.0 / (shape.cell_columns * shape.cell_frames) as f32;
        let origin = LEADING_PADDING + first_frame - shape.frame_count() / 2;
        let length = (outputs.len() - 1) * interval + 1;
        let mut sums = [&image.sums[..length]; MAX_CORNERS];
        for index in 0..MAX_CORNERS {
            if let Some(corner) = corners[index] {
                let column = shape.first_column + corner.band * shape.cell_columns;
                let frame = origin + corner.step * shape.cell_frames;
                sums[index] = &image.sums[column * image.stride() + frame..][..length];
            }
        }
        for (index, output) in outputs.iter_mut().enumerate() {
            // −0 is the identity of floating-point addition, so the compiler removes it.
            let (frame, mut sum) = (index * interval, V::Wide::splat(-0.0));
            for index in 0..MAX_CORNERS {
                if let Some(corner) = corners[index] {
                    sum = sum
                        + V::Wide::from_slice(&sums[index][frame].0)
                            * V::Wide::splat(corner.weight);
                }
            }
            *output = (V::narrow(sum) * scale).to_row();
        }
    }
}

struct IntegrationKernel<'a>(&'a mut IntegralImage, &'a [&'a [f32]], usize);

impl Kernel for IntegrationKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self(image, maps, column_count) = self;
        image.frame_count = maps.iter().map(|map| map.len()).max().unwrap_or(0) / column_count;
        let stride = image.stride();
        let sums = &mut image.sums;
        if sums.len() < (column_count + 1) * stride {
            sums.resize((column_count + 1) * stride, WideRow::default());
        }
        sums[..stride].fill(WideRow::default());
        for column in 1..=column_count {
            sums[column * stride] = WideRow::default();
        }
        let mut frame = vec![Row::ZERO; column_count];
        let mut totals = vec![V::Wide::splat(0.0); column_count];
        for index in 0..stride - 1 {
            if index == 0 || (LEADING_PADDING..LEADING_PADDING + image.frame_count).contains(&index)
            {
                let start = index.saturating_sub(LEADING_PADDING) * column_count;
                for (lane, map) in maps.iter().enumerate() {
                    let values = map.get(start..).unwrap_or_default();
                    for (row, &value) in frame.iter_mut().zip(values) {
                        row[lane] = value;
                    }
                }
            }
            let mut prefix_sum = V::Wide::splat(0.0);
            for (column, (row, total)) in frame.iter().zip(&mut totals).enumerate() {
                prefix_sum = prefix_sum + V::load(row).widen();
                *total = *total + prefix_sum;
                sums[(column + 1) * stride + index + 1] = WideRow(total.to_array());
            }
        }
    }
}
