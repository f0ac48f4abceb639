//! The voice descriptors of the 60 ms frames: pitch, voicing, jitter, shimmer and HNR.

mod candidates;
mod ceiling;
mod cycles;
mod octaves;
mod quality;
mod spectrum;
mod viterbi;

use super::columns::VOICE;
use crate::simd::{LANES, Mask, Row, Vector};
use candidates::{CandidateBlock, SLOT_COUNT};
pub use ceiling::{InvalidPitchCeiling, PitchCeiling};

/// A windowed frame with at most this RMS has pitch and voicing 0.
const GATE_RMS: f32 = 0.001;

pub struct VoiceDescriptors {
    /// The six descriptors of each frame.
    pub rows: Vec<[f32; VOICE.end]>,
    /// The number of frames whose pitch was decided before the clip ended. Quirk: it affects the
    /// last rows of the contours, and the functionals stop there.
    pub decided_count: usize,
}

/// Tracks the pitch of a clip, one block of frames at a time.
pub struct VoiceAnalyser {
    ceiling: PitchCeiling,
    /// Each block's candidates, and a bit mask of its frames above the gate.
    blocks: Vec<(CandidateBlock, u16)>,
    decoder: viterbi::PitchDecoder,
}

impl VoiceAnalyser {
    pub const SCRATCH_ROWS: usize = 3 * spectrum::POINT_COUNT;

    pub fn new(frame_count: usize, ceiling: PitchCeiling) -> Self {
        Self {
            ceiling,
            blocks: Vec::with_capacity(frame_count.div_ceil(LANES)),
            decoder: viterbi::PitchDecoder::new(frame_count, ceiling),
        }
    }

    /// Analyses the first `frame_count` lanes of `frames`.
    #[inline(always)]
    pub fn push_block<V: Vector>(
        &mut self,
        frames: &[Row],
        scratch: &mut [Row],
        frame_count: usize,
    ) {
        let (power, scratch) = scratch
            .split_first_chunk_mut()
            .expect("scratch holds a spectrum");
        spectrum::FFT.compute_power(frames, scratch, power);
        let above_gate = spectrum::compute_windowed_rms::<V>(power).gt(V::splat(GATE_RMS));
        octaves::enhance_peaks::<V>(power);
        octaves::resample_to_octaves::<V>(power, scratch);
        let candidates = candidates::find_candidates::<V>(scratch, self.ceiling);
        self.decoder.push_block::<V>(&candidates, frame_count);
        self.blocks.push((candidates, above_gate.bits()));
    }

    #[inline(always)]
    pub fn finish<V: Vector>(self, samples: &[f32]) -> VoiceDescriptors {
        let (states, decided_count) = self.decoder.finish();
        let mut rows = vec![[0.0; VOICE.end]; states.len()];
        for (frame, (row, state)) in rows.iter_mut().zip(states).enumerate() {
            let ((candidates, above_gate), lane) = (&self.blocks[frame / LANES], frame % LANES);
            if above_gate & 1 << lane != 0 {
                (row[0], row[1]) = match usize::from(state) {
                    slot @ 0..SLOT_COUNT => {
                        (candidates.hz[slot][lane], candidates.voicing[slot][lane])
                    }
                    _ => (0.0, candidates.voicing[0][lane]),
                };
            }
        }
        quality::measure_voice_quality::<V>(samples, &mut rows);
        VoiceDescriptors {
            rows,
            decided_count,
        }
    }
}
