//! The best path through the frames' candidates (Viterbi).

use super::candidates::PitchCandidate;

const OCTAVE_JUMP_COST: f32 = 0.35;
const VOICING_CHANGE_COST: f32 = 0.14;

/// A candidate and the index of its best predecessor in the previous frame.
struct TrellisNode {
    hz: f32,
    periodicity: f32,
    source: u8,
}

pub struct ViterbiPath {
    nodes: Vec<TrellisNode>,
    /// How many of `nodes` belong to each frame.
    node_counts: Vec<u8>,
    /// The last frame's candidates, each with the strength of the best path to it.
    survivors: Vec<PitchCandidate>,
    next: Vec<PitchCandidate>,
}

impl ViterbiPath {
    pub fn new(frame_count: usize) -> Self {
        Self {
            nodes: Vec::new(),
            node_counts: Vec::with_capacity(frame_count),
            survivors: Vec::new(),
            next: Vec::new(),
        }
    }

    pub fn push_frame(&mut self, candidates: &[PitchCandidate]) {
        // Totals are relative to one path, or hours of frames would exhaust their precision.
        let origin = self
            .survivors
            .first()
            .map_or(0.0, |survivor| survivor.strength);
        self.next.clear();
        for candidate in candidates {
            let predecessors = self.survivors.iter();
            let (source, total) =
                find_maximum(predecessors.map(|survivor| {
                    survivor.strength - compute_transition_cost(survivor, candidate)
                }));
            self.nodes.push(TrellisNode {
                hz: candidate.hz,
                periodicity: candidate.periodicity,
                source: source as u8,
            });
            self.next.push(PitchCandidate {
                strength: total - origin + candidate.strength,
                ..*candidate
            });
        }
        self.node_counts.push(candidates.len() as u8);
        std::mem::swap(&mut self.survivors, &mut self.next);
    }

    /// Returns each frame's pitch and periodicity.
    pub fn backtrack(self) -> (Vec<f32>, Vec<f32>) {
        let mut pitch = vec![0.0; self.node_counts.len()];
        let mut periodicity = pitch.clone();
        let (mut state, _) = find_maximum(self.survivors.iter().map(|survivor| survivor.strength));
        let mut first = self.nodes.len();
        for (frame, &count) in self.node_counts.iter().enumerate().rev() {
            first -= usize::from(count);
            let node = &self.nodes[first + state];
            (pitch[frame], periodicity[frame]) = (node.hz, node.periodicity);
            state = node.source.into();
        }
        (pitch, periodicity)
    }
}

fn compute_transition_cost(source: &PitchCandidate, target: &PitchCandidate) -> f32 {
    match (source.hz > 0.0, target.hz > 0.0) {
        (true, true) => OCTAVE_JUMP_COST * (source.octaves - target.octaves).abs(),
        (false, false) => 0.0,
        _ => VOICING_CHANGE_COST,
    }
}

/// Returns the index and value of the first maximum, or zeros if there is none.
fn find_maximum(strengths: impl Iterator<Item = f32>) -> (usize, f32) {
    strengths
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .unwrap_or_default()
}
