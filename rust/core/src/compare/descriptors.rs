//! The pass over the audio that computes the 65 low-level descriptors, before smoothing.

use super::columns::{DescriptorBlock, GROUP_COUNT, RMS, VOICE, ZERO_CROSSING_RATE};
use super::framing::{HOP, LONG_FRAME_LENGTH, SHORT_FRAME_LENGTH};
use super::signal::{FULL_SCALE, compute_crossing_rates, compute_rms, quantise_samples};
use super::spectral::SpectralAnalyser;
use super::voice::{PitchCeiling, VoiceAnalyser, VoiceDescriptors};
use crate::simd::{Kernel, LANES, Row, Vector, gather_frames, transpose_rows};

/// The number of short frames of a clip minus the number of long frames.
const EXTRA_SHORT_FRAMES: usize = (LONG_FRAME_LENGTH - SHORT_FRAME_LENGTH) / HOP;

pub struct Descriptors {
    /// One row per long frame.
    pub voice: VoiceDescriptors,
    /// The other descriptors in column order, one per lane, with one row per short frame.
    pub groups: [Vec<Row>; GROUP_COUNT],
}

pub struct DescriptorKernel<'a>(pub &'a [f32], pub PitchCeiling);

impl Kernel for DescriptorKernel<'_> {
    type Output = Descriptors;

    #[inline(always)]
    fn run<V: Vector>(self) -> Descriptors {
        let Self(clip, ceiling) = self;
        let long_frame_count = clip.len().saturating_sub(LONG_FRAME_LENGTH) / HOP + 1;
        let short_frame_count = long_frame_count + EXTRA_SHORT_FRAMES;
        let mut groups = [(); GROUP_COUNT].map(|()| Vec::with_capacity(short_frame_count));
        let mut spectral = SpectralAnalyser::new();
        let mut voice = VoiceAnalyser::new(long_frame_count, ceiling);
        let mut samples = [0.0; (LANES - 1) * HOP + LONG_FRAME_LENGTH + LANES];
        let mut frames = vec![Row::ZERO; LONG_FRAME_LENGTH];
        let mut scratch = vec![Row::ZERO; VoiceAnalyser::SCRATCH_ROWS];
        let mut block: DescriptorBlock = [Row::ZERO; _];

        for first_frame in (0..short_frame_count).step_by(LANES) {
            quantise_samples::<V>(clip, first_frame * HOP, &mut samples);
            for sample in &mut samples {
                *sample /= FULL_SCALE;
            }
            gather_frames::<V>(&samples, HOP, &mut frames);
            if first_frame < long_frame_count {
                voice.push_block::<V>(
                    &frames,
                    &mut scratch,
                    LANES.min(long_frame_count - first_frame),
                );
            }
            block[RMS] = compute_rms::<V>(&frames).to_row();
            block[ZERO_CROSSING_RATE] = compute_crossing_rates(&samples);
            spectral.analyse_block::<V>(&frames, &mut scratch, &mut block);
            for (group, rows) in groups.iter_mut().zip(block[VOICE.end..].chunks(LANES)) {
                for frame in transpose_rows::<V>(rows)
                    .iter()
                    .take(short_frame_count - first_frame)
                {
                    group.push(frame.to_row());
                }
            }
        }
        Descriptors {
            voice: voice.finish::<V>(clip),
            groups,
        }
    }
}
