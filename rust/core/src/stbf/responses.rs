//! The responses of many clips to many filters, computed in groups of [`LANES`] clips.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;

use super::bins::{BinEdges, to_bytes};
use super::error::{StbfError, check_maps, check_positive, check_size};
use super::filter::FilterSpec;
use super::integral::IntegralImage;
use super::summary::{LoudnessProfile, Summariser};
use crate::progress::ProgressCounter;
use crate::simd::{InstructionSet, Kernel, LANES, Row, Vector};

/// Filters between two progress updates.
const FILTER_BATCH_SIZE: usize = 128;

/// The feature maps of a set of clips. A clip's responses never depend on the other clips.
pub struct ClipMaps<'a> {
    /// Indexed by map, then by clip.
    maps: Vec<Vec<&'a [f32]>>,
    column_counts: Vec<usize>,
    /// Clip indices by descending length, which minimises the padding within a group.
    order: Vec<usize>,
}

impl<'a> ClipMaps<'a> {
    /// Takes the row-major values of each map and clip, and the column count of each map.
    ///
    /// # Errors
    /// [`StbfError`] unless every clip has at least one whole frame of every map.
    pub fn new(maps: Vec<Vec<&'a [f32]>>, column_counts: Vec<usize>) -> Result<Self, StbfError> {
        check_positive("the map count", maps.len())?;
        check_size("the map count", maps.len(), column_counts.len())?;
        for (clips, &column_count) in maps.iter().zip(&column_counts) {
            check_size("the clip count of a map", clips.len(), maps[0].len())?;
            check_maps(clips, column_count)?;
        }
        let mut order: Vec<usize> = (0..maps[0].len()).collect();
        order.sort_by_key(|&clip| Reverse(maps[0][clip].len()));
        Ok(Self {
            maps,
            column_counts,
            order,
        })
    }

    /// The number of clips.
    pub fn clip_count(&self) -> usize {
        self.order.len()
    }

    /// The number of columns of each map.
    pub fn column_counts(&self) -> &[usize] {
        &self.column_counts
    }

    /// Fills the row-major `(clips, filters)` table with responses. The filters must fit the maps.
    ///
    /// # Errors
    /// [`StbfError::Cancelled`] on cancellation.
    pub fn compute_responses(
        &self,
        filters: &[FilterSpec],
        table: &mut [f32],
        progress: &ProgressCounter,
    ) -> Result<(), StbfError> {
        self.fill_table(filters, table, progress, |group, filters, _, summariser| {
            group.compute_responses(filters, summariser)
        })
    }

    /// Like [`Self::compute_responses`], but writes the number of `edges` that each one exceeds.
    ///
    /// # Errors
    /// [`StbfError`] unless there are edges for each filter, or on cancellation.
    pub fn compute_bins(
        &self,
        filters: &[FilterSpec],
        edges: &[BinEdges],
        table: &mut [u8],
        progress: &ProgressCounter,
    ) -> Result<(), StbfError> {
        check_size("the row count of edges", edges.len(), filters.len())?;
        self.fill_table(
            filters,
            table,
            progress,
            |group, filters, columns, summariser| {
                InstructionSet::detect().run(ResponseBinKernel {
                    group,
                    filters,
                    columns,
                    edges,
                    summariser,
                })
            },
        )
    }

    /// `compute` gets filters of one map with their columns, and returns one lane per clip for each.
    fn fill_table<T: Copy + Send>(
        &self,
        filters: &[FilterSpec],
        table: &mut [T],
        progress: &ProgressCounter,
        compute: impl Fn(&GroupMap, &[FilterSpec], &[usize], &mut Summariser) -> Vec<[T; LANES]> + Sync,
    ) -> Result<(), StbfError> {
        let mut columns: Vec<usize> = (0..filters.len()).collect();
        columns.sort_unstable_by_key(|&column| &filters[column]);
        let sorted: Vec<FilterSpec> = columns.iter().map(|&column| filters[column]).collect();
        let mut rows: Vec<_> = table.chunks_mut(filters.len().max(1)).map(Some).collect();
        let mut rows: Vec<_> = self
            .order
            .iter()
            .filter_map(|&clip| rows.get_mut(clip)?.take())
            .collect();
        progress.add_steps(rows.len().div_ceil(LANES) * filters.len());
        let groups = self.order.par_chunks(LANES).zip(rows.par_chunks_mut(LANES));
        groups.try_for_each_init(GroupMap::default, |group, (clips, rows)| {
            let loudness = self.compute_loudness(clips);
            let (mut summariser, mut offset) = (Summariser::default(), 0);
            for same_map in sorted.chunk_by(|a, b| a.map == b.map) {
                group.load_map(self, clips, &loudness, same_map[0].map);
                for batch in same_map.chunks(FILTER_BATCH_SIZE) {
                    let columns = &columns[offset..][..batch.len()];
                    let results = compute(group, batch, columns, &mut summariser);
                    for (lane, row) in rows.iter_mut().enumerate() {
                        for (&column, result) in columns.iter().zip(&results) {
                            row[column] = result[lane];
                        }
                    }
                    offset += batch.len();
                    progress.complete_steps(batch.len())?;
                }
            }
            Ok(())
        })
    }

    /// Caches the integral images of the maps that `filters` read, for later filters on those maps.
    pub fn cache_integrals(&self, filters: &[FilterSpec]) -> IntegralCache {
        let used_maps: BTreeSet<usize> = filters.iter().map(|filter| filter.map).collect();
        let load_group = |clips: &[usize]| {
            let loudness = self.compute_loudness(clips);
            let mut group: Vec<GroupMap> = self.maps.iter().map(|_| GroupMap::default()).collect();
            for &map in &used_maps {
                group[map].load_map(self, clips, &loudness, map);
            }
            group
        };
        IntegralCache {
            groups: self.order.par_chunks(LANES).map(load_group).collect(),
            order: self.order.clone(),
            column_counts: self.column_counts.clone(),
        }
    }

    /// Returns the sum of each frame of the first map, for each of `clips`.
    fn compute_loudness(&self, clips: &[usize]) -> Vec<Vec<f64>> {
        let sum_frame = |frame: &[f32]| frame.iter().copied().map(f64::from).sum();
        let sum_frames = |&clip: &usize| {
            self.maps[0][clip]
                .chunks(self.column_counts[0])
                .map(sum_frame)
                .collect()
        };
        clips.iter().map(sum_frames).collect()
    }
}

/// The integral images of a set of clips.
pub struct IntegralCache {
    groups: Vec<Vec<GroupMap>>,
    order: Vec<usize>,
    column_counts: Vec<usize>,
}

impl IntegralCache {
    /// The number of columns of each map.
    pub fn column_counts(&self) -> &[usize] {
        &self.column_counts
    }

    /// The number of clips.
    pub fn clip_count(&self) -> usize {
        self.order.len()
    }

    /// Returns one row per clip and one lane for each of up to [`LANES`] filters that fit the maps.
    pub fn compute_responses(&self, filters: &[FilterSpec]) -> Vec<Row> {
        let compute_group = |summariser: &mut Summariser, maps: &Vec<GroupMap>| {
            summariser.reset();
            let runs = filters.chunk_by(|a, b| a.map == b.map);
            runs.flat_map(|run| maps[run[0].map].compute_responses(run, summariser))
                .collect()
        };
        let groups: Vec<Vec<_>> = self
            .groups
            .par_iter()
            .map_init(Summariser::default, compute_group)
            .collect();
        let mut rows = vec![Row::ZERO; self.clip_count()];
        for (clips, responses) in self.order.chunks(LANES).zip(groups) {
            for (filter, response) in responses.into_iter().enumerate() {
                for (&clip, value) in clips.iter().zip(response) {
                    rows[clip][filter] = value;
                }
            }
        }
        rows
    }
}

/// One map of one group of clips.
#[derive(Default)]
struct GroupMap {
    image: IntegralImage,
    profile: LoudnessProfile,
}

impl GroupMap {
    fn load_map(&mut self, source: &ClipMaps, clips: &[usize], loudness: &[Vec<f64>], map: usize) {
        let column_count = source.column_counts[map];
        let maps: Vec<&[f32]> = clips.iter().map(|&clip| source.maps[map][clip]).collect();
        let frame_counts = maps.iter().map(|map| map.len() / column_count);
        let levels: Vec<_> = loudness
            .iter()
            .map(Vec::as_slice)
            .zip(frame_counts)
            .collect();
        self.profile = LoudnessProfile::new(&levels);
        self.image.load_maps(&maps, column_count);
    }

    fn compute_responses(
        &self,
        filters: &[FilterSpec],
        summariser: &mut Summariser,
    ) -> Vec<[f32; LANES]> {
        InstructionSet::detect().run(ResponseKernel(self, filters, summariser))
    }
}

struct ResponseKernel<'a>(&'a GroupMap, &'a [FilterSpec], &'a mut Summariser);

impl Kernel for ResponseKernel<'_> {
    type Output = Vec<[f32; LANES]>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Self::Output {
        let Self(group, filters, summariser) = self;
        let mut responses = Vec::with_capacity(filters.len());
        for filter in filters {
            summariser.load_filter::<V>(filter, &group.image, &group.profile);
            responses.push(
                summariser
                    .compute_response::<V>(filter.statistic, &group.profile)
                    .to_row()
                    .0,
            );
        }
        responses
    }
}

struct ResponseBinKernel<'a> {
    group: &'a GroupMap,
    filters: &'a [FilterSpec],
    /// For each filter, an index into `edges`.
    columns: &'a [usize],
    edges: &'a [BinEdges],
    summariser: &'a mut Summariser,
}

impl Kernel for ResponseBinKernel<'_> {
    type Output = Vec<[u8; LANES]>;

    #[inline(always)]
    fn run<V: Vector>(self) -> Self::Output {
        let Self {
            group,
            filters,
            columns,
            edges,
            summariser,
        } = self;
        let mut bins = Vec::with_capacity(filters.len());
        for (filter, &column) in filters.iter().zip(columns) {
            summariser.load_filter::<V>(filter, &group.image, &group.profile);
            bins.push(to_bytes(
                summariser.compute_bin::<V>(filter.statistic, &edges[column]),
            ));
        }
        bins
    }
}
