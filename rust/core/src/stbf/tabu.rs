//! Tabu search in the neighbourhood of a filter (Ruvolo et al. 2010, section 2.4).

use std::collections::HashSet;

use rand::RngExt;
use rand_pcg::Pcg32;

use super::bins::{BinnedFilter, bin_responses};
use super::filter::{FilterSpec, MEAN, PAPER_KERNEL_COUNT};
use super::responses::IntegralCache;

/// Mutations sampled in one search step.
const NEIGHBOUR_COUNT: usize = 12;

/// The search of one round of boosting.
pub struct TabuSearch<'a> {
    integrals: &'a IntegralCache,
    visited: HashSet<FilterSpec>,
}

impl<'a> TabuSearch<'a> {
    /// `visited` is the initial tabu list: the filters that the round has already evaluated.
    pub fn new(integrals: &'a IntegralCache, visited: impl Iterator<Item = FilterSpec>) -> Self {
        Self {
            integrals,
            visited: visited.collect(),
        }
    }

    /// Returns valid mutations of `filter` that are not in the tabu list, and adds them to it.
    pub fn sample_neighbours(
        &mut self,
        filter: FilterSpec,
        random: &mut Pcg32,
    ) -> Vec<BinnedFilter> {
        let mut neighbours: Vec<FilterSpec> = (0..NEIGHBOUR_COUNT)
            .map(|_| mutate_filter(filter, random))
            .filter(|neighbour| {
                neighbour.fits_maps(self.integrals.column_counts())
                    && self.visited.insert(*neighbour)
            })
            .collect();
        neighbours.sort_unstable();
        bin_responses(&neighbours, &self.integrals.compute_responses(&neighbours))
    }
}

/// Perturbs one parameter. The result may not fit its map.
fn mutate_filter(mut filter: FilterSpec, random: &mut Pcg32) -> FilterSpec {
    let FilterSpec {
        shape, sampling, ..
    } = &mut filter;
    match random.random_range(0..10) {
        0 | 1 => shape.first_column = perturb_value(shape.first_column, 2, random),
        2 => shape.cell_columns = perturb_value(shape.cell_columns, 1, random),
        3 => {
            shape.cell_frames =
                perturb_value(shape.cell_frames, shape.cell_frames.div_ceil(2), random);
        }
        4 => shape.kernel = random.random_range(0..PAPER_KERNEL_COUNT),
        5 => {
            sampling.interval =
                perturb_value(sampling.interval, sampling.interval.div_ceil(2), random);
            sampling.phase = random.random_range(0..sampling.interval.max(1));
        }
        6 => sampling.energy ^= true,
        7 => filter.squared ^= true,
        _ if filter.statistic == MEAN => filter.statistic = random.random_range(0..MEAN),
        8 => filter.statistic = perturb_value(filter.statistic, 15, random).min(MEAN - 1),
        _ => filter.statistic = MEAN,
    }
    filter
}

fn perturb_value(value: usize, max_step: usize, random: &mut Pcg32) -> usize {
    let step = random.random_range(1..=max_step);
    if random.random() {
        value + step
    } else {
        value.saturating_sub(step)
    }
}
