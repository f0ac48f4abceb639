//! The `ComParE` 2016 feature set (Schuller et al. 2016), numerically matching openSMILE.
//!
//! Descriptors are computed for 16 frames at once, one per lane, and functionals for 16 contours at
//! once. A comment marked "Quirk" describes a departure from the textbook definition that parity
//! requires. Contour arithmetic is `f32` in a fixed order, since functionals test for ties and zeros.

mod columns;
mod contours;
mod descriptors;
mod framing;
mod functionals;
mod signal;
mod spectral;
#[cfg(test)]
mod tests;
mod voice;

use crate::simd::InstructionSet;

pub use columns::{CONTOUR_COUNT, list_contour_names};
pub use framing::HOP;
pub use functionals::{FUNCTIONAL_COUNT, list_functional_names};
pub use voice::{InvalidPitchCeiling, PitchCeiling};

/// The features of one clip.
#[derive(Debug, PartialEq)]
pub struct CompareFeatures {
    /// [`FUNCTIONAL_COUNT`] values.
    pub functionals: Vec<f32>,
    /// [`CONTOUR_COUNT`] values per frame: the smoothed descriptors, then their deltas.
    pub frames: Vec<f32>,
}

/// Analyses a clip. A clip shorter than 60 ms is padded with zeros.
pub fn extract_features(samples: &[f32], ceiling: PitchCeiling) -> CompareFeatures {
    extract_features_with(InstructionSet::detect(), samples, ceiling)
}

fn extract_features_with(
    instruction_set: InstructionSet,
    samples: &[f32],
    ceiling: PitchCeiling,
) -> CompareFeatures {
    let descriptors = instruction_set.run(descriptors::DescriptorKernel(samples, ceiling));
    let contours = instruction_set.run(contours::ContourKernel(descriptors));
    CompareFeatures {
        functionals: instruction_set.run(functionals::FunctionalKernel(&contours)),
        frames: contours.to_frame_table(),
    }
}
