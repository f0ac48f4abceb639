//! Jitter, shimmer and the harmonics-to-noise ratio, from the cycles of each voiced frame.

use super::cycles::{PeriodRange, SignalWindow, create_prefix_mask};
use crate::compare::columns::VOICE;
use crate::compare::framing::{HOP, LONG_FRAME_LENGTH};
use crate::simd::{LANES, Vector, Wide};

const MIN_HNR_DB: f32 = -100.0;
/// Frames whose samples are quantised together; they fit the L2 cache.
const WINDOW_FRAMES: usize = 32;

/// Fills in the last four descriptors of each frame, given its pitch in the first.
#[inline(always)]
pub fn measure_voice_quality<V: Vector>(samples: &[f32], rows: &mut [[f32; VOICE.end]]) {
    let mut window = SignalWindow::default();
    let mut marks = Vec::new();
    let mut run = VoicedRun::default();
    // The samples before `position` have been analysed.
    let mut position = 0;
    for frame in 0..rows.len() {
        let end = (frame + 1) * HOP;
        if rows[frame][0] == 0.0 {
            rows[frame][5] = MIN_HNR_DB;
            (position, run) = (end, VoicedRun::default());
            continue;
        }
        let range = PeriodRange::from_pitch(rows[frame][0]);
        if window.end() < end.max(position + 2 * range.max) + 3 * LANES {
            let upcoming = rows[frame + 1..]
                .iter()
                .take(WINDOW_FRAMES)
                .take_while(|row| row[0] > 0.0);
            window.load_samples::<V>(
                samples,
                position..(frame + upcoming.count()) * HOP + LONG_FRAME_LENGTH,
            );
        }

        let mut sums = PerturbationSums::default();
        let limit = end.saturating_sub(2 * range.max + 1).max(position + 1);
        let (mut cursor, mut step) = (position, 0);
        marks.clear();
        while cursor < limit {
            step = range.expected;
            if let Some(cycle) = window.find_cycle::<V>(cursor, range) {
                step = cycle.length;
                marks.push(cursor);
                if cycle.correlation > 0.5 {
                    let first = window.measure_amplitude::<V>(cursor, step);
                    let second = window.measure_amplitude::<V>(cursor + step, step);
                    run.add_cycle(&mut sums, cycle.period, first, second);
                }
            }
            cursor += step;
            // Quirk: a step that reaches the frame's end is taken again in the next frame.
            if cursor < end - 1 {
                position = cursor;
            }
        }
        // The last mark spans the last step.
        marks.extend([cursor, cursor + step]);
        rows[frame][2..5].copy_from_slice(&run.finish_frame(&sums));
        rows[frame][5] = compute_log_hnr::<V::Wide>(&window, &marks, range.expected);
    }
}

#[derive(Clone, Copy, Default)]
struct RunningMean {
    sum: f32,
    count: f32,
}

impl RunningMean {
    fn add_value(&mut self, value: f32) {
        self.sum += value;
        self.count += 1.0;
    }

    fn get_value(self) -> Option<f32> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// Sums over the accepted cycles of one frame.
#[derive(Default)]
struct PerturbationSums {
    period: RunningMean,
    /// First and second differences of the period.
    differences: [RunningMean; 2],
    amplitude: f32,
    amplitude_change: f32,
}

/// State carried between consecutive voiced frames.
#[derive(Default)]
struct VoicedRun {
    period: f32,
    difference: f32,
    /// The latest local jitter, DDP jitter and shimmer.
    held_values: [f32; 3],
}

impl VoicedRun {
    fn add_cycle(&mut self, sums: &mut PerturbationSums, period: f32, first: f32, second: f32) {
        if self.period > 0.0 {
            let difference = (period - self.period).abs();
            sums.differences[0].add_value(difference);
            if self.difference > 0.0 {
                sums.differences[1].add_value((difference - self.difference).abs());
            }
            self.difference = difference;
        }
        self.period = period;
        sums.period.add_value(period);
        sums.amplitude += first.midpoint(second);
        sums.amplitude_change += (first - second).abs();
    }

    /// The frame's local jitter, DDP jitter and shimmer.
    fn finish_frame(&mut self, sums: &PerturbationSums) -> [f32; 3] {
        let Some(period) = sums.period.get_value() else {
            return self.held_values;
        };
        let mut values = [0.0; 3];
        for (kind, differences) in sums.differences.iter().enumerate() {
            if let Some(difference) = differences.get_value() {
                values[kind] = (difference / period).min(1.0);
                self.held_values[kind] = values[kind];
            }
        }
        if sums.amplitude > 0.0 {
            values[2] = (sums.amplitude_change / sums.amplitude).min(1.0);
        }
        self.held_values[2] = values[2];
        values
    }
}

/// Returns the power of the mean cycle over that of the residuals, in decibels.
///
/// Each cycle runs from one of the `marks` to the next.
#[inline(always)]
fn compute_log_hnr<W: Wide>(window: &SignalWindow, marks: &[usize], length: usize) -> f32 {
    let cycle_count = W::splat((marks.len() - 1) as f64);
    // Both are scaled by the squared cycle count, which keeps them integers.
    let (mut harmonic, mut noise) = (W::splat(0.0), W::splat(0.0));
    for offset in (2..length - 2).step_by(LANES) {
        let mut total = W::splat(0.0);
        for &[mark, _] in marks.array_windows() {
            total = total + W::from_slice(window.get_samples_from(mark + offset));
        }
        // Quirk: the harmonic power starts a sample later than the noise.
        let mask = create_prefix_mask::<W>(length - 2 - offset)
            - create_prefix_mask(usize::from(offset == 2));
        harmonic = harmonic + total * total * mask;
        for &[mark, next] in marks.array_windows() {
            let residual =
                W::from_slice(window.get_samples_from(mark + offset)) * cycle_count - total;
            let mask = create_prefix_mask((length.min(next - mark) - 2).saturating_sub(offset));
            noise = noise + residual * residual * mask;
        }
    }
    let noise_terms: usize = marks
        .array_windows()
        .map(|[mark, next]| length.min(next - mark) - 4)
        .sum();
    let noise = noise.to_array().iter().sum::<f64>() / noise_terms as f64;
    let harmonic = harmonic.to_array().iter().sum::<f64>() / (length - 4) as f64;
    if noise == 0.0 {
        0.0
    } else {
        ((10.0 * (harmonic / noise).log10()) as f32).max(MIN_HNR_DB)
    }
}
