//! The baseline's operations in SSE2.

#[allow(clippy::wildcard_imports)]
use std::arch::x86_64::*;
pub use std::arch::x86_64::{
    __m128 as F32Register, __m128 as MaskRegister, __m128d as F64Register,
    _mm_add_epi32 as add_integers, _mm_add_pd as add_wide, _mm_add_ps as add, _mm_and_ps as and,
    _mm_andnot_pd as and_not_wide, _mm_andnot_ps as and_not, _mm_cmpeq_ps as equal,
    _mm_cmple_ps as less_or_equal, _mm_cmplt_ps as less, _mm_cvtepi32_ps as to_float,
    _mm_cvttps_epi32 as to_integer, _mm_div_pd as div_wide, _mm_div_ps as div, _mm_max_ps as max,
    _mm_min_ps as min, _mm_movemask_ps as bits, _mm_mul_pd as mul_wide, _mm_mul_ps as mul,
    _mm_or_ps as or, _mm_set1_epi32 as splat_integer, _mm_slli_epi32 as shift_left,
    _mm_sqrt_ps as sqrt, _mm_srai_epi32 as shift_right, _mm_sub_epi32 as sub_integers,
    _mm_sub_pd as sub_wide, _mm_sub_ps as sub, _mm_unpackhi_ps as zip_high,
    _mm_unpacklo_pd as zip_low_wide, _mm_unpacklo_ps as zip_low, _mm_xor_ps as xor,
};

#[inline]
#[target_feature(enable = "sse2")]
pub fn widen(values: F32Register) -> [F64Register; 2] {
    [
        _mm_cvtps_pd(values),
        _mm_cvtps_pd(_mm_movehl_ps(values, values)),
    ]
}

#[inline]
#[target_feature(enable = "sse2")]
pub fn select(mask: MaskRegister, if_true: F32Register, if_false: F32Register) -> F32Register {
    or(and(mask, if_true), and_not(mask, if_false))
}

#[inline]
#[target_feature(enable = "sse2")]
pub fn shift_in(values: F32Register, previous: F32Register) -> F32Register {
    _mm_shuffle_ps::<0b10_01_10_00>(_mm_shuffle_ps::<0b00_00_11_11>(previous, values), values)
}

#[inline]
#[target_feature(enable = "sse2")]
pub fn has_bit(words: __m128i, bits: __m128i) -> MaskRegister {
    _mm_castsi128_ps(_mm_cmpeq_epi32(_mm_and_si128(words, bits), bits))
}
