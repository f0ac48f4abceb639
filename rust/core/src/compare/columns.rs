//! The order and names of the contours: 65 smoothed descriptors, then their deltas.

use std::ops::Range;

use crate::simd::{LANES, Row};

pub const DESCRIPTOR_COUNT: usize = 65;
/// Columns in the table of frames.
pub const CONTOUR_COUNT: usize = 2 * DESCRIPTOR_COUNT;

/// Pitch, voicing, jitter, shimmer and HNR, where 0 means undefined.
pub const VOICE: Range<usize> = 0..6;
/// The two loudness sums, RMS energy and the zero-crossing rate.
pub const ENERGY: Range<usize> = 6..10;
/// RASTA bands, spectral shape and MFCC.
pub const SPECTRAL: Range<usize> = 10..DESCRIPTOR_COUNT;

pub const LOUDNESS: usize = 6;
pub const RASTA_LOUDNESS: usize = 7;
pub const RMS: usize = 8;
pub const ZERO_CROSSING_RATE: usize = 9;
pub const RASTA: Range<usize> = 10..36;
pub const SHAPE: Range<usize> = 36..51;
pub const MFCC: Range<usize> = 51..DESCRIPTOR_COUNT;

/// The number of vectors that hold the descriptors after [`VOICE`].
pub const GROUP_COUNT: usize = (DESCRIPTOR_COUNT - VOICE.end).div_ceil(LANES);
/// One row per descriptor and one lane per frame.
pub type DescriptorBlock = [Row; VOICE.end + GROUP_COUNT * LANES];

const VOICE_AND_ENERGY_NAMES: [&str; ENERGY.end] = [
    "F0final",
    "voicingFinalUnclipped",
    "jitterLocal",
    "jitterDDP",
    "shimmerLocal",
    "logHNR",
    "audspec_lengthL1norm",
    "audspecRasta_lengthL1norm",
    "pcm_RMSenergy",
    "pcm_zcr",
];

const SHAPE_NAMES: [&str; SHAPE.end - SHAPE.start] = [
    "fband250-650",
    "fband1000-4000",
    "spectralRollOff25.0",
    "spectralRollOff50.0",
    "spectralRollOff75.0",
    "spectralRollOff90.0",
    "spectralFlux",
    "spectralCentroid",
    "spectralEntropy",
    "spectralVariance",
    "spectralSkewness",
    "spectralKurtosis",
    "spectralSlope",
    "psySharpness",
    "spectralHarmonicity",
];

/// The contours that hold the deltas of `descriptors`.
pub const fn get_delta_columns(descriptors: Range<usize>) -> Range<usize> {
    descriptors.start + DESCRIPTOR_COUNT..descriptors.end + DESCRIPTOR_COUNT
}

/// The names of the columns of the frame table.
pub fn list_contour_names() -> Vec<String> {
    let mut names = Vec::with_capacity(CONTOUR_COUNT);
    for stage in ["sma", "sma_de"] {
        names.extend(VOICE_AND_ENERGY_NAMES.map(|name| format!("{name}_{stage}")));
        names.extend((0..RASTA.len()).map(|band| format!("audSpec_Rfilt_{stage}[{band}]")));
        names.extend(SHAPE_NAMES.map(|name| format!("pcm_fftMag_{name}_{stage}")));
        names.extend((1..=MFCC.len()).map(|order| format!("mfcc_{stage}[{order}]")));
    }
    names
}
