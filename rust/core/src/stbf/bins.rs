//! Quantile binning of filter responses. A tuning curve has one value per bin.

use super::filter::FilterSpec;
use crate::simd::{InstructionSet, Kernel, LANES, Row, Vector, sort_lanes};

/// The number of bins per filter.
pub const BIN_COUNT: usize = 16;
/// Edges are estimated from at most this many clips.
const MAX_SAMPLE_SIZE: usize = 1024;

/// Ascending thresholds. A response's bin is the number of edges that it exceeds.
pub type BinEdges = [f32; BIN_COUNT - 1];

/// A filter that boosting may select.
#[derive(Clone)]
pub struct BinnedFilter {
    /// The filter.
    pub filter: FilterSpec,
    /// The quantiles of its training responses.
    pub edges: BinEdges,
    /// The bin of each training clip.
    pub bins: Vec<u8>,
}

/// Bins up to [`LANES`] filters. `responses` has one lane per filter and at least one row.
pub fn bin_responses(filters: &[FilterSpec], responses: &[Row]) -> Vec<BinnedFilter> {
    InstructionSet::detect().run(BinningKernel(filters, responses))
}

/// Converts integer-valued lanes in 0..256 to bytes.
#[inline(always)]
pub fn to_bytes<V: Vector>(values: V) -> [u8; LANES] {
    let mut bytes = [0; LANES];
    // Adding 2²³ leaves the integer in the low bits; a saturating cast would not vectorise.
    for (byte, value) in bytes.iter_mut().zip((values + 8_388_608.0).to_row().0) {
        *byte = value.to_bits() as u8;
    }
    bytes
}

struct BinningKernel<'a>(&'a [FilterSpec], &'a [Row]);

impl Kernel for BinningKernel<'_> {
    type Output = Vec<BinnedFilter>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Vec<BinnedFilter> {
        let Self(filters, responses) = self;
        let sample_size = responses.len().min(MAX_SAMPLE_SIZE);
        let mut sample = Vec::with_capacity(sample_size.next_multiple_of(LANES));
        sample.extend((0..sample_size).map(|i| responses[i * responses.len() / sample_size]));
        sort_lanes::<V>(&mut sample);
        // An edge is the midpoint of two responses, which maximises the margin between them.
        let mut edges = [Row::ZERO; BIN_COUNT - 1];
        for (bin, edge) in edges.iter_mut().enumerate() {
            let rank = (bin + 1) * sample_size / BIN_COUNT;
            let below = V::load(&sample[rank.saturating_sub(1)]);
            *edge = (below * 0.5 + V::load(&sample[rank]) * 0.5).to_row();
        }
        let create_filter = |(lane, &filter): (usize, &FilterSpec)| BinnedFilter {
            filter,
            edges: edges.map(|edge| edge[lane]),
            bins: Vec::with_capacity(responses.len().next_multiple_of(LANES)),
        };
        let mut binned: Vec<_> = filters.iter().enumerate().map(create_filter).collect();
        for clips in responses.chunks(LANES) {
            let mut bins = [V::zero(); LANES];
            for (bin, response) in bins.iter_mut().zip(clips) {
                for edge in &edges {
                    bin.increment_where(V::load(response).gt(V::load(edge)));
                }
            }
            V::transpose(&mut bins);
            for (filter, &bins) in binned.iter_mut().zip(&bins) {
                filter.bins.extend_from_slice(&to_bytes(bins));
            }
        }
        for filter in &mut binned {
            filter.bins.truncate(responses.len());
        }
        binned
    }
}
