//! Vectors in AVX-512 and AVX2 registers.
//!
//! Safety of every intrinsic below: no code outside `simd` can name these types, and
//! [`super::InstructionSet`] hands one to a kernel only on a CPU that has its instructions.

#[allow(clippy::wildcard_imports)]
use std::arch::x86_64::*;

use pulp::cast;

use super::vector::{LANES, Mask, Real, Row, SQRT_HALF_BITS, Vector, Wide};

#[derive(Clone, Copy)]
pub struct Avx512([__m512; 1]);
#[derive(Clone, Copy)]
pub struct Avx512Wide([__m512d; 2]);
#[derive(Clone, Copy)]
pub struct Avx2([__m256; 2]);
#[derive(Clone, Copy)]
pub struct Avx2Wide([__m256d; 4]);
#[derive(Clone, Copy)]
pub struct Avx2Mask([__m256; 2]);

impl_operators!(Avx512 [0]:
    Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);
impl_operators!(Avx2 [0 1]:
    Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);
impl_operators!(Avx512Wide [0 1]: Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd,
    Div div _mm512_div_pd);
impl_operators!(Avx2Wide [0 1 2 3]: Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd,
    Div div _mm256_div_pd);
impl_operators!(Avx2Mask [0 1]: BitAnd bitand _mm256_and_ps, BitOr bitor _mm256_or_ps);
impl_scalar_operators!(Avx512);
impl_scalar_operators!(Avx2);

impl_real!(Avx512 [0]: _mm512_min_ps _mm512_max_ps _mm512_add_epi32 _mm512_sub_epi32 _mm512_slli_epi32
    _mm512_srai_epi32 _mm512_cvtepi32_ps _mm512_cvttps_epi32 _mm512_set1_epi32);
impl_real!(Avx2 [0 1]: _mm256_min_ps _mm256_max_ps _mm256_add_epi32 _mm256_sub_epi32 _mm256_slli_epi32
    _mm256_srai_epi32 _mm256_cvtepi32_ps _mm256_cvttps_epi32 _mm256_set1_epi32);

impl_wide!(Avx512Wide [0 1]: _mm512_andnot_pd,
    |low, high| _mm512_permutex2var_pd(low, cast([0_i64, 2, 4, 6, 8, 10, 12, 14]), high));
impl_wide!(Avx2Wide [0 1 2 3]: _mm256_andnot_pd,
    |low, high| _mm256_permute4x64_pd::<0b11_01_10_00>(_mm256_unpacklo_pd(low, high)));

macro_rules! comparison_methods {
    () => {
        #[inline(always)]
        fn lt(self, other: Self) -> Self::Mask {
            self.compare::<_CMP_LT_OQ>(other)
        }

        #[inline(always)]
        fn le(self, other: Self) -> Self::Mask {
            self.compare::<_CMP_LE_OQ>(other)
        }

        #[inline(always)]
        fn eq(self, other: Self) -> Self::Mask {
            self.compare::<_CMP_EQ_OQ>(other)
        }
    };
}

impl Mask for u16 {
    #[inline(always)]
    fn from_bits(bits: u16) -> Self {
        bits
    }

    #[inline(always)]
    fn bits(self) -> u16 {
        self
    }
}

impl Avx512 {
    #[inline(always)]
    fn compare<const PREDICATE: i32>(self, other: Self) -> u16 {
        unsafe { _mm512_cmp_ps_mask::<PREDICATE>(self.0[0], other.0[0]) }
    }
}

impl Vector for Avx512 {
    type Mask = u16;
    type Wide = Avx512Wide;

    elementwise_methods!(__m512, [0]: _mm512_andnot_ps _mm512_sqrt_ps _mm512_cvtepi32_ps _mm512_cvttps_epi32);
    comparison_methods!();

    #[inline(always)]
    fn widen(self) -> Avx512Wide {
        let low = unsafe { _mm512_castps512_ps256(self.0[0]) };
        let halves = [low, unsafe { _mm512_extractf32x8_ps::<1>(self.0[0]) }];
        Avx512Wide(map_registers!(i in [0 1] => _mm512_cvtps_pd(halves[i])))
    }

    #[inline(always)]
    fn shift_in(self, previous: Self) -> Self {
        Self(cast(unsafe {
            _mm512_alignr_epi32::<15>(cast(self.0), cast(previous.0))
        }))
    }

    #[inline(always)]
    fn select(mask: u16, if_true: Self, if_false: Self) -> Self {
        Self([unsafe { _mm512_mask_blend_ps(mask, if_false.0[0], if_true.0[0]) }])
    }

    #[inline(always)]
    fn transpose(matrix: &mut [Self; LANES]) {
        // Interleaving the two halves rotates each element's index by one bit; four rotations swap
        // its row and lane.
        let permutations: [__m512i; 2] = cast([
            [0_i32, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23],
            [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31],
        ]);
        for _ in 0..4 {
            *matrix = map_registers!(i in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] => Self([
                _mm512_permutex2var_ps(matrix[i / 2].0[0], permutations[i % 2], matrix[i / 2 + 8].0[0])
            ]));
        }
    }
}

impl Avx2 {
    #[inline(always)]
    fn compare<const PREDICATE: i32>(self, other: Self) -> Avx2Mask {
        Avx2Mask(map_registers!(i in [0 1] => _mm256_cmp_ps::<PREDICATE>(self.0[i], other.0[i])))
    }

    /// Transposes register `half` of eight rows.
    #[inline(always)]
    fn transpose_quarter(rows: &[Self], half: usize) -> [__m256; 8] {
        let mut rows = map_registers!(i in [0 1 2 3 4 5 6 7] => {
            let (upper, lower) = (rows[i % 4].0[half], rows[i % 4 + 4].0[half]);
            if i < 4 {
                _mm256_permute2f128_ps::<0x20>(upper, lower)
            } else {
                _mm256_permute2f128_ps::<0x31>(upper, lower)
            }
        });
        for _ in 0..2 {
            rows = map_registers!(i in [0 1 2 3 4 5 6 7] => {
                let first = i / 4 * 4 + i % 4 / 2;
                if i.is_multiple_of(2) {
                    _mm256_unpacklo_ps(rows[first], rows[first + 2])
                } else {
                    _mm256_unpackhi_ps(rows[first], rows[first + 2])
                }
            });
        }
        rows
    }
}

impl Vector for Avx2 {
    type Mask = Avx2Mask;
    type Wide = Avx2Wide;

    elementwise_methods!(__m256, [0 1]: _mm256_andnot_ps _mm256_sqrt_ps _mm256_cvtepi32_ps _mm256_cvttps_epi32);
    comparison_methods!();

    #[inline(always)]
    fn widen(self) -> Avx2Wide {
        let quarters: [__m128; 4] = cast(self.0);
        Avx2Wide(map_registers!(i in [0 1 2 3] => _mm256_cvtps_pd(quarters[i])))
    }

    #[inline(always)]
    fn shift_in(self, previous: Self) -> Self {
        let lower = [previous.0[1], self.0[0]];
        Self(cast(map_registers!(i in [0 1] => {
            let between = _mm256_permute2f128_ps::<0x21>(lower[i], self.0[i]);
            _mm256_alignr_epi8::<12>(cast(self.0[i]), cast(between))
        })))
    }

    #[inline(always)]
    fn zero_unless(self, mask: Avx2Mask) -> Self {
        Self(map_registers!(i in [0 1] => _mm256_and_ps(self.0[i], mask.0[i])))
    }

    #[inline(always)]
    fn select(mask: Avx2Mask, if_true: Self, if_false: Self) -> Self {
        Self(map_registers!(i in [0 1] => _mm256_blendv_ps(if_false.0[i], if_true.0[i], mask.0[i])))
    }

    #[inline(always)]
    fn transpose(matrix: &mut [Self; LANES]) {
        let previous = *matrix;
        for (half, rows) in matrix.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let left = Self::transpose_quarter(&previous[..8], half);
            let right = Self::transpose_quarter(&previous[8..], half);
            for i in 0..8 {
                rows[i] = Self([left[i], right[i]]);
            }
        }
    }
}

impl std::ops::Not for Avx2Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(map_registers!(i in [0 1] => _mm256_xor_ps(self.0[i], cast([u32::MAX; 8]))))
    }
}

impl Mask for Avx2Mask {
    #[inline(always)]
    fn from_bits(bits: u16) -> Self {
        let lanes: [__m256i; 2] = cast([
            [1_i32, 2, 4, 8, 16, 32, 64, 128],
            [256, 512, 1024, 2048, 4096, 8192, 16384, 32768],
        ]);
        Self(cast(map_registers!(i in [0 1] => {
            let lane_bits = _mm256_and_si256(_mm256_set1_epi32(bits.into()), lanes[i]);
            _mm256_cmpeq_epi32(lane_bits, lanes[i])
        })))
    }

    #[inline(always)]
    fn bits(self) -> u16 {
        let [low, high] = map_registers!(i in [0 1] => _mm256_movemask_ps(self.0[i]));
        (low | high << 8) as u16
    }
}
