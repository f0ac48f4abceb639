//! The operations that every instruction set provides.

use std::ops::{Add, BitAnd, BitOr, Deref, DerefMut, Div, Mul, Not, Sub};

/// Values in a [`Vector`], whatever the width of the CPU's registers.
pub const LANES: usize = 16;

/// A [`Vector`] in memory: one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub struct Row(pub [f32; LANES]);

impl Row {
    /// All zeros.
    pub const ZERO: Self = Self([0.0; LANES]);

    /// Copies the first [`LANES`] values, padded with zeros if there are fewer.
    #[inline(always)]
    pub fn from_prefix(values: &[f32]) -> Self {
        match values.first_chunk() {
            Some(&chunk) => Self(chunk),
            None => Self(std::array::from_fn(|lane| {
                values.get(lane).copied().unwrap_or(0.0)
            })),
        }
    }
}

impl Deref for Row {
    type Target = [f32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Arithmetic shared by `f32` and vectors of `f32`.
pub trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
    + Div<f32, Output = Self>
{
    /// `value` in every lane.
    fn splat(value: f32) -> Self;
    /// The minimum; `other` if either is NaN.
    #[must_use]
    fn simd_min(self, other: Self) -> Self;
    /// The maximum; `other` if either is NaN.
    #[must_use]
    fn simd_max(self, other: Self) -> Self;
    /// Splits a positive normal number into a mantissa in √½..√2 and a power of two.
    fn split_exponent(self) -> (Self, Self);
    /// Multiplies by two to the integer `power`. The result must be a normal number.
    #[must_use]
    fn ldexp(self, power: Self) -> Self;
}

/// The bits of √½, where [`Real::split_exponent`] moves to the next power.
pub(super) const SQRT_HALF_BITS: i32 = 0x3f35_04f3;

/// One boolean per lane.
pub trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    /// Lane `i` from bit `i`.
    fn from_bits(bits: u16) -> Self;
    /// Bit `i` from lane `i`.
    fn bits(self) -> u16;
}

/// [`LANES`] values of `f64`.
pub trait Wide:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// `value` in every lane.
    fn splat(value: f64) -> Self;
    /// Reads the first [`LANES`] values.
    fn from_slice(values: &[f64]) -> Self;
    /// Copies the lanes to an array.
    fn to_array(self) -> [f64; LANES];
    /// The absolute value.
    #[must_use]
    fn abs(self) -> Self;
    /// Reads the even-indexed elements of the first `2 * LANES`.
    fn from_even_elements(values: &[f64]) -> Self;
}

/// [`LANES`] values of `f32`.
pub trait Vector: Real {
    /// The result of a comparison.
    type Mask: Mask;
    /// The same lanes in `f64`.
    type Wide: Wide;

    /// The number of CPU registers in one vector.
    const REGISTER_COUNT: usize;

    /// Broadcasts one register's part of `row` to every register. The compiler merges the identical
    /// copies, so kernels that would spill whole vectors can process one register at a time.
    fn load_register(row: &Row, register: usize) -> Self;
    /// The inverse of [`Self::load_register`].
    fn store_register(self, row: &mut Row, register: usize);
    /// Reads a row.
    fn load(row: &[f32; LANES]) -> Self;
    /// Copies the lanes to a row.
    fn to_row(self) -> Row;
    /// Converts to `f64`.
    fn widen(self) -> Self::Wide;
    /// The absolute value.
    #[must_use]
    fn abs(self) -> Self;
    /// The square root.
    #[must_use]
    fn sqrt(self) -> Self;
    /// Rounds toward zero, for values that fit an `i32`.
    #[must_use]
    fn trunc(self) -> Self;
    /// `self < other`.
    fn lt(self, other: Self) -> Self::Mask;
    /// `self <= other`.
    fn le(self, other: Self) -> Self::Mask;
    /// `self == other`.
    fn eq(self, other: Self) -> Self::Mask;
    /// `if_true` where `mask` holds and `if_false` elsewhere.
    fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self;
    /// Shifts each value up one lane; lane 0 takes the last lane of `previous`.
    #[must_use]
    fn shift_in(self, previous: Self) -> Self;
    /// Transposes rows and lanes in place.
    fn transpose(matrix: &mut [Self; LANES]);

    /// Rounds to `f32`.
    #[inline(always)]
    fn narrow(wide: Self::Wide) -> Self {
        let mut row = Row::ZERO;
        for (narrow, wide) in row.iter_mut().zip(wide.to_array()) {
            *narrow = wide as f32;
        }
        Self::load(&row)
    }

    /// All zeros.
    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// Reads the first [`LANES`] values.
    #[inline(always)]
    fn from_slice(values: &[f32]) -> Self {
        Self::load(
            values
                .first_chunk()
                .expect("values has at least LANES elements"),
        )
    }

    /// The minimum over the lanes.
    #[inline(always)]
    fn reduce_min(self) -> f32 {
        let mut lanes = self.to_row();
        for half in [8, 4, 2, 1] {
            for lane in 0..half {
                lanes[lane] = lanes[lane].simd_min(lanes[lane + half]);
            }
        }
        lanes[0]
    }

    /// `self > other`.
    #[inline(always)]
    fn gt(self, other: Self) -> Self::Mask {
        other.lt(self)
    }

    /// `self >= other`.
    #[inline(always)]
    fn ge(self, other: Self) -> Self::Mask {
        other.le(self)
    }

    /// `self` where `mask` holds and 0 elsewhere.
    #[inline(always)]
    #[must_use]
    fn zero_unless(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, Self::zero())
    }

    /// Assigns `value` where `mask` holds.
    #[inline(always)]
    fn set_where(&mut self, mask: Self::Mask, value: Self) {
        *self = Self::select(mask, value, *self);
    }

    /// Adds 1 where `mask` holds.
    #[inline(always)]
    fn increment_where(&mut self, mask: Self::Mask) {
        *self = *self + Self::splat(1.0).zero_unless(mask);
    }
}
