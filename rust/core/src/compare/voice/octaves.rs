//! The spectrum on an octave scale, ready for sub-harmonic summation (Hermes 1988).

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

use super::spectrum::{FFT_SIZE, LongSpectrum, POINT_COUNT};
use crate::RATE;
use crate::simd::{Mask, Row, Vector};

const LAST_POINT: usize = POINT_COUNT - 1;
/// The frequency of point 0.
pub const MIN_HZ: f64 = 25.0;
/// Octaves from point 0 to the last point, at 8 kHz: log₂ 320.
pub const OCTAVE_COUNT: f64 = std::f64::consts::LOG2_10 + 5.0;
/// Quirk: this divides the number of points, not the number of steps.
pub const POINTS_PER_OCTAVE: f64 = POINT_COUNT as f64 / OCTAVE_COUNT;

/// Converts power to magnitude, zeroes bins more than two bins from a peak, and smooths.
///
/// The result is scaled by 4, which the spline's weights compensate.
#[inline(always)]
pub fn enhance_peaks<V: Vector>(spectrum: &mut LongSpectrum) {
    // One bit per lane, with two entries of padding at each end.
    let mut peaks = [0_u16; POINT_COUNT + 4];
    let mut current = V::load(&spectrum[0]).sqrt();
    spectrum[0] = current.to_row();
    let mut was_rising = u16::MAX;
    for bin in 0..LAST_POINT {
        let next = V::load(&spectrum[bin + 1]).sqrt();
        spectrum[bin + 1] = next.to_row();
        let is_rising = next.gt(current).bits();
        peaks[bin + 2] = was_rising & !is_rising;
        (current, was_rising) = (next, is_rising);
    }
    peaks[2] = V::load(&spectrum[0]).gt(V::load(&spectrum[1])).bits();
    peaks[LAST_POINT + 2] = was_rising;

    let retained = find_retained_bins(&peaks);
    let (mut previous, mut current) = (V::zero(), V::load(&spectrum[0]));
    for bin in 0..LAST_POINT {
        let next = V::load(&spectrum[bin + 1]).zero_unless(V::Mask::from_bits(retained[bin + 1]));
        spectrum[bin] = ((previous + next) + (current + current)).to_row();
        (previous, current) = (current, next);
    }
    spectrum[LAST_POINT] = (current * 4.0).to_row();
}

/// Returns lane masks of the bins near a peak, below the first peak or above the last.
#[inline(always)]
fn find_retained_bins(peaks: &[u16; POINT_COUNT + 4]) -> [u16; POINT_COUNT] {
    let mut retained = [0; POINT_COUNT];
    for (bin, lanes) in retained.iter_mut().enumerate() {
        *lanes = peaks[bin] | peaks[bin + 1] | peaks[bin + 2] | peaks[bin + 3] | peaks[bin + 4];
    }
    let mut has_peak = 0;
    for bin in (0..POINT_COUNT).rev() {
        retained[bin] |= !has_peak;
        has_peak |= peaks[bin + 2];
        if has_peak == u16::MAX {
            break;
        }
    }
    let (mut has_one_peak, mut has_two_peaks) = (0, 0);
    for bin in 0..POINT_COUNT {
        retained[bin] |= !has_one_peak;
        has_two_peaks |= has_one_peak & peaks[bin + 2];
        has_one_peak |= peaks[bin + 2];
        if has_two_peaks == u16::MAX {
            return retained;
        }
    }
    // Quirk: a spectrum with a single peak keeps its first three bins and nothing else.
    let single = has_one_peak & !has_two_peaks;
    for (bin, lanes) in retained.iter_mut().enumerate() {
        *lanes = if bin < 3 {
            *lanes | single
        } else {
            *lanes & !single
        };
    }
    retained
}

/// A natural cubic spline whose knots are the bins, with its tridiagonal system factored.
struct OctaveSpline {
    knots: [SplineKnot; POINT_COUNT],
    points: [SplinePoint; POINT_COUNT],
}

struct SplinePoint {
    /// The knot below the point, and the fractional distance to the next knot.
    bin: usize,
    fraction: f32,
    /// The weights of the curvatures at those two knots.
    curvature_weights: [f32; 2],
    auditory_weight: f32,
}

#[derive(Clone, Copy, Default)]
struct SplineKnot {
    /// The reciprocal of the distance to the next knot.
    inverse_width: f32,
    /// The reciprocal of the pivot.
    inverse_pivot: f32,
    /// The factors of forward elimination and back substitution.
    lower_factor: f32,
    upper_factor: f32,
}

static SPLINE: LazyLock<OctaveSpline> = LazyLock::new(|| {
    let bin_hz = RATE as f64 / FFT_SIZE as f64;
    let get_octave = |bin: usize| (bin as f64).max(0.5).log2();
    let get_width = |bin: usize| get_octave(bin + 1) - get_octave(bin);
    let mut upper_factor = 0.0;
    let knots = from_fn(|bin| {
        let inverse_width = get_width(bin).recip() as f32;
        if bin == 0 {
            return SplineKnot {
                inverse_width,
                ..SplineKnot::default()
            };
        }
        let pivot = 2.0 * (get_width(bin - 1) + get_width(bin)) - get_width(bin - 1) * upper_factor;
        upper_factor = get_width(bin) / pivot;
        let lower_factor = (get_width(bin - 1) / pivot) as f32;
        SplineKnot {
            inverse_width,
            inverse_pivot: pivot.recip() as f32,
            lower_factor,
            upper_factor: upper_factor as f32,
        }
    });
    let points = from_fn(|point| {
        let position = (MIN_HZ / bin_hz).log2() + point as f64 * OCTAVE_COUNT / LAST_POINT as f64;
        let bin = (position.exp2() as usize).min(LAST_POINT - 1);
        let fraction = (position - get_octave(bin)) / get_width(bin);
        let get_curvature_weight =
            |fraction: f64| (fraction.powi(3) - fraction) * get_width(bin).powi(2);
        let octaves_up = (point + 2) as f64 / POINTS_PER_OCTAVE - 1.3_f64.log2();
        let auditory_weight = 0.5 + (3.0 * octaves_up).atan() / PI;
        SplinePoint {
            bin,
            fraction: fraction as f32,
            curvature_weights: [
                get_curvature_weight(1.0 - fraction) as f32,
                get_curvature_weight(fraction) as f32,
            ],
            auditory_weight: (auditory_weight / 4.0) as f32,
        }
    });
    OctaveSpline { knots, points }
});

/// Writes the weighted octave-scale spectrum to the start of `scratch`, which holds two spectra.
#[inline(always)]
pub fn resample_to_octaves<V: Vector>(values: &LongSpectrum, scratch: &mut [Row]) {
    let OctaveSpline { knots, points } = &*SPLINE;
    let (resampled, scratch) = scratch.split_at_mut(POINT_COUNT);
    // A sixth of the second derivative.
    let curvatures = &mut scratch[..POINT_COUNT];
    let (mut slope, mut curvature) = (V::zero(), V::zero());
    for (bin, knot) in knots[..LAST_POINT].iter().enumerate() {
        let next = (V::load(&values[bin + 1]) - V::load(&values[bin])) * knot.inverse_width;
        curvature = (next - slope) * knot.inverse_pivot - curvature * knot.lower_factor;
        curvatures[bin] = curvature.to_row();
        slope = next;
    }
    // Back substitution evaluates each point as soon as its two knots are solved.
    let (mut bin, mut lower, mut upper) = (LAST_POINT, V::zero(), V::zero());
    for (row, point) in resampled.iter_mut().zip(points).rev() {
        while bin > point.bin {
            bin -= 1;
            (lower, upper) = (
                V::load(&curvatures[bin]) - lower * knots[bin].upper_factor,
                lower,
            );
        }
        let (start, end) = (V::load(&values[bin]), V::load(&values[bin + 1]));
        let offset = (end - start) * point.fraction
            + (lower * point.curvature_weights[0] + upper * point.curvature_weights[1]);
        *row = ((start + offset).simd_max(V::zero()) * point.auditory_weight).to_row();
    }
}
