//! The long time scale: one statistic of a kernel's outputs over selected frames of each clip.

use super::bins::{BIN_COUNT, BinEdges};
use super::filter::{FilterSpec, GATE_COUNT, MEAN, Sampling};
use super::integral::IntegralImage;
use crate::simd::{LANES, Mask, Row, Vector, sort_lanes};

/// The position of each frame in the cumulative loudness of its clip, one clip per lane.
#[derive(Default)]
pub struct LoudnessProfile {
    /// For each gate and frame, a percentage; infinite where the gate is closed or the clip ended.
    percentages: [Vec<Row>; GATE_COUNT],
    clip_count: usize,
}

impl LoudnessProfile {
    /// Resamples each clip's loudness, one value per frame of its first map, to its frame count.
    pub fn new(clips: &[(&[f64], usize)]) -> Self {
        let max_frames = clips.iter().map(|clip| clip.1).max().unwrap_or(0);
        let mut percentages = [(); _].map(|()| vec![Row([f32::INFINITY; LANES]); max_frames]);
        for (lane, &(loudness, frame_count)) in clips.iter().enumerate() {
            let levels =
                (0..frame_count).map(|frame| loudness[frame * loudness.len() / frame_count]);
            let min_level = levels.clone().fold(f64::INFINITY, f64::min);
            let total: f64 = levels.clone().map(|level| level - min_level).sum();
            let mean_fraction = 1.0 / frame_count as f64;
            let mut cumulative = 0.0;
            for (frame, level) in levels.enumerate() {
                let fraction = if total > 0.0 {
                    (level - min_level) / total
                } else {
                    mean_fraction
                };
                let percentage = ((100.0 * (cumulative + fraction / 2.0)) as f32).min(99.99);
                let [all, loud, quiet]: &mut [_; GATE_COUNT] = &mut percentages;
                all[frame][lane] = percentage;
                (if fraction >= mean_fraction {
                    loud
                } else {
                    quiet
                })[frame][lane] = percentage;
                cumulative += fraction;
            }
        }
        Self {
            percentages,
            clip_count: clips.len(),
        }
    }
}

/// Applies filters to one group of clips, reusing the stages shared with the previous filter.
#[derive(Default)]
pub struct Summariser {
    previous: Option<FilterSpec>,
    /// The kernel's outputs at the sampled frames.
    outputs: Vec<Row>,
    /// The same, half an interval later, for energy filters.
    lagged_outputs: Vec<Row>,
    energies: Vec<Row>,
    /// The selected outputs, or their squared deviations; infinite elsewhere.
    values: Vec<Row>,
    is_sorted: bool,
    lane_values: Vec<f32>,
    count: Row,
    mean: Row,
}

impl Summariser {
    /// Invalidates the cached stages; call it before switching to other clips.
    pub fn reset(&mut self) {
        self.previous = None;
    }

    /// Computes the values that `filter` summarises.
    #[inline(always)]
    pub fn load_filter<V: Vector>(
        &mut self,
        filter: &FilterSpec,
        image: &IntegralImage,
        profile: &LoudnessProfile,
    ) {
        let Sampling {
            phase,
            interval,
            energy,
        } = filter.sampling;
        let mut previous = self.previous.replace(*filter).filter(|other| {
            (
                other.map,
                other.shape,
                other.sampling.phase,
                other.sampling.interval,
            ) == (filter.map, filter.shape, phase, interval)
        });
        let count = image.frame_count().saturating_sub(phase).div_ceil(interval);
        if previous.is_none() {
            // With an interval of 1, the lagged outputs are these, shifted by one row.
            let count = count + usize::from(interval == 1);
            image.apply_kernel(&filter.shape, phase, interval, count, &mut self.outputs);
        }
        previous = previous.filter(|other| other.sampling.energy == energy);
        if previous.is_none() && energy {
            let lagged = if interval == 1 {
                &self.outputs[1..]
            } else {
                let first = phase + interval.div_ceil(2);
                image.apply_kernel(
                    &filter.shape,
                    first,
                    interval,
                    count,
                    &mut self.lagged_outputs,
                );
                &self.lagged_outputs
            };
            self.energies.resize(count, Row::ZERO);
            for ((energy, a), b) in self.energies.iter_mut().zip(&self.outputs).zip(lagged) {
                let (a, b) = (V::load(a), V::load(b));
                *energy = (a * a + b * b).sqrt().to_row();
            }
        }
        if previous.is_none_or(|other| {
            (other.selection, other.squared) != (filter.selection, filter.squared)
        }) {
            self.select_values::<V>(filter, profile, count);
        }
    }

    #[inline(always)]
    fn select_values<V: Vector>(
        &mut self,
        filter: &FilterSpec,
        profile: &LoudnessProfile,
        output_count: usize,
    ) {
        let FilterSpec {
            sampling,
            selection,
            ..
        } = filter;
        let (start, end) = (
            V::splat(selection.start as f32),
            V::splat(selection.end as f32),
        );
        let infinity = V::splat(f32::INFINITY);
        let outputs = if sampling.energy {
            &self.energies
        } else {
            &self.outputs
        };
        let percentages = &profile.percentages[selection.gate][..];
        self.values.resize(output_count, Row::ZERO);
        let values = &mut self.values[..];
        let (mut sum, mut count, mut row_count) = (V::zero(), V::zero(), 0);
        for (index, output) in outputs[..output_count].iter().enumerate() {
            let percentage = V::load(&percentages[sampling.phase + index * sampling.interval]);
            let is_selected = start.le(percentage) & percentage.lt(end);
            sum = sum + V::load(output).zero_unless(is_selected);
            count.increment_where(is_selected);
            values[row_count] = V::select(is_selected, V::load(output), infinity).to_row();
            row_count += usize::from(is_selected.bits() != 0);
        }
        self.values.truncate(row_count);
        let mut mean = sum / count;
        if filter.squared {
            sum = V::zero();
            for row in &mut self.values {
                let square = (V::load(row) - mean) * (V::load(row) - mean);
                sum = sum + square.zero_unless(V::load(row).lt(infinity));
                *row = square.to_row();
            }
            mean = V::select(mean.abs().lt(infinity), sum / count, mean);
        }
        (self.count, self.mean, self.is_sorted) = (count.to_row(), mean.to_row(), false);
    }

    /// The lanes with at least one value and no overflow or NaN. The others respond with 0.
    #[inline(always)]
    fn find_valid_lanes<V: Vector>(&self) -> V::Mask {
        V::load(&self.mean).abs().lt(V::splat(f32::INFINITY))
    }

    /// Returns ⌊((count − 1) × `percentile` + 50) / 100⌋ for each lane.
    #[inline(always)]
    fn compute_ranks<V: Vector>(&self, percentile: usize) -> V {
        let last_rank = (V::load(&self.count) - 1.0).simd_max(V::zero());
        // Splitting off the hundreds keeps every product exact in `f32`. The remainder may be −1.
        let hundreds = (last_rank / 100.0).trunc();
        let remainder = last_rank - hundreds * 100.0;
        let percentile = percentile as f32;
        hundreds * percentile + ((remainder * percentile + 150.0) / 100.0).trunc() - 1.0
    }

    /// Returns `statistic` of the loaded values.
    #[inline(always)]
    pub fn compute_response<V: Vector>(
        &mut self,
        statistic: usize,
        profile: &LoudnessProfile,
    ) -> V {
        let mut response = self.mean;
        if statistic != MEAN && !self.values.is_empty() {
            // Per row, sorting costs log² for all lanes, and quickselect a constant for each clip.
            let use_quickselect =
                100 * profile.clip_count < self.values.len().ilog2().pow(2) as usize;
            if !use_quickselect && !std::mem::replace(&mut self.is_sorted, true) {
                sort_lanes::<V>(&mut self.values);
            }
            let ranks = self.compute_ranks::<V>(statistic).to_row();
            for lane in 0..profile.clip_count {
                let rank = ranks[lane] as u32 as usize;
                response[lane] = if use_quickselect {
                    self.lane_values.clear();
                    self.lane_values
                        .extend(self.values.iter().map(|row| row[lane]));
                    *self
                        .lane_values
                        .select_nth_unstable_by(rank, f32::total_cmp)
                        .1
                } else {
                    self.values[rank][lane]
                };
            }
        }
        V::load(&response).zero_unless(self.find_valid_lanes::<V>())
    }

    /// Returns the bin of [`Self::compute_response`] without sorting, by binary search over `edges`:
    /// the value of rank `r` exceeds an edge exactly if at most `r` values do not.
    #[inline(always)]
    pub fn compute_bin<V: Vector>(&self, statistic: usize, edges: &BinEdges) -> V {
        let is_valid = self.find_valid_lanes::<V>();
        let ranks = self.compute_ranks::<V>(statistic);
        let mut remaining_edges = [V::zero(); BIN_COUNT - 1];
        for (vector, &edge) in remaining_edges.iter_mut().zip(edges) {
            *vector = V::splat(edge);
        }
        let mut bin = V::zero();
        for level in (0..BIN_COUNT.ilog2()).rev() {
            let middle = (1 << level) - 1;
            let edge = remaining_edges[middle];
            let exceeds = if statistic == MEAN {
                V::load(&self.mean).gt(edge)
            } else {
                count_at_most(&self.values, edge).le(ranks)
            };
            let exceeds = exceeds & is_valid | edge.lt(V::zero()) & !is_valid;
            bin = bin + V::splat((middle + 1) as f32).zero_unless(exceeds);
            for index in 0..middle {
                let upper = remaining_edges[middle + 1 + index];
                remaining_edges[index].set_where(exceeds, upper);
            }
        }
        bin
    }
}

#[inline(always)]
fn count_at_most<V: Vector>(values: &[Row], limit: V) -> V {
    // Independent accumulators hide the latency of the additions.
    let mut counts = [V::zero(); 4];
    let (chunks, remainder) = values.as_chunks::<4>();
    for chunk in chunks {
        for (count, row) in counts.iter_mut().zip(chunk) {
            count.increment_where(V::load(row).le(limit));
        }
    }
    for row in remainder {
        counts[0].increment_where(V::load(row).le(limit));
    }
    (counts[0] + counts[1]) + (counts[2] + counts[3])
}
