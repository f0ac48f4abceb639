//! Acoustic fingerprints: perceptual hashes of log-mel patches at a clip's strongest onsets.
//!
//! Tables and models store fingerprints, so changing any constant here invalidates theirs.

use std::f64::consts::PI;

use crate::simd::{BandedMatrix, InstructionSet, Kernel, LANES, Row, Vector, ln, transpose_rows};
use crate::spectrogram::{BAND_COUNT, SpectrogramPlan};

/// The maximum number of descriptors per fingerprint.
pub const DESCRIPTOR_COUNT: usize = 4;
/// The size of one descriptor.
pub const DESCRIPTOR_BYTES: usize = 64;

const BLOCK_SAMPLES: usize = 32;
/// The envelope is summed over this many blocks, and its rise is taken over as many.
const ONSET_BLOCKS: usize = 16;
const PATCH_FRAMES: usize = 19;
const MAX_SHORT_CLIP_SAMPLES: usize = 10_000;
const RELATIVE_POWER_FLOOR: f32 = 1e-6;
const MIN_ACTIVE_FRACTION: f32 = 0.45;
const MIN_MEAN_COEFFICIENT: f32 = 1.0;

/// The patch duration and the shape of its two-dimensional DCT.
struct PatchTransform {
    hop: usize,
    time_coefficient_count: usize,
    time_dct: BandedMatrix,
    band_dct: BandedMatrix,
}

impl PatchTransform {
    fn new(hop: usize, time_coefficient_count: usize) -> Self {
        // Coefficient 0 holds the gain, the frequency response or the envelope, and is omitted.
        let create_dct = |count: usize, size: usize| {
            BandedMatrix::new(count, size, |row, index| {
                ((row + 1) as f64 * (index as f64 + 0.5) * PI / size as f64).cos()
            })
        };
        Self {
            hop,
            time_coefficient_count,
            time_dct: create_dct(time_coefficient_count, PATCH_FRAMES - 1),
            band_dct: create_dct(8 * DESCRIPTOR_BYTES / time_coefficient_count, BAND_COUNT),
        }
    }
}

/// Precomputed tables for fingerprints.
pub struct FingerprintPlan {
    spectrogram: SpectrogramPlan,
    short_patch: PatchTransform,
    long_patch: PatchTransform,
}

impl Default for FingerprintPlan {
    fn default() -> Self {
        Self {
            spectrogram: SpectrogramPlan::default(),
            short_patch: PatchTransform::new(96, 8),
            long_patch: PatchTransform::new(224, 16),
        }
    }
}

impl FingerprintPlan {
    /// Returns the descriptors, padded with zeros, or no bytes if no patch is distinctive.
    pub fn compute_fingerprint(&self, samples: &[f32]) -> Vec<u8> {
        let onsets = find_onsets(samples);
        // Few long patches fit a short clip, and trimming it would shift those at its ends.
        let short_count = if samples.len() <= MAX_SHORT_CLIP_SAMPLES {
            2
        } else {
            0
        };
        let mut descriptors = Vec::new();
        for (transform, max_count) in [
            (&self.short_patch, short_count),
            (&self.long_patch, DESCRIPTOR_COUNT - short_count),
        ] {
            let patches =
                extract_patches(samples, &onsets, transform.hop * PATCH_FRAMES, max_count);
            if patches.is_empty() {
                continue;
            }
            let power = self.spectrogram.compute_band_power(&patches, transform.hop);
            for patch in power.as_chunks::<{ PATCH_FRAMES * BAND_COUNT }>().0 {
                // The first frame of a patch is centred on its boundary with the previous patch.
                let kernel = PatchHashKernel(transform, &patch[BAND_COUNT..]);
                descriptors.extend(InstructionSet::detect().run(kernel));
            }
        }
        if !descriptors.is_empty() {
            descriptors.resize(DESCRIPTOR_COUNT, [0; DESCRIPTOR_BYTES]);
        }
        descriptors.into_flattened()
    }
}

/// Returns the block index and height of each local maximum of the envelope's rise.
fn find_onsets(samples: &[f32]) -> Vec<(usize, f64)> {
    let mut total = 0.0;
    let add_block = |block: &[f32; BLOCK_SAMPLES]| {
        let mut sums = [0.0_f32; 4];
        for chunk in block.as_chunks::<4>().0 {
            sums = std::array::from_fn(|lane| sums[lane] + chunk[lane] * chunk[lane]);
        }
        total += f64::from(sums.iter().sum::<f32>().sqrt());
        total
    };
    let cumulative: Vec<f64> = samples.as_chunks().0.iter().map(add_block).collect();
    let compute_rise = |sums: &[f64]| {
        (sums[2 * ONSET_BLOCKS] - sums[ONSET_BLOCKS]) - (sums[ONSET_BLOCKS] - sums[0])
    };
    let rises: Vec<f64> = cumulative
        .windows(2 * ONSET_BLOCKS + 1)
        .map(compute_rise)
        .collect();
    (1..)
        .zip(rises.array_windows())
        .filter(|(_, [previous, rise, next])| rise > previous && rise >= next)
        .map(|(block, neighbourhood)| (block, neighbourhood[1]))
        .collect()
}

/// Concatenates the patches at up to `max_count` of the strongest onsets, half a patch apart.
fn extract_patches(
    samples: &[f32],
    onsets: &[(usize, f64)],
    patch_length: usize,
    max_count: usize,
) -> Vec<f32> {
    let mut remaining = onsets.to_vec();
    remaining.retain(|&(block, _)| block * BLOCK_SAMPLES + patch_length <= samples.len());
    let min_distance = patch_length / BLOCK_SAMPLES / 2;
    let mut patches = Vec::with_capacity(max_count * patch_length);
    for _ in 0..max_count {
        let Some(&(strongest, _)) = remaining.iter().min_by(|a, b| b.1.total_cmp(&a.1)) else {
            break;
        };
        patches.extend_from_slice(&samples[strongest * BLOCK_SAMPLES..][..patch_length]);
        let suppressed = strongest.saturating_sub(min_distance)..strongest + min_distance;
        remaining.retain(|(block, _)| !suppressed.contains(block));
    }
    patches
}

/// Hashes one row-major patch of band powers to the signs of its DCT coefficients.
struct PatchHashKernel<'a>(&'a PatchTransform, &'a [f32]);

impl Kernel for PatchHashKernel<'_> {
    type Output = Option<[u8; DESCRIPTOR_BYTES]>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Self::Output {
        const BIT_COUNT: usize = 8 * DESCRIPTOR_BYTES;
        let Self(transform, power) = self;
        let mut peak = V::zero();
        for chunk in power.as_chunks().0 {
            peak = peak.simd_max(V::load(chunk));
        }
        let floor = RELATIVE_POWER_FLOOR * -(V::zero() - peak).reduce_min() + 1e-30;
        let active_count = power.iter().filter(|&&value| value > floor).count();

        // One row per band and one lane per time coefficient.
        let mut by_band = [Row::ZERO; BAND_COUNT];
        for (group, bands) in by_band.chunks_mut(LANES).enumerate() {
            let (mut frames, mut transformed) = ([Row::ZERO; PATCH_FRAMES - 1], [Row::ZERO; LANES]);
            for (row, frame) in frames.iter_mut().zip(power.chunks(BAND_COUNT)) {
                *row = ln(V::from_slice(&frame[group * LANES..]) + floor).to_row();
            }
            transform.time_dct.apply::<V>(&frames, &mut transformed);
            for (row, values) in bands.iter_mut().zip(transpose_rows::<V>(&transformed)) {
                *row = values.to_row();
            }
        }
        let mut coefficients = [Row::ZERO; BAND_COUNT];
        transform.band_dct.apply::<V>(&by_band, &mut coefficients);

        let (mut descriptor, mut magnitude) = ([0; DESCRIPTOR_BYTES], 0.0);
        let bytes_per_lane = DESCRIPTOR_BYTES / transform.time_coefficient_count;
        for (lane, bytes) in descriptor.chunks_mut(bytes_per_lane).enumerate() {
            for (byte, rows) in bytes.iter_mut().zip(coefficients.chunks(8)) {
                for row in rows {
                    *byte = *byte << 1 | u8::from(row[lane] > 0.0);
                    magnitude += row[lane].abs();
                }
            }
        }
        // A pure tone, a click in silence or a constant spectrum is the same in unrelated clips.
        let is_distinctive = active_count as f32 > MIN_ACTIVE_FRACTION * power.len() as f32
            && magnitude > MIN_MEAN_COEFFICIENT * BIT_COUNT as f32;
        is_distinctive.then_some(descriptor)
    }
}
