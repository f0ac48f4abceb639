//! The Viterbi search for the pitch contour. Its states are the candidates' slots, then "unvoiced".

use super::candidates::{CandidateBlock, SLOT_COUNT};
use super::ceiling::PitchCeiling;
use crate::simd::{LANES, Mask, Row, Vector, ln, transpose_rows};

const UNVOICED: usize = SLOT_COUNT;
const STATE_COUNT: usize = SLOT_COUNT + 1;
const VOICING_THRESHOLD: f32 = 0.7;
/// With this many undecided frames, the oldest is decided by the best path so far.
const MAX_DECISION_DELAY: usize = 30;

/// The most recent states of a path, four bits each, with the newest in the lowest bits.
type PathHistory = u128;

pub struct PitchDecoder {
    /// Stretches the penalty on high pitches in proportion to the ceiling; 1 for the standard set.
    range_scale: f32,
    /// The cost of the best path to each state, minus that of the unvoiced state.
    costs: Row,
    histories: [PathHistory; STATE_COUNT],
    /// The log pitch of each slot of the last frame; 0 if unused.
    log_pitches: Row,
    decided: Vec<u8>,
    undecided_count: usize,
}

impl PitchDecoder {
    pub fn new(frame_count: usize, ceiling: PitchCeiling) -> Self {
        let decided = Vec::with_capacity(frame_count);
        Self {
            range_scale: ceiling.hz() / PitchCeiling::STANDARD.hz(),
            costs: Row::ZERO,
            histories: [0; _],
            log_pitches: Row::ZERO,
            decided,
            undecided_count: 0,
        }
    }

    /// Decodes the first `frame_count` lanes of `candidates`.
    #[inline(always)]
    pub fn push_block<V: Vector>(&mut self, candidates: &CandidateBlock, frame_count: usize) {
        let (mut log_pitches, mut costs) = ([Row::ZERO; LANES], [Row::ZERO; LANES]);
        let mut best_voicing = V::zero();
        for slot in 0..SLOT_COUNT {
            let (hz, voicing) = (
                V::load(&candidates.hz[slot]),
                V::load(&candidates.voicing[slot]),
            );
            log_pitches[slot] = ln(hz.simd_max(V::splat(1.0))).to_row();
            costs[slot] = compute_local_cost(hz, voicing, self.range_scale).to_row();
            best_voicing = best_voicing.simd_max(voicing);
        }
        costs[UNVOICED] = V::splat(8.0)
            .zero_unless(best_voicing.ge(V::splat(VOICING_THRESHOLD)))
            .to_row();
        let (log_pitches, costs) = (
            transpose_rows::<V>(&log_pitches),
            transpose_rows::<V>(&costs),
        );
        for (&log_pitches, &costs) in log_pitches.iter().zip(&costs).take(frame_count) {
            self.extend_paths(log_pitches, costs);
            self.decide_frames();
        }
    }

    /// Extends the paths by one frame, with one state per lane.
    #[inline(always)]
    fn extend_paths<V: Vector>(&mut self, log_pitches: V, local_costs: V) {
        let frame = self.decided.len() + self.undecided_count;
        let (mut best, mut predecessors) = (V::splat(f32::INFINITY), V::zero());
        for source in 0..STATE_COUNT {
            let cost =
                self.compute_transition_costs(source, log_pitches, frame) + self.costs[source];
            predecessors.set_where(cost.lt(best), V::splat(source as f32));
            best = best.simd_min(cost);
        }
        let costs = if frame == 0 {
            local_costs
        } else {
            best + local_costs
        };
        self.costs = (costs - costs.to_row()[UNVOICED]).to_row();
        self.log_pitches = log_pitches.to_row();
        // Adding 2²³ leaves a small integer in the lowest bits.
        let (predecessors, previous) = ((predecessors + 8_388_608.0).to_row(), self.histories);
        for (state, history) in self.histories.iter_mut().enumerate() {
            *history =
                previous[predecessors[state].to_bits() as usize & 7] << 4 | state as PathHistory;
        }
        self.undecided_count += 1;
    }

    #[inline(always)]
    fn compute_transition_costs<V: Vector>(
        &self,
        source: usize,
        log_pitches: V,
        frame: usize,
    ) -> V {
        let to_unvoiced = V::Mask::from_bits(1 << UNVOICED);
        if source == UNVOICED {
            return V::select(to_unvoiced, V::splat(1.0), V::splat(10.0));
        }
        let previous = self.log_pitches[source];
        let change = log_pitches - previous;
        // Quirk: the second term compares neighbouring slots, not successive changes of pitch.
        let second_term = match source {
            0 if frame == 1 => V::select(V::Mask::from_bits(1), change - 1.0, change),
            0 => change,
            _ => V::splat(self.log_pitches[source - 1] - previous),
        };
        let is_used = log_pitches.simd_min(V::splat(previous)).gt(V::zero());
        let cost = V::select(
            is_used,
            (change.abs() + second_term.abs()) * 10.0,
            V::splat(999.0),
        );
        V::select(to_unvoiced, V::splat(10.0), cost)
    }

    #[inline(always)]
    fn decide_frames(&mut self) {
        let first = self.histories[0];
        if self.undecided_count == MAX_DECISION_DELAY {
            self.commit_path(self.get_best_history(), MAX_DECISION_DELAY - 1);
        } else {
            let differences = self
                .histories
                .iter()
                .fold(0, |bits, history| bits | history ^ first);
            let disagreements = differences & ((1 << (4 * self.undecided_count)) - 1);
            self.commit_path(first, disagreements.bit_width().div_ceil(4) as usize);
        }
    }

    fn get_best_history(&self) -> PathHistory {
        let by_cost = |&a: &usize, &b: &usize| self.costs[a].total_cmp(&self.costs[b]);
        self.histories[(0..STATE_COUNT).min_by(by_cost).unwrap_or(UNVOICED)]
    }

    /// Decides frames along `history` until `remaining_count` are undecided.
    #[inline(always)]
    fn commit_path(&mut self, history: PathHistory, remaining_count: usize) {
        while self.undecided_count > remaining_count {
            self.undecided_count -= 1;
            self.decided
                .push((history >> (4 * self.undecided_count)) as u8 & 0xf);
        }
    }

    /// Returns the state of every frame, and the number decided before the end of the clip.
    pub fn finish(mut self) -> (Vec<u8>, usize) {
        let decided_count = self.decided.len();
        self.commit_path(self.get_best_history(), 0);
        (self.decided, decided_count)
    }
}

#[inline(always)]
fn compute_local_cost<V: Vector>(hz: V, voicing: V, range_scale: f32) -> V {
    let low = V::splat(1.0) - hz / 100.0;
    let mut range_cost = low
        .simd_max((hz / range_scale - 350.0) / 250.0)
        .simd_max(V::zero());
    range_cost.set_where(hz.ge(V::splat(600.0 * range_scale)), V::splat(1.2));
    range_cost.set_where(hz.eq(V::zero()), V::splat(2.0));
    let voicing_cost = V::splat(8.0).zero_unless(voicing.lt(V::splat(VOICING_THRESHOLD)));
    voicing_cost + range_cost - ln(voicing.simd_max(V::splat(0.01)).simd_min(V::splat(1.0))) * 2.0
}
