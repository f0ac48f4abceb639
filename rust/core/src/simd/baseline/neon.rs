//! The baseline's operations in NEON.

#[allow(clippy::wildcard_imports)]
use std::arch::aarch64::*;
pub use std::arch::aarch64::{
    float32x4_t as F32Register, float64x2_t as F64Register, uint32x4_t as MaskRegister,
    vaddq_f32 as add, vaddq_f64 as add_wide, vaddq_s32 as add_integers, vandq_u32 as and,
    vbslq_f32 as select, vceqq_f32 as equal, vcleq_f32 as less_or_equal, vcltq_f32 as less,
    vcvtq_f32_s32 as to_float, vcvtq_s32_f32 as to_integer, vdivq_f32 as div,
    vdivq_f64 as div_wide, vdupq_n_s32 as splat_integer, veorq_u32 as xor, vmulq_f32 as mul,
    vmulq_f64 as mul_wide, vorrq_u32 as or, vshlq_n_s32 as shift_left, vshrq_n_s32 as shift_right,
    vsqrtq_f32 as sqrt, vsubq_f32 as sub, vsubq_f64 as sub_wide, vsubq_s32 as sub_integers,
    vtstq_s32 as has_bit, vzip1q_f32 as zip_low, vzip1q_f64 as zip_low_wide,
    vzip2q_f32 as zip_high,
};

use pulp::cast;

// NEON's minimum and maximum instructions differ from x86's for NaN and −0.
#[inline]
#[target_feature(enable = "neon")]
pub fn min(a: F32Register, b: F32Register) -> F32Register {
    select(less(a, b), a, b)
}

#[inline]
#[target_feature(enable = "neon")]
pub fn max(a: F32Register, b: F32Register) -> F32Register {
    select(less(b, a), a, b)
}

#[inline]
#[target_feature(enable = "neon")]
pub fn and_not(bits: F32Register, values: F32Register) -> F32Register {
    cast(vbicq_u32(cast(values), cast(bits)))
}

#[inline]
#[target_feature(enable = "neon")]
pub fn and_not_wide(bits: F64Register, values: F64Register) -> F64Register {
    cast(and_not(cast(bits), cast(values)))
}

#[inline]
#[target_feature(enable = "neon")]
pub fn widen(values: F32Register) -> [F64Register; 2] {
    [
        vcvt_f64_f32(vget_low_f32(values)),
        vcvt_high_f64_f32(values),
    ]
}

#[inline]
#[target_feature(enable = "neon")]
pub fn shift_in(values: F32Register, previous: F32Register) -> F32Register {
    vextq_f32::<3>(previous, values)
}

#[inline]
#[target_feature(enable = "neon")]
pub fn bits(mask: MaskRegister) -> u32 {
    vaddvq_u32(and(mask, cast([1_u32, 2, 4, 8])))
}
