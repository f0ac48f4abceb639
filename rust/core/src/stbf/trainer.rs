//! Boosting rounds: each detector adds the best filter that its search finds.

use std::array::from_fn;
use std::hint::black_box;

use rand::RngExt;
use rand_pcg::Pcg32;
use rayon::prelude::*;

use super::bins::{BIN_COUNT, BinEdges, BinnedFilter, bin_responses};
use super::error::{StbfError, check_positive, check_size};
use super::filter::FilterSpec;
use super::gentle_boost::{CurveFit, CurveSmoother, DetectorBatch, TuningCurves};
use super::responses::IntegralCache;
use super::tabu::TabuSearch;
use crate::progress::{Cancelled, ProgressCounter};
use crate::simd::{LANES, Row};

/// Groups of [`LANES`] filters that are gathered together, so that reads span several cache lines.
const TILE_GROUPS: usize = 8;

/// Candidates whose bins are read ahead together, so that their cache misses overlap.
const PREFETCH_COUNT: usize = 8;

/// Hyperparameters.
pub struct BoostingSettings {
    /// Filters that each round samples from the pool.
    pub candidate_count: usize,
    /// The number of best candidates from which a tabu search starts.
    pub tabu_start_count: usize,
    /// The learning rate, up to 1.
    pub shrinkage: f32,
    /// The standard deviation of the tuning curves' smoothing, in bins.
    pub smoothing: f32,
    /// The random seed.
    pub seed: u64,
}

/// The training clips; each table has one row per clip.
pub struct TrainingData<'a> {
    /// The filters that rounds sample from.
    pub pool: &'a [FilterSpec],
    /// One column per filter of the pool.
    pub responses: &'a [&'a [f32]],
    /// One column per detector: the target of ±1 times the weight, which may be ±0.
    pub signed_weights: &'a [&'a [f32]],
}

/// The fitted detectors. Every list is in the order of `filters`.
#[derive(Default)]
pub struct Ensemble {
    /// The filters that at least one detector selected.
    pub filters: Vec<FilterSpec>,
    /// Their indices in the pool; `None` if a tabu search found any of them.
    pub pool_indices: Option<Vec<usize>>,
    /// Their bin edges.
    pub edges: Vec<BinEdges>,
    /// `(filters, bins, outputs)`: the summed tuning curves.
    pub curves: Vec<f32>,
}

/// Trains binary detectors in parallel.
pub struct DetectorTrainer {
    search_space: SearchSpace,
    batches: Vec<BatchTrainer>,
}

struct SearchSpace {
    settings: BoostingSettings,
    smoother: CurveSmoother,
    pool: Vec<BinnedFilter>,
    integrals: Option<IntegralCache>,
}

/// Up to [`LANES`] detectors that share each round's candidates and select independently.
struct BatchTrainer {
    detectors: DetectorBatch,
    detector_count: usize,
    random: Pcg32,
    /// Selected filters from outside the pool. Their indices continue after the pool's.
    tabu_filters: Vec<(FilterSpec, BinEdges)>,
    /// For each round and detector, a filter index and its tuning curve.
    selections: Vec<(usize, [f32; BIN_COUNT])>,
    /// The current round's candidates: a filter index and its fit.
    fits: Vec<(usize, CurveFit)>,
}

/// Returns `group_count` groups of [`LANES`] columns from `first_column`, padded with zeros.
fn gather_columns(table: &[&[f32]], first_column: usize, group_count: usize) -> Vec<Vec<Row>> {
    let mut groups: Vec<_> = (0..group_count)
        .map(|_| Vec::with_capacity(table.len()))
        .collect();
    for values in table {
        for (group, chunk) in groups.iter_mut().zip(values[first_column..].chunks(LANES)) {
            group.push(Row::from_prefix(chunk));
        }
    }
    groups
}

impl DetectorTrainer {
    /// Bins the pool. With `integrals` of the same clips, each round ends with a tabu search.
    ///
    /// # Errors
    /// [`StbfError`] if a table is empty or has the wrong shape, or on cancellation.
    pub fn new(
        data: &TrainingData,
        integrals: Option<IntegralCache>,
        settings: BoostingSettings,
        progress: &ProgressCounter,
    ) -> Result<Self, StbfError> {
        let TrainingData {
            pool,
            responses,
            signed_weights,
        } = *data;
        let clip_count = signed_weights.len();
        check_positive("the clip count", clip_count)?;
        let detector_count = signed_weights[0].len();
        check_positive("the detector count", detector_count)?;
        check_positive("the pool size", pool.len())?;
        check_positive("candidates", settings.candidate_count)?;
        check_size("the row count of responses", responses.len(), clip_count)?;
        for (responses, weights) in responses.iter().zip(signed_weights) {
            check_size("the column count of responses", responses.len(), pool.len())?;
            check_size(
                "the column count of signed_weights",
                weights.len(),
                detector_count,
            )?;
        }
        if let Some(integrals) = &integrals {
            check_size("the clip count of maps", integrals.clip_count(), clip_count)?;
        }

        progress.add_steps(pool.len());
        let bin_tile = |(tile, filters): (usize, &[FilterSpec])| {
            progress.complete_steps(filters.len())?;
            let groups = gather_columns(responses, tile * TILE_GROUPS * LANES, TILE_GROUPS);
            let pairs = filters.chunks(LANES).zip(&groups);
            Ok(pairs
                .flat_map(|(filters, rows)| bin_responses(filters, rows))
                .collect())
        };
        let tiles = pool.par_chunks(TILE_GROUPS * LANES).enumerate();
        let tiles: Vec<Vec<_>> = tiles.map(bin_tile).collect::<Result<_, Cancelled>>()?;
        let create_batch = |first: usize| BatchTrainer {
            detectors: DetectorBatch::new(&gather_columns(signed_weights, first, 1)[0]),
            detector_count: LANES.min(detector_count - first),
            random: Pcg32::new(settings.seed, first as u64),
            tabu_filters: Vec::new(),
            selections: Vec::new(),
            fits: Vec::new(),
        };
        Ok(Self {
            batches: (0..detector_count)
                .step_by(LANES)
                .map(create_batch)
                .collect(),
            search_space: SearchSpace {
                smoother: CurveSmoother::new(settings.smoothing),
                settings,
                pool: tiles.into_iter().flatten().collect(),
                integrals,
            },
        })
    }

    /// Adds `round_count` filters to each detector.
    ///
    /// # Errors
    /// [`StbfError::Cancelled`] on cancellation.
    pub fn run_rounds(
        &mut self,
        round_count: usize,
        progress: &ProgressCounter,
    ) -> Result<(), StbfError> {
        progress.add_steps(round_count * self.batches.len());
        Ok(self.batches.par_iter_mut().try_for_each(|batch| {
            (0..round_count).try_for_each(|_| batch.run_round(&self.search_space, progress))
        })?)
    }

    /// The number of detectors.
    pub fn detector_count(&self) -> usize {
        self.batches.iter().map(|batch| batch.detector_count).sum()
    }

    /// Returns the row-major `(clips, detectors)` scores.
    pub fn collect_scores(&self) -> Vec<f32> {
        let mut scores = Vec::new();
        for clip in 0..self.batches[0].detectors.scores().len() {
            for batch in &self.batches {
                scores.extend(&batch.detectors.scores()[clip][..batch.detector_count]);
            }
        }
        scores
    }

    /// Returns the first `round_count` rounds. Detector `d` adds to output `d % output_count`.
    pub fn build_ensemble(&self, round_count: usize, output_count: usize) -> Ensemble {
        let pool = &self.search_space.pool;
        let mut ensemble = Ensemble::default();
        let mut is_selected = vec![false; pool.len()];
        for &(index, _) in self
            .batches
            .iter()
            .flat_map(|batch| batch.get_selections(round_count))
        {
            if let Some(is_selected) = is_selected.get_mut(index) {
                *is_selected = true;
            }
        }
        let pool_indices: Vec<usize> = (0..pool.len()).filter(|&i| is_selected[i]).collect();
        let mut row_by_index = vec![0; pool.len()];
        let mut add_filter = |filter, edges| {
            ensemble.filters.push(filter);
            ensemble.edges.push(edges);
            ensemble.filters.len() - 1
        };
        for &index in &pool_indices {
            row_by_index[index] = add_filter(pool[index].filter, pool[index].edges);
        }
        let row_size = BIN_COUNT * output_count;
        let mut curves = vec![0.0; pool_indices.len() * row_size];
        for (batch, first_detector) in self.batches.iter().zip((0..).step_by(LANES)) {
            let outputs =
                (first_detector..first_detector + batch.detector_count).map(|d| d % output_count);
            for ((index, curve), output) in batch
                .get_selections(round_count)
                .iter()
                .zip(outputs.cycle())
            {
                let row = row_by_index.get(*index).copied().unwrap_or_else(|| {
                    let (filter, edges) = batch.tabu_filters[index - pool.len()];
                    curves.resize(curves.len() + row_size, 0.0);
                    add_filter(filter, edges)
                });
                for (bin, value) in curve.iter().enumerate() {
                    curves[row * row_size + bin * output_count + output] += value;
                }
            }
        }
        Ensemble {
            pool_indices: (pool_indices.len() == ensemble.filters.len()).then_some(pool_indices),
            curves,
            ..ensemble
        }
    }
}

/// Indexes the concatenation of `pool` and `neighbours`.
fn get_candidate<'a>(
    pool: &'a [BinnedFilter],
    neighbours: &'a [BinnedFilter],
    index: usize,
) -> &'a BinnedFilter {
    pool.get(index)
        .unwrap_or_else(|| &neighbours[index - pool.len()])
}

/// Returns the index of the first fit with the highest gain in `lane`; 0 if `fits` is empty.
fn find_best_fit(fits: &[(usize, CurveFit)], lane: usize) -> usize {
    let get_gain = |index: usize| fits[index].1.gain[lane];
    (1..fits.len()).fold(0, |best, i| {
        if get_gain(i) > get_gain(best) {
            i
        } else {
            best
        }
    })
}

impl BatchTrainer {
    fn get_selections(&self, round_count: usize) -> &[(usize, [f32; BIN_COUNT])] {
        let count = round_count.saturating_mul(self.detector_count);
        &self.selections[..count.min(self.selections.len())]
    }

    fn run_round(
        &mut self,
        space: &SearchSpace,
        progress: &ProgressCounter,
    ) -> Result<(), Cancelled> {
        let SearchSpace {
            settings,
            smoother,
            pool,
            integrals,
        } = space;
        let indices: Vec<usize> = (0..settings.candidate_count)
            .map(|_| self.random.random_range(0..pool.len()))
            .collect();
        self.fits.resize_with(indices.len(), Default::default);
        for (indices, fits) in indices
            .chunks(PREFETCH_COUNT)
            .zip(self.fits.chunks_mut(PREFETCH_COUNT))
        {
            let lines = indices
                .iter()
                .flat_map(|&index| pool[index].bins.iter().step_by(64));
            black_box(lines.fold(0, |bits, bin| bits | bin));
            for (&index, fit) in indices.iter().zip(fits) {
                fit.0 = index;
                self.detectors
                    .fit_curves(&pool[index].bins, smoother, &mut fit.1);
            }
        }
        let neighbours = match integrals {
            Some(integrals) => self.search_neighbours(space, integrals, progress)?,
            None => Vec::new(),
        };
        // One entry per distinct winner; the lanes that selected another filter are 0.
        let mut updates: Vec<(TuningCurves, &[u8])> = Vec::with_capacity(LANES);
        for lane in 0..self.detector_count {
            let (mut index, ref fit) = self.fits[find_best_fit(&self.fits, lane)];
            let curve: [f32; BIN_COUNT] = from_fn(|bin| fit.curves[bin][lane] * settings.shrinkage);
            let winner = get_candidate(pool, &neighbours, index);
            let existing = updates
                .iter()
                .position(|update| update.1.as_ptr() == winner.bins.as_ptr());
            let slot = existing.unwrap_or_else(|| {
                updates.push(([Row::ZERO; BIN_COUNT], &winner.bins));
                updates.len() - 1
            });
            for (row, value) in updates[slot].0.iter_mut().zip(curve) {
                row[lane] = value;
            }
            if index >= pool.len() {
                index = pool.len() + self.tabu_filters.len();
                self.tabu_filters.push((winner.filter, winner.edges));
            }
            self.selections.push((index, curve));
        }
        self.detectors.add_curves(&updates);
        progress.complete_steps(1)
    }

    /// Hill-climbs from each detector's best fits to local optima. Returns the filters evaluated,
    /// and appends their fits.
    fn search_neighbours(
        &mut self,
        space: &SearchSpace,
        integrals: &IntegralCache,
        progress: &ProgressCounter,
    ) -> Result<Vec<BinnedFilter>, Cancelled> {
        let (pool, fits) = (&space.pool, &mut self.fits);
        let mut search = TabuSearch::new(integrals, fits.iter().map(|fit| pool[fit.0].filter));
        let mut neighbours = Vec::new();
        let mut ranking: Vec<usize> = (0..fits.len()).collect();
        for lane in 0..self.detector_count {
            ranking.sort_by(|&a, &b| fits[b].1.gain[lane].total_cmp(&fits[a].1.gain[lane]));
            for &(mut current) in ranking.iter().take(space.settings.tabu_start_count) {
                loop {
                    progress.complete_steps(0)?;
                    let filter = get_candidate(pool, &neighbours, fits[current].0).filter;
                    let first_new = fits.len();
                    for neighbour in search.sample_neighbours(filter, &mut self.random) {
                        let mut fit = CurveFit::default();
                        self.detectors
                            .fit_curves(&neighbour.bins, &space.smoother, &mut fit);
                        fits.push((pool.len() + neighbours.len(), fit));
                        neighbours.push(neighbour);
                    }
                    let best = first_new + find_best_fit(&fits[first_new..], lane);
                    match fits.get(best) {
                        Some((_, fit)) if fit.gain[lane] > fits[current].1.gain[lane] => {
                            current = best;
                        }
                        _ => break,
                    }
                }
            }
        }
        Ok(neighbours)
    }
}
