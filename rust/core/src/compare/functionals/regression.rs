//! The least-squares line and parabola through a contour, relative to its range, and its centroid.

use super::batch::ContourBatch;
use super::scalar::{apply_soft_limit, map_lanes};
use crate::simd::{Row, Vector, Wide};

/// Slopes are given per `unit` frames.
#[inline(always)]
pub fn compute_regression<V: Vector>(batch: &ContourBatch<V>, unit: f32) -> [Row; 8] {
    let [
        mut time,
        mut linear,
        mut quadratic,
        mut squares,
        mut magnitude_sum,
        mut moment,
    ] = [V::Wide::splat(0.0); 6];
    for (index, x) in batch.iter_rows() {
        let (deviation, magnitude) = (batch.get_deviation(index, x), x.abs().widen());
        let weighted = deviation * time;
        linear = linear + weighted;
        quadratic = quadratic + weighted * time;
        squares = squares + deviation * deviation;
        (magnitude_sum, moment) = (magnitude_sum + magnitude, moment + magnitude * time);
        time = time + V::Wide::splat(1.0);
    }
    let (linear, quadratic, squares) =
        (linear.to_array(), quadratic.to_array(), squares.to_array());
    let (magnitude_sum, moment) = (magnitude_sum.to_array(), moment.to_array());
    let (length, mean) = (batch.length.to_row(), batch.mean.to_row());
    let (min, range) = (batch.min.to_row(), batch.range().to_row());
    map_lanes(|lane| {
        let count = f64::from(length[lane]);
        let mut values = [0.0; 8];
        if range[lane] > 0.0 {
            let fit = PolynomialFit::new(
                count,
                mean[lane].into(),
                linear[lane],
                quadratic[lane],
                squares[lane],
            );
            values[..7].copy_from_slice(&fit.normalise_by_range(min[lane], range[lane], unit));
        }
        if magnitude_sum[lane] > 0.0 {
            values[7] = (moment[lane] / (count * magnitude_sum[lane])) as f32;
        }
        values
    })
}

/// Coefficients from the highest power down, and mean squared residuals.
struct PolynomialFit {
    line: [f64; 2],
    line_error: f64,
    parabola: [f64; 3],
    parabola_error: f64,
}

impl PolynomialFit {
    /// Projects on orthogonal polynomials, given the sums of the deviations from the mean times
    /// the frame number, times its square, and times themselves.
    fn new(count: f64, mean: f64, linear: f64, quadratic: f64, squares: f64) -> Self {
        let (mean_time, time_variance) = ((count - 1.0) / 2.0, (count * count - 1.0) / 12.0);
        let slope = linear / (count * time_variance);
        let line = [slope, mean - slope * mean_time];
        let line_error = squares / count - slope * slope * time_variance;
        if count < 3.0 {
            return Self {
                line,
                line_error,
                parabola: [0.0; 3],
                parabola_error: squares / count + mean * mean,
            };
        }
        let norm = time_variance * (count * count - 4.0) / 15.0;
        let curvature = (quadratic - 2.0 * mean_time * linear) / (count * norm);
        Self {
            line,
            line_error,
            parabola: [
                curvature,
                slope - 2.0 * curvature * mean_time,
                line[1] + curvature * (mean_time * mean_time - time_variance),
            ],
            parabola_error: line_error - curvature * curvature * norm,
        }
    }

    fn normalise_by_range(&self, min: f32, range: f32, unit: f32) -> [f32; 7] {
        let limit_slope =
            |value: f64, limit: f32| apply_soft_limit(value as f32, limit, limit + 0.01) / range;
        let normalise_offset = |value: f64| ((value - f64::from(min)) / f64::from(range)) as f32;
        let normalise_error = |value: f64| (value.max(0.0) / f64::from(range).powi(2)) as f32;
        let limit = range / 10.0;
        [
            unit * limit_slope(self.line[0], limit),
            normalise_offset(self.line[1]),
            normalise_error(self.line_error),
            unit * unit * limit_slope(self.parabola[0], limit.sqrt()),
            unit * limit_slope(self.parabola[1], limit),
            normalise_offset(self.parabola[2]),
            normalise_error(self.parabola_error),
        ]
    }
}
