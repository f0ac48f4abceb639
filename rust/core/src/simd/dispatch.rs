//! Run-time selection of the instruction set.

#[cfg(target_arch = "x86_64")]
use super::avx;
use super::baseline;
use super::vector::Vector;

/// A computation that is generic over the [`Vector`] type.
pub trait Kernel {
    /// The result type.
    type Output;

    /// Runs the computation. Implementations must be `#[inline(always)]`.
    fn run<V: Vector>(self) -> Self::Output;
}

/// An instruction set that this CPU supports.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(pulp::Arch);

impl InstructionSet {
    /// Returns the fastest supported instruction set.
    pub fn detect() -> Self {
        Self(pulp::Arch::new())
    }

    /// Returns every supported instruction set, for tests.
    pub fn list_supported() -> Vec<Self> {
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
        let mut all = vec![Self(pulp::Arch::Scalar)];
        #[cfg(target_arch = "x86_64")]
        {
            all.extend(pulp::x86::V3::try_new().map(|simd| Self(pulp::Arch::V3(simd))));
            all.extend(pulp::x86::V4::try_new().map(|simd| Self(pulp::Arch::V4(simd))));
        }
        all
    }

    /// Runs `kernel` with these instructions.
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => simd.vectorize(
                #[inline(always)]
                || kernel.run::<avx::Avx512>(),
            ),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => simd.vectorize(
                #[inline(always)]
                || kernel.run::<avx::Avx2>(),
            ),
            _ => kernel.run::<baseline::Baseline>(),
        }
    }
}
