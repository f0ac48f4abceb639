//! Smoothing and deltas, which turn the descriptors into the 130 contours.
//!
//! Indices outside a contour are clamped to its first or last row.

use super::columns::{
    CONTOUR_COUNT, DESCRIPTOR_COUNT, ENERGY, GROUP_COUNT, VOICE, ZERO_CROSSING_RATE,
    get_delta_columns,
};
use super::descriptors::Descriptors;
use super::voice::VoiceDescriptors;
use crate::simd::{Kernel, LANES, Row, Vector};

/// Up to [`LANES`] contours, one per lane, with one row per frame.
pub struct ContourGroup {
    /// The column index of the contour in each lane.
    pub contours: Vec<usize>,
    pub rows: Vec<Row>,
}

pub struct Contours {
    /// The voice descriptors with their deltas, then the other descriptors, then their deltas.
    pub groups: Vec<ContourGroup>,
    /// The number of whole 60 ms frames in the clip.
    pub frame_count: usize,
    /// The number of frames whose pitch was decided before the clip ended, or `frame_count` if that
    /// is 0.
    pub settled_count: usize,
}

impl Contours {
    /// Returns the row-major table: one row per frame, plus one that smoothing adds.
    pub fn to_frame_table(&self) -> Vec<f32> {
        let mut table = Vec::with_capacity((self.frame_count + 1) * CONTOUR_COUNT);
        let mut others = [0.0; GROUP_COUNT * LANES];
        for frame in 0..=self.frame_count {
            let voice = self.groups[0].rows[frame].chunks(VOICE.end);
            for (voice, groups) in voice.zip(self.groups[1..].chunks(GROUP_COUNT)) {
                for (lanes, group) in others.as_chunks_mut().0.iter_mut().zip(groups) {
                    *lanes = *group.rows[frame];
                }
                table.extend_from_slice(&voice[..VOICE.end]);
                table.extend_from_slice(&others[..DESCRIPTOR_COUNT - VOICE.end]);
            }
        }
        table
    }
}

pub struct ContourKernel(pub Descriptors);

impl Kernel for ContourKernel {
    type Output = Contours;

    #[inline(always)]
    fn run<V: Vector>(self) -> Contours {
        let Descriptors {
            voice,
            groups: mut smoothed,
        } = self.0;
        let frame_count = voice.rows.len();
        let settled_count = if voice.decided_count == 0 {
            frame_count
        } else {
            voice.decided_count
        };

        // The energy descriptors share a vector with contours that are four frames longer.
        let crossing_lane = ZERO_CROSSING_RATE - VOICE.end;
        let last_rate = smoothed[0][frame_count - 1][crossing_lane];
        for row in &mut smoothed[0][frame_count..] {
            row[crossing_lane] = last_rate;
        }
        for rows in &mut smoothed {
            smooth_rows::<V>(rows);
        }
        let energy = &mut smoothed[0];
        if frame_count == 1 {
            energy[0][crossing_lane] = (last_rate + last_rate) / 3.0;
        }
        let last = energy[frame_count];
        for row in &mut energy[frame_count..] {
            row[..ENERGY.len()].copy_from_slice(&last[..ENERGY.len()]);
        }

        let mut deltas = Vec::with_capacity(GROUP_COUNT);
        for rows in &smoothed {
            deltas.push(compute_deltas::<V>(rows));
        }
        correct_initial_energy_deltas(&smoothed[0], &mut deltas[0], frame_count);

        let contours = VOICE.chain(get_delta_columns(VOICE)).collect();
        let mut groups = vec![ContourGroup {
            contours,
            rows: compute_voice_contours(&voice, settled_count),
        }];
        for (index, rows) in smoothed.into_iter().chain(deltas).enumerate() {
            let descriptors =
                (VOICE.end + index % GROUP_COUNT * LANES..DESCRIPTOR_COUNT).take(LANES);
            let contours = descriptors
                .map(|column| column + index / GROUP_COUNT * DESCRIPTOR_COUNT)
                .collect();
            groups.push(ContourGroup { contours, rows });
        }
        Contours {
            groups,
            frame_count,
            settled_count,
        }
    }
}

/// Applies a three-frame moving average.
#[inline(always)]
fn smooth_rows<V: Vector>(rows: &mut [Row]) {
    let mut previous = V::load(&rows[0]);
    for frame in 0..rows.len() {
        let (current, next) = (
            V::load(&rows[frame]),
            V::load(&rows[(frame + 1).min(rows.len() - 1)]),
        );
        rows[frame] = (((current + previous) + next) / 3.0).to_row();
        previous = current;
    }
}

/// Returns the five-frame regression slope of all but the last two rows.
#[inline(always)]
fn compute_deltas<V: Vector>(rows: &[Row]) -> Vec<Row> {
    let mut deltas = Vec::with_capacity(rows.len() - 2);
    for frame in 0..rows.len() - 2 {
        let lag_1_difference = V::load(&rows[frame + 1]) - V::load(&rows[frame.saturating_sub(1)]);
        let lag_2_difference = V::load(&rows[frame + 2]) - V::load(&rows[frame.saturating_sub(2)]);
        deltas.push(((lag_1_difference + lag_2_difference * 2.0) / 10.0).to_row());
    }
    deltas
}

/// Quirk: in the first two deltas, the forward term is 0 if `lag` reaches `frame_count`.
fn is_forward_term_zero(frame: usize, lag: usize, frame_count: usize) -> bool {
    frame < 2 && lag >= frame_count
}

fn correct_initial_energy_deltas(smoothed: &[Row], deltas: &mut [Row], frame_count: usize) {
    for frame in 0..2 {
        for lane in 0..ENERGY.len() {
            let [lag_1_difference, lag_2_difference] = [1, 2].map(|lag| {
                let is_zero = is_forward_term_zero(frame, lag, frame_count);
                let ahead = if is_zero {
                    0.0
                } else {
                    smoothed[frame + lag][lane]
                };
                ahead - smoothed[frame.saturating_sub(lag)][lane]
            });
            deltas[frame][lane] = (lag_1_difference + lag_2_difference * 2.0) / 10.0;
        }
    }
}

/// Returns the smoothed voice descriptors in six lanes and their deltas in the next six. Zeros are
/// treated as missing values.
#[inline(always)]
fn compute_voice_contours(voice: &VoiceDescriptors, settled_count: usize) -> Vec<Row> {
    let (frame_count, decided_count) = (voice.rows.len(), voice.decided_count);
    let mut rows = vec![Row::ZERO; frame_count + 1];
    for (frame, row) in rows.iter_mut().enumerate() {
        for column in VOICE {
            // Quirk: near the last decided frame, jitter, shimmer and HNR are truncated there.
            let is_truncated = column >= 2
                && decided_count > 0
                && (frame + 1 == decided_count || frame == decided_count);
            let last = if is_truncated {
                decided_count - 1
            } else {
                frame_count - 1
            };
            let [current, previous, next] = [frame, frame.saturating_sub(1), frame + 1]
                .map(|frame| voice.rows[frame.min(last)][column]);
            if current != 0.0 {
                let term_count = 1 + u8::from(previous != 0.0) + u8::from(next != 0.0);
                row[column] = ((current + previous) + next) / f32::from(term_count);
            }
        }
    }

    // Quirk: all six contours share one divisor, which grows with every valid pair.
    let mut divisor = 10_u64;
    for frame in 0..=frame_count {
        let last = match decided_count {
            1.. if frame <= decided_count + 2 => decided_count,
            1.. if frame == decided_count + 3 => frame_count - 1,
            _ => frame_count,
        };
        for column in VOICE {
            let mut sum = 0.0;
            for lag in [1, 2] {
                let behind = rows[frame.saturating_sub(lag).min(last)][column];
                let ahead = rows[(frame + lag).min(last)][column];
                if behind != 0.0 && ahead != 0.0 && !is_forward_term_zero(frame, lag, settled_count)
                {
                    sum += lag as f32 * (ahead - behind);
                    divisor += (lag * lag) as u64;
                }
            }
            rows[frame][VOICE.end + column] = sum / divisor as f32;
        }
    }
    rows
}
