//! Means, flatness and central moments.

use super::batch::ContourBatch;
use super::scalar::map_lanes;
use crate::simd::{LANES, Row, Vector, Wide, ln};

/// Rows that are summed in `f32` before accumulating in `f64`. The product of this many mantissas
/// stays in range.
const CHUNK_ROWS: usize = 64;

/// The sum of `term` over each contour, for a `term` that maps 0 to 0.
#[inline(always)]
fn sum_terms<V: Vector>(batch: &ContourBatch<V>, term: impl Fn(V) -> V) -> [f64; LANES] {
    let mut total = V::Wide::splat(0.0);
    for rows in batch.rows.chunks(CHUNK_ROWS) {
        let mut sum = V::zero();
        for row in rows {
            sum = sum + term(V::load(row));
        }
        total = total + sum.widen();
    }
    total.to_array()
}

/// The geometric mean of the non-zero magnitudes over the mean of all; 1 if all are zero.
#[inline(always)]
pub fn compute_flatness<V: Vector>(batch: &ContourBatch<V>) -> Row {
    let (mut logarithms, mut magnitudes) = (V::Wide::splat(0.0), V::Wide::splat(0.0));
    let mut count = V::zero();
    for rows in batch.rows.chunks(CHUNK_ROWS) {
        let (mut product, mut exponents, mut sum) = (V::splat(1.0), V::zero(), V::zero());
        for row in rows {
            let magnitude = V::load(row).abs();
            let is_non_zero = magnitude.ge(V::splat(f32::MIN_POSITIVE));
            let (mantissa, exponent) =
                V::select(is_non_zero, magnitude, V::splat(1.0)).split_exponent();
            (product, exponents, sum) = (product * mantissa, exponents + exponent, sum + magnitude);
            count.increment_where(is_non_zero);
        }
        logarithms = logarithms
            + ln(product).widen()
            + exponents.widen() * V::Wide::splat(std::f64::consts::LN_2);
        magnitudes = magnitudes + sum.widen();
    }
    let (logarithms, magnitudes) = (logarithms.to_array(), magnitudes.to_array());
    let (count, length) = (count.to_row(), batch.length.to_row());
    map_lanes(|lane| {
        let geometric = (logarithms[lane] / f64::from(count[lane])).exp();
        let arithmetic = magnitudes[lane] / f64::from(length[lane]);
        [if count[lane] == 0.0 {
            1.0
        } else {
            (geometric / arithmetic) as f32
        }]
    })[0]
}

#[inline(always)]
pub fn compute_positive_mean<V: Vector>(batch: &ContourBatch<V>) -> Row {
    let total = sum_terms(
        batch,
        #[inline(always)]
        |x| x.simd_max(V::zero()),
    );
    let count = sum_terms(
        batch,
        #[inline(always)]
        |x| V::splat(1.0).zero_unless(x.gt(V::zero())),
    );
    map_lanes(|lane| [(total[lane] / count[lane].max(1.0)) as f32])[0]
}

#[inline(always)]
pub fn compute_quadratic_mean<V: Vector>(batch: &ContourBatch<V>) -> Row {
    let (squares, length) = (
        sum_terms(
            batch,
            #[inline(always)]
            |x| x * x,
        ),
        batch.length.to_row(),
    );
    map_lanes(|lane| [(squares[lane] / f64::from(length[lane])).sqrt() as f32])[0]
}

/// Standard deviation, skewness and kurtosis (3 for a normal distribution).
#[inline(always)]
pub fn compute_moments<V: Vector>(batch: &ContourBatch<V>) -> [Row; 3] {
    let [mut second, mut third, mut fourth] = [V::Wide::splat(0.0); 3];
    for (index, x) in batch.iter_rows() {
        let deviation = batch.get_deviation(index, x);
        let square = deviation * deviation;
        second = second + square;
        third = third + square * deviation;
        fourth = fourth + square * square;
    }
    let (sums, length) = (
        [second.to_array(), third.to_array(), fourth.to_array()],
        batch.length.to_row(),
    );
    map_lanes(|lane| {
        let [variance, third, fourth] = [0, 1, 2].map(|k| sums[k][lane] / f64::from(length[lane]));
        if variance == 0.0 {
            return [0.0; 3];
        }
        let deviation = variance.sqrt();
        [
            deviation,
            third / (variance * deviation),
            fourth / (variance * variance),
        ]
        .map(|x| x as f32)
    })
}
