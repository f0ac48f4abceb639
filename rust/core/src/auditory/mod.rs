//! The feature maps that box filters read (Ruvolo et al. 2010, section 2.1).
//!
//! Frame `t` of every map is centred on sample `t * HOP`.

pub mod cepstra;
pub mod mel;
pub mod sones;
pub mod spectra;
pub mod voice;

use crate::simd::{InstructionSet, Kernel, LANES, Vector};
use cepstra::{LPCC_COUNT, LpccPlan, MFCC_COUNT, MfccPlan};
use sones::{BAND_COUNT, SonePlan};
use spectra::{FrameBlock, SpectrumPlan, append_frames, count_frames};
use voice::{MEASURES, MEL_BAND_COUNT, SEMITONE_COUNT, VoicePlan, VoiceState};

/// The hop length in samples: half of the shortest window.
pub const HOP: usize = 256;
/// The lengths in samples of the 32, 64 and 128 ms windows.
pub const WINDOW_LENGTHS: [usize; 3] = [512, 1024, 2048];
/// The number of maps.
pub const MAP_COUNT: usize = 8;
/// The columns of each map: sones for each window, MFCC, LPCC, and the maps of [`voice`].
pub const COLUMN_COUNTS: [usize; MAP_COUNT] = [
    BAND_COUNT,
    BAND_COUNT,
    BAND_COUNT,
    MFCC_COUNT,
    LPCC_COUNT,
    MEL_BAND_COUNT,
    SEMITONE_COUNT,
    MEASURES.len(),
];

/// Precomputed tables for all maps.
pub struct AuditoryPlan {
    spectra: [SpectrumPlan; 3],
    sones: [SonePlan; 3],
    mfcc: MfccPlan,
    lpcc: LpccPlan,
    voice: VoicePlan,
}

impl Default for AuditoryPlan {
    fn default() -> Self {
        let spectra = WINDOW_LENGTHS.map(SpectrumPlan::new);
        Self {
            sones: spectra.each_ref().map(SonePlan::new),
            mfcc: MfccPlan::new(&spectra[0]),
            lpcc: LpccPlan::new(&spectra[0]),
            voice: VoicePlan::new(&spectra[1]),
            spectra,
        }
    }
}

impl AuditoryPlan {
    /// Returns the maps of a clip, in the order of [`COLUMN_COUNTS`].
    pub fn compute_maps(&self, samples: &[f32]) -> [Vec<f32>; MAP_COUNT] {
        InstructionSet::detect().run(AuditoryKernel(self, samples))
    }
}

struct AuditoryKernel<'a>(&'a AuditoryPlan, &'a [f32]);

impl Kernel for AuditoryKernel<'_> {
    type Output = [Vec<f32>; MAP_COUNT];

    #[inline(always)]
    fn run<V: Vector>(self) -> Self::Output {
        let Self(plan, samples) = self;
        let frame_count = count_frames(samples.len(), HOP);
        let mut maps = COLUMN_COUNTS.map(|count| Vec::with_capacity(count * frame_count));
        let mut block = FrameBlock::new(WINDOW_LENGTHS[2], HOP);
        let mut voice_state = VoiceState::default();
        for first_frame in (0..frame_count).step_by(LANES) {
            block.load_frames::<V>(samples, first_frame);
            let remaining = frame_count - first_frame;
            for (scale, spectrum_plan) in plan.spectra.iter().enumerate() {
                let power = block.compute_power::<V>(spectrum_plan);
                append_frames(
                    &mut maps[scale],
                    &plan.sones[scale].apply::<V>(power),
                    remaining,
                );
                if scale == 0 {
                    append_frames(&mut maps[3], &plan.mfcc.apply::<V>(power), remaining);
                    append_frames(&mut maps[4], &plan.lpcc.apply::<V>(power), remaining);
                } else if scale == 1 {
                    let voice = plan.voice.apply::<V>(power, &mut voice_state);
                    append_frames(&mut maps[5], &voice.spectrum, remaining);
                    append_frames(&mut maps[6], &voice.pitch, remaining);
                    append_frames(&mut maps[7], &voice.measures, remaining);
                }
            }
        }
        maps
    }
}
