//! The descriptors of the 20 ms spectrum.

mod mel;
mod rasta;
mod shape;
mod spectrum;

use super::columns::{DescriptorBlock, LOUDNESS, MFCC, RASTA, RASTA_LOUDNESS, SHAPE};
use crate::simd::{Row, Vector};

/// Holds the state that one block of frames carries to the next.
pub struct SpectralAnalyser {
    rasta: rasta::RastaFilter,
    flux: shape::SpectralFlux,
}

impl SpectralAnalyser {
    pub fn new() -> Self {
        Self {
            rasta: rasta::RastaFilter::new(),
            flux: shape::SpectralFlux::new(),
        }
    }

    /// Writes the spectral descriptors of the next `frames` to `block`.
    #[inline(always)]
    pub fn analyse_block<V: Vector>(
        &mut self,
        frames: &[Row],
        scratch: &mut [Row],
        block: &mut DescriptorBlock,
    ) {
        let (power, scratch) = scratch
            .split_first_chunk_mut()
            .expect("scratch holds a spectrum");
        spectrum::FFT.compute_power(frames, scratch, power);
        let energies = mel::compute_band_energies::<V>(power);
        let log_energies = mel::compute_log_energies::<V>(&energies);
        block[LOUDNESS] = mel::compute_loudness::<V>(&log_energies).to_row();
        let filtered = self.rasta.filter_block::<V>(&log_energies);
        block[RASTA_LOUDNESS] =
            mel::compute_band_loudness::<V>(&filtered, &mut block[RASTA]).to_row();
        mel::compute_mfcc::<V>(&energies, &mut block[MFCC]);
        let descriptors = shape::compute_shape_descriptors::<V>(power, &mut self.flux);
        for (row, value) in block[SHAPE].iter_mut().zip(&descriptors) {
            *row = value.to_row();
        }
    }
}
