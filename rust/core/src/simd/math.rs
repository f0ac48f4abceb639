//! Branch-free logarithm and exponential for `f32` and vectors.

use std::f32::consts::LOG2_E;

use super::vector::{Real, SQRT_HALF_BITS, Vector, Wide};

/// ln 2 in two parts; the first times any exponent is exact.
const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);

/// The natural logarithm of a positive normal number, within 2 units in the last place.
#[inline(always)]
pub fn ln<R: Real>(x: R) -> R {
    let (mantissa, power) = x.split_exponent();
    // ln m = 2 artanh s, by its series.
    let excess = mantissa - 1.0;
    let s = excess / (mantissa + 1.0);
    let z = s * s;
    let tail = (((z * (2.0 / 9.0) + 2.0 / 7.0) * z + 2.0 / 5.0) * z + 2.0 / 3.0) * z;
    (excess - (s * (excess - tail) - power * LN_2.1)) + power * LN_2.0
}

/// e to the `x`, within 2 units in the last place. `x` is clamped to ±86.
#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    // Adding 1.5 × 2²³ rounds to the nearest integer.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    let x = x.simd_max(R::splat(-86.0)).simd_min(R::splat(86.0));
    let power = (x * LOG2_E + ROUNDING_BIAS) - ROUNDING_BIAS;
    let r = (x - power * LN_2.0) - power * LN_2.1;
    let high = ((r * (1.0 / 5040.0) + 1.0 / 720.0) * r + 1.0 / 120.0) * r + 1.0 / 24.0;
    (((high * r + 1.0 / 6.0) * r + 0.5) * (r * r) + r + 1.0).ldexp(power)
}

/// e to the `x`, evaluated in `f64` as (e^(x/64))^64. Correctly rounded except within 10⁻¹² of a tie
/// for |x| ≤ 4; within one unit in the last place for |x| ≤ 16.
#[inline(always)]
pub fn exp_precise<V: Vector>(x: V) -> V {
    let reduced = (x * (1.0 / 64.0)).widen();
    let mut result = V::Wide::splat(1.0 / 5040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        result = result * reduced + V::Wide::splat(1.0 / factorial);
    }
    for _ in 0..6 {
        result = result * result;
    }
    V::narrow(result)
}

impl Real for f32 {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn simd_min(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    #[inline(always)]
    fn simd_max(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[inline(always)]
    fn split_exponent(self) -> (Self, Self) {
        let bits = self.to_bits() as i32;
        let power = bits.wrapping_sub(SQRT_HALF_BITS) >> 23;
        (
            Self::from_bits(bits.wrapping_sub(power << 23) as u32),
            power as f32,
        )
    }

    #[inline(always)]
    fn ldexp(self, power: Self) -> Self {
        // The sum's low bits are the power; a cast would saturate, which does not vectorise.
        let shifted = (power + 12_582_912.0).to_bits() << 23;
        Self::from_bits(self.to_bits().wrapping_add(shifted))
    }
}

#[cfg(test)]
mod tests {
    use super::{exp, ln};

    fn assert_close(actual: f32, expected: f64) {
        let error = (f64::from(actual) - expected).abs();
        assert!(
            error <= 2.0 * f64::from(f32::EPSILON) * expected.abs(),
            "{actual} for {expected}"
        );
    }

    #[test]
    fn ln_matches_std() {
        for bits in (f32::MIN_POSITIVE.to_bits()..f32::MAX.to_bits()).step_by(9973) {
            let x = f32::from_bits(bits);
            assert_close(ln(x), f64::from(x).ln());
        }
        assert_eq!(ln(1.0_f32), 0.0);
    }

    #[test]
    fn exp_matches_std() {
        for step in -86_000..=86_000 {
            let x = step as f32 / 1000.0;
            assert_close(exp(x), f64::from(x).exp());
        }
    }
}
