//! The fifteen descriptors of spectral shape. None of them counts the bin at 0 Hz.

use std::array::from_fn;
use std::f32::consts::LOG2_E;
use std::sync::LazyLock;

use super::spectrum::{BIN_HZ, NYQUIST_BIN, ShortSpectrum};
use crate::simd::{LANES, Mask, Row, Vector, ln};

const BIN_COUNT: f32 = NYQUIST_BIN as f32;
const BIN_WIDTH: f32 = BIN_HZ as f32;

/// The descriptors, in the order of their columns.
#[inline(always)]
pub fn compute_shape_descriptors<V: Vector>(
    power: &ShortSpectrum,
    flux: &mut SpectralFlux,
) -> [V; 15] {
    let sums = PowerSums::<V>::new(power);
    let [roll_off_25, roll_off_50, roll_off_75, roll_off_90] = compute_roll_offs(power, sums.total);
    let [centroid, variance, skewness, kurtosis] = compute_moments(power, &sums);
    [
        compute_band_energy(power, 250.0, 650.0),
        compute_band_energy(power, 1000.0, 4000.0),
        roll_off_25,
        roll_off_50,
        roll_off_75,
        roll_off_90,
        flux.compute_flux(power),
        centroid,
        compute_entropy(power, sums.total),
        variance,
        skewness,
        kurtosis,
        compute_slope(&sums),
        divide_or_zero(sums.sharpness_weighted, sums.total),
        compute_harmonicity(power),
    ]
}

/// Zwicker's sharpness weight of each bin, on Traunmüller's Bark scale.
static SHARPNESS_WEIGHTS: LazyLock<[f32; NYQUIST_BIN]> = LazyLock::new(|| {
    from_fn(|index| {
        let bark = match 26.81 / (1.0 + 1960.0 / ((index + 1) as f64 * BIN_HZ)) - 0.53 {
            low if low < 2.0 => 0.85 * low + 0.3,
            high if high > 20.1 => 1.22 * high - 4.422,
            middle => middle,
        };
        (0.11 * bark * (1.0 + ((bark - 16.0).max(0.0) / 4.0).powf(1.584_962_5))) as f32
    })
});

/// Unweighted and weighted sums of the power.
struct PowerSums<V> {
    total: V,
    bin_weighted: V,
    sharpness_weighted: V,
}

impl<V: Vector> PowerSums<V> {
    #[inline(always)]
    fn new(power: &ShortSpectrum) -> Self {
        let (mut total, mut bin_weighted, mut sharpness_weighted) =
            (V::zero(), V::zero(), V::zero());
        // Summing from the highest bin adds the small terms first.
        for (row, &weight) in power[1..].iter().zip(&*SHARPNESS_WEIGHTS).rev() {
            total = total + V::load(row);
            bin_weighted = bin_weighted + total;
            sharpness_weighted = sharpness_weighted + V::load(row) * weight;
        }
        Self {
            total,
            bin_weighted,
            sharpness_weighted,
        }
    }
}

/// Returns 0 where the denominator is 0.
#[inline(always)]
fn divide_or_zero<V: Vector>(numerator: V, denominator: V) -> V {
    (numerator / denominator).zero_unless(denominator.gt(V::zero()))
}

/// Quirk: the fraction of the upper edge weights the bin below that edge.
#[inline(always)]
fn compute_band_energy<V: Vector>(power: &ShortSpectrum, low_hz: f64, high_hz: f64) -> V {
    let (low, high) = (low_hz / BIN_HZ, high_hz / BIN_HZ);
    let last_weight = if high.fract() == 0.0 {
        1.0
    } else {
        high.fract()
    };
    let mut sum = V::load(&power[high as usize]) * last_weight as f32;
    for row in power[low as usize + 1..high as usize].iter().rev() {
        sum = sum + V::load(row);
    }
    (sum + V::load(&power[low as usize]) * (1.0 - low.fract()) as f32) / BIN_COUNT
}

/// The frequencies below which 25, 50, 75 and 90 % of the power lie.
#[inline(always)]
fn compute_roll_offs<V: Vector>(power: &ShortSpectrum, total: V) -> [V; 4] {
    let limits = [total * 0.25, total * 0.5, total * 0.75, total * 0.9];
    let mut edges = [V::splat(BIN_WIDTH); 4];
    let mut sum = V::zero();
    for rows in power[1..].chunks(LANES) {
        for row in rows {
            sum = sum + V::load(row);
            for (edge, &limit) in edges.iter_mut().zip(&limits) {
                edge.set_where(sum.lt(limit), *edge + BIN_WIDTH);
            }
        }
        if sum.lt(limits[3]).bits() == 0 {
            break;
        }
    }
    edges
}

/// Centroid, variance, skewness and kurtosis.
#[inline(always)]
fn compute_moments<V: Vector>(power: &ShortSpectrum, sums: &PowerSums<V>) -> [V; 4] {
    let centroid = divide_or_zero(sums.bin_weighted, sums.total);
    let (mut second, mut third, mut fourth) = (V::zero(), V::zero(), V::zero());
    let mut bin = V::splat(BIN_COUNT);
    for row in power[1..].iter().rev() {
        let distance = bin - centroid;
        let square = distance * distance;
        let weighted = square * V::load(row);
        second = second + weighted;
        third = third + weighted * distance;
        fourth = fourth + weighted * square;
        bin = bin - 1.0;
    }
    let variance = divide_or_zero(second, sums.total);
    [
        centroid * BIN_WIDTH,
        variance * (BIN_WIDTH * BIN_WIDTH),
        divide_or_zero(third, second * variance.sqrt()),
        divide_or_zero(fourth, second * variance),
    ]
}

/// Quirk: each bin's power is floored, but the total uses the unfloored values.
#[inline(always)]
fn compute_entropy<V: Vector>(power: &ShortSpectrum, total: V) -> V {
    const FLOOR: f32 = 1e-7;
    // In silence each probability is the `f64` floor over the `f32` floor, which is not exactly 1.
    let silent_probability = 1e-7 / f64::from(FLOOR);
    let silence = (-silent_probability * silent_probability.log2()) as f32 * BIN_COUNT;
    let scale = V::splat(1.0) / total.simd_max(V::splat(FLOOR));
    let mut sum = V::zero();
    for row in power[1..].iter().rev() {
        let probability = V::load(row).simd_max(V::splat(FLOOR)) * scale;
        sum = sum - probability * ln(probability);
    }
    V::select(total.gt(V::splat(FLOOR)), sum * LOG2_E, V::splat(silence))
}

/// Quirk: the least-squares slope of linear power, times one less than the number of bins.
#[inline(always)]
fn compute_slope<V: Vector>(sums: &PowerSums<V>) -> V {
    (sums.bin_weighted - sums.total * BIN_COUNT.midpoint(1.0))
        * (12.0 / (BIN_COUNT * (BIN_COUNT + 1.0) * BIN_WIDTH))
}

/// The mean absolute difference in power between successive extrema.
#[inline(always)]
fn compute_harmonicity<V: Vector>(power: &ShortSpectrum) -> V {
    let (mut sum, mut previous) = (V::zero(), V::zero());
    let mut has_extremum = V::Mask::from_bits(0);
    for [a, b, middle, c, d] in power[1..].array_windows() {
        let (a, b, middle, c, d) = (
            V::load(a),
            V::load(b),
            V::load(middle),
            V::load(c),
            V::load(d),
        );
        let is_extremum = middle.gt(a.simd_max(b).simd_max(c.simd_max(d)))
            | middle.lt(a.simd_min(b).simd_min(c.simd_min(d)));
        sum.set_where(is_extremum & has_extremum, sum + (middle - previous).abs());
        previous.set_where(is_extremum, middle);
        has_extremum = has_extremum | is_extremum;
    }
    sum / (2.0 * BIN_COUNT)
}

/// The RMS change of the magnitudes from one frame to the next.
pub struct SpectralFlux {
    /// The magnitudes of the previous block.
    previous_magnitudes: Vec<Row>,
    /// A bit mask of the lanes that have a previous frame.
    has_predecessor: u16,
}

impl SpectralFlux {
    pub fn new() -> Self {
        Self {
            previous_magnitudes: vec![Row::ZERO; NYQUIST_BIN],
            has_predecessor: !1,
        }
    }

    #[inline(always)]
    fn compute_flux<V: Vector>(&mut self, power: &ShortSpectrum) -> V {
        let mut sum = V::zero();
        for (row, previous) in power[1..].iter().zip(&mut self.previous_magnitudes) {
            let current = V::load(row).sqrt();
            let change = current - current.shift_in(V::load(previous));
            *previous = current.to_row();
            sum = sum + change * change;
        }
        let has_predecessor = std::mem::replace(&mut self.has_predecessor, u16::MAX);
        (sum / BIN_COUNT)
            .sqrt()
            .zero_unless(V::Mask::from_bits(has_predecessor))
    }
}
