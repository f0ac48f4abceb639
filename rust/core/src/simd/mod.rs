//! Run-time SIMD dispatch and shared vectorised routines.
//!
//! A [`Kernel`] operates on [`Vector`]s of [`LANES`] values. Nothing here fuses a multiply with an
//! add or reorders a sum, so results are bit-identical on every instruction set.
//!
//! Every function and closure that a kernel calls with vectors must be `#[inline(always)]`.

#[macro_use]
mod registers;

#[cfg(target_arch = "x86_64")]
mod avx;
mod baseline;
mod dispatch;
mod fft;
mod math;
mod matrix;
mod sort;
#[cfg(test)]
mod tests;
mod vector;

pub use dispatch::{InstructionSet, Kernel};
pub use fft::{BatchFft, gather_frames, transpose_rows};
pub use math::{exp, exp_precise, ln};
pub use matrix::BandedMatrix;
pub use sort::sort_lanes;
pub use vector::{LANES, Mask, Real, Row, Vector, Wide};
