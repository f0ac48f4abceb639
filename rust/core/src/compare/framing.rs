//! Frame lengths. Frame `t` of either length starts at sample `t * HOP`.

/// The hop length in samples.
pub const HOP: usize = 160;
/// The hop length in seconds.
pub const HOP_SECONDS: f32 = 0.01;
/// The length of the 20 ms frames of the spectral descriptors.
pub const SHORT_FRAME_LENGTH: usize = 320;
/// The length of the 60 ms frames of the voice descriptors and the zero-crossing rate.
pub const LONG_FRAME_LENGTH: usize = 960;
