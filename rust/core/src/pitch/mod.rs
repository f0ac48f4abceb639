//! Pitch tracking for cries, by the autocorrelation method of Boersma (1993).
//!
//! Frame `t` is centred on the middle of samples `t * HOP..(t + 1) * HOP`.

mod candidates;
mod path;

use candidates::AutocorrelationAnalyser;
use path::ViterbiPath;

use crate::RATE;

/// The hop length in samples.
pub const HOP: usize = RATE / 100;
const MIN_FLOOR_HZ: usize = 50;
const MAX_CEILING_HZ: usize = RATE / 4;

/// One value per frame.
#[derive(Debug)]
pub struct PitchContour {
    /// Hertz; 0 where the frame is unvoiced.
    pub pitch: Vec<f32>,
    /// The normalised autocorrelation at that pitch, up to 1; 0 where the frame is unvoiced.
    pub periodicity: Vec<f32>,
    /// The mean square of the frame, after removing its DC offset.
    pub power: Vec<f32>,
}

/// Why a clip cannot be tracked.
#[derive(Debug, thiserror::Error)]
pub enum PitchError {
    /// The floor and ceiling are reversed, or outside what a frame can resolve.
    #[error(
        "the pitch range is {0} to {1} Hz; expected {MIN_FLOOR_HZ} <= floor_hz < ceiling_hz <= {MAX_CEILING_HZ}"
    )]
    Range(usize, usize),
}

/// Tracks the pitch of a clip between `floor_hz` and `ceiling_hz`. An empty clip has one frame.
///
/// # Errors
///
/// [`PitchError::Range`] if the range is not one that can be searched.
pub fn track_pitch(
    samples: &[f32],
    floor_hz: usize,
    ceiling_hz: usize,
) -> Result<PitchContour, PitchError> {
    if floor_hz < MIN_FLOOR_HZ || ceiling_hz > MAX_CEILING_HZ || floor_hz >= ceiling_hz {
        return Err(PitchError::Range(floor_hz, ceiling_hz));
    }
    let frame_count = samples.len().div_ceil(HOP).max(1);
    let mut analyser = AutocorrelationAnalyser::new(samples, floor_hz, ceiling_hz);
    let mut path = ViterbiPath::new(frame_count);
    let power = (0..frame_count)
        .map(|index| {
            let frame = analyser.analyse_frame(index * HOP + HOP / 2);
            path.push_frame(frame.candidates);
            frame.power
        })
        .collect();
    let (pitch, periodicity) = path.backtrack();
    Ok(PitchContour {
        pitch,
        periodicity,
        power,
    })
}
