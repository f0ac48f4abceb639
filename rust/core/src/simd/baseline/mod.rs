//! Vectors in the 128-bit registers that every 64-bit CPU has: SSE2 or NEON.
//!
//! Safety of every intrinsic here: it belongs to the target's baseline.

#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
#[cfg_attr(target_arch = "x86_64", path = "sse2.rs")]
mod intrinsics;

#[allow(clippy::wildcard_imports)]
use intrinsics::*;
use pulp::cast;

use super::vector::{LANES, Mask, Real, Row, SQRT_HALF_BITS, Vector, Wide};

#[derive(Clone, Copy)]
pub struct Baseline([F32Register; 4]);
#[derive(Clone, Copy)]
pub struct BaselineWide([F64Register; 8]);
#[derive(Clone, Copy)]
pub struct BaselineMask([MaskRegister; 4]);

impl_operators!(Baseline [0 1 2 3]: Add add add, Sub sub sub, Mul mul mul, Div div div);
impl_operators!(BaselineWide [0 1 2 3 4 5 6 7]:
    Add add add_wide, Sub sub sub_wide, Mul mul mul_wide, Div div div_wide);
impl_operators!(BaselineMask [0 1 2 3]: BitAnd bitand and, BitOr bitor or);
impl_scalar_operators!(Baseline);
impl_real!(Baseline [0 1 2 3]:
    min max add_integers sub_integers shift_left shift_right to_float to_integer splat_integer);
impl_wide!(BaselineWide [0 1 2 3 4 5 6 7]: and_not_wide, |low, high| zip_low_wide(low, high));

impl Vector for Baseline {
    type Mask = BaselineMask;
    type Wide = BaselineWide;

    elementwise_methods!(F32Register, [0 1 2 3]: and_not sqrt to_float to_integer);

    #[inline(always)]
    fn widen(self) -> BaselineWide {
        BaselineWide(cast(map_registers!(i in [0 1 2 3] => widen(self.0[i]))))
    }

    #[inline(always)]
    fn lt(self, other: Self) -> BaselineMask {
        BaselineMask(map_registers!(i in [0 1 2 3] => less(self.0[i], other.0[i])))
    }

    #[inline(always)]
    fn le(self, other: Self) -> BaselineMask {
        BaselineMask(map_registers!(i in [0 1 2 3] => less_or_equal(self.0[i], other.0[i])))
    }

    #[inline(always)]
    fn eq(self, other: Self) -> BaselineMask {
        BaselineMask(map_registers!(i in [0 1 2 3] => equal(self.0[i], other.0[i])))
    }

    #[inline(always)]
    fn select(mask: BaselineMask, if_true: Self, if_false: Self) -> Self {
        Self(map_registers!(i in [0 1 2 3] => select(mask.0[i], if_true.0[i], if_false.0[i])))
    }

    #[inline(always)]
    fn shift_in(self, previous: Self) -> Self {
        let lower = [previous.0[3], self.0[0], self.0[1], self.0[2]];
        Self(map_registers!(i in [0 1 2 3] => shift_in(self.0[i], lower[i])))
    }

    fn transpose(matrix: &mut [Self; LANES]) {
        let previous = *matrix;
        for (block_row, rows) in previous.as_chunks::<4>().0.iter().enumerate() {
            for block_column in 0..4 {
                let mut block = rows.map(|row| row.0[block_column]);
                for _ in 0..2 {
                    block = cast(map_registers!(i in [0 1] =>
                        [zip_low(block[i], block[i + 2]), zip_high(block[i], block[i + 2])]));
                }
                for (row, register) in matrix[4 * block_column..].iter_mut().zip(block) {
                    row.0[block_row] = register;
                }
            }
        }
    }
}

impl std::ops::Not for BaselineMask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(map_registers!(i in [0 1 2 3] => xor(self.0[i], cast([u32::MAX; 4]))))
    }
}

impl Mask for BaselineMask {
    #[inline(always)]
    fn from_bits(bits: u16) -> Self {
        Self(map_registers!(i in [0 1 2 3] => {
            let lanes = [1 << (4 * i), 2 << (4 * i), 4 << (4 * i), 8_i32 << (4 * i)];
            has_bit(splat_integer(bits.into()), cast(lanes))
        }))
    }

    #[inline(always)]
    fn bits(self) -> u16 {
        let [a, b, c, d] = map_registers!(i in [0 1 2 3] => bits(self.0[i]) << (4 * i));
        (a | b | c | d) as u16
    }
}
