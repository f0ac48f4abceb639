//! The upper limit of the pitch search.

const MIN_HZ: f32 = 620.0;
/// The cycle analysis needs periods of at least eight samples.
const MAX_HZ: f32 = 2000.0;

/// The requested ceiling is out of range.
#[derive(Debug, thiserror::Error)]
#[error("pitch_ceiling_hz is {0}; expected {MIN_HZ} to {MAX_HZ}")]
pub struct InvalidPitchCeiling(f32);

/// The highest frequency of a pitch candidate.
#[derive(Clone, Copy)]
pub struct PitchCeiling(f32);

impl PitchCeiling {
    /// The ceiling of the standard feature set.
    pub const STANDARD: Self = Self(MIN_HZ);

    /// # Errors
    /// [`InvalidPitchCeiling`] unless `hz` is from 620 to 2000.
    pub fn new(hz: f32) -> Result<Self, InvalidPitchCeiling> {
        (MIN_HZ..=MAX_HZ)
            .contains(&hz)
            .then_some(Self(hz))
            .ok_or(InvalidPitchCeiling(hz))
    }

    /// The ceiling in hertz.
    pub fn hz(self) -> f32 {
        self.0
    }
}
