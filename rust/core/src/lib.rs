//! The hot loops of cryctl. Audio is mono `f32` at [`RATE`]; feature maps are row-major, one row per
//! frame.

pub mod auditory;
pub mod compare;
pub mod fingerprint;
pub mod flac;
pub mod intermediate;
pub mod pitch;
pub mod progress;
pub mod simd;
pub mod spectrogram;
pub mod stbf;
pub mod svm;
pub mod timbral;

/// The sample rate of all analysis, in hertz.
pub const RATE: usize = 16_000;
