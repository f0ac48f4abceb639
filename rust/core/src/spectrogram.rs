//! A 64-band mel spectrogram of the telephone band. Frame `t` is centred on sample `t * hop`.

use crate::auditory::mel::evaluate_triangle;
use crate::auditory::spectra::{FrameBlock, SpectrumPlan, append_frames, count_frames};
use crate::simd::{BandedMatrix, InstructionSet, Kernel, LANES, Row, Vector};

/// The frame length: 32 ms resolves harmonics that are about 130 Hz apart.
pub const WINDOW_LENGTH: usize = 512;
/// The columns of the map.
pub const BAND_COUNT: usize = 64;
const LOW_HZ: f64 = 120.0;
/// Resampling to 8 kHz leaves frequencies below this unchanged.
const HIGH_HZ: f64 = 3650.0;

/// Where band `edge` starts, band `edge - 1` peaks and band `edge - 2` ends.
pub fn get_edge_hz(edge: usize) -> f64 {
    let (low, high) = (LOW_HZ + 700.0, HIGH_HZ + 700.0);
    low * (high / low).powf(edge as f64 / (BAND_COUNT + 1) as f64) - 700.0
}

/// Precomputed tables for the spectrogram.
pub struct SpectrogramPlan {
    spectra: SpectrumPlan,
    bands: BandedMatrix,
}

impl Default for SpectrogramPlan {
    fn default() -> Self {
        let spectra = SpectrumPlan::new(WINDOW_LENGTH);
        let edges: Vec<f64> = (0..BAND_COUNT + 2).map(get_edge_hz).collect();
        let get_height =
            |band: usize, bin| evaluate_triangle(spectra.get_bin_hz(bin), &edges[band..]);
        let get_area = |band| {
            (0..spectra.bin_count())
                .map(|bin| get_height(band, bin))
                .sum()
        };
        let areas: Vec<f64> = (0..BAND_COUNT).map(get_area).collect();
        let bands = BandedMatrix::new(BAND_COUNT, spectra.bin_count(), |band, bin| {
            get_height(band, bin) / areas[band]
        });
        Self { spectra, bands }
    }
}

impl SpectrogramPlan {
    /// Returns each band's mean power, one row per `hop` samples.
    ///
    /// # Panics
    /// If `hop` is 0.
    pub fn compute_band_power(&self, samples: &[f32], hop: usize) -> Vec<f32> {
        InstructionSet::detect().run(SpectrogramKernel(self, samples, hop))
    }
}

struct SpectrogramKernel<'a>(&'a SpectrogramPlan, &'a [f32], usize);

impl Kernel for SpectrogramKernel<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Vec<f32> {
        let Self(plan, samples, hop) = self;
        let frame_count = count_frames(samples.len(), hop);
        let mut map = Vec::with_capacity(frame_count * BAND_COUNT);
        let (mut block, mut bands) = (FrameBlock::new(WINDOW_LENGTH, hop), [Row::ZERO; BAND_COUNT]);
        for first_frame in (0..frame_count).step_by(LANES) {
            block.load_frames::<V>(samples, first_frame);
            plan.bands
                .apply::<V>(block.compute_power::<V>(&plan.spectra), &mut bands);
            append_frames(&mut map, &bands, frame_count - first_frame);
        }
        map
    }
}
