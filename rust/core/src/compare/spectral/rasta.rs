//! The RASTA band-pass filter over each band's log energy (Hermansky and Morgan 1994).

use super::mel::{BAND_COUNT, MelBands};
use crate::simd::{LANES, Row, Vector};

/// The numerator is (outer, inner, 0, −inner, −outer).
const OUTER_TAP: f32 = 0.200_209_4;
const INNER_TAP: f32 = 0.099_580_11;
const POLE: f32 = 0.937_209_5;
/// The output is 0 in this many initial frames.
const WARM_UP_FRAMES: usize = 5;

pub struct RastaFilter {
    previous_block: MelBands,
    /// The output of the last frame, one band per lane.
    last_outputs: [Row; BAND_COUNT.div_ceil(LANES)],
    remaining_warm_up: usize,
}

impl RastaFilter {
    pub fn new() -> Self {
        Self {
            previous_block: [Row::ZERO; _],
            last_outputs: [Row::ZERO; _],
            remaining_warm_up: WARM_UP_FRAMES,
        }
    }

    #[inline(always)]
    pub fn filter_block<V: Vector>(&mut self, log_energies: &MelBands) -> MelBands {
        let mut filtered = [Row::ZERO; BAND_COUNT];
        let warm_up = std::mem::take(&mut self.remaining_warm_up);
        for (group, last_output) in self.last_outputs.iter_mut().enumerate() {
            let bands = group * LANES..BAND_COUNT.min((group + 1) * LANES);
            let (mut values, mut first_terms) = ([V::zero(); LANES], [V::zero(); LANES]);
            for (index, band) in bands.clone().enumerate() {
                let mut delayed = [V::load(&log_energies[band]); 5];
                let mut previous = V::load(&self.previous_block[band]);
                for delay in 1..delayed.len() {
                    delayed[delay] = delayed[delay - 1].shift_in(previous);
                    previous = previous.shift_in(previous);
                }
                // Taking the differences first gives exactly 0 for constant input.
                values[index] =
                    (delayed[0] - delayed[4]) * OUTER_TAP + (delayed[1] - delayed[3]) * INNER_TAP;
                first_terms[index] = delayed[0] * OUTER_TAP;
            }
            // The recursion runs along time, so it needs one band per lane.
            V::transpose(&mut values);
            V::transpose(&mut first_terms);
            let mut output = V::load(last_output);
            for (frame, (value, &first_term)) in values.iter_mut().zip(&first_terms).enumerate() {
                if frame >= warm_up {
                    // Quirk: the feedback is rounded as in transposed direct form II, where it is
                    // added to the delayed terms. In silence the decay then stalls near 3 × 10⁻⁶.
                    output = first_term + ((*value - first_term) + output * POLE);
                }
                *value = output;
            }
            *last_output = output.to_row();
            V::transpose(&mut values);
            for (row, value) in filtered[bands].iter_mut().zip(&values) {
                *row = value.to_row();
            }
        }
        self.previous_block = *log_energies;
        filtered
    }
}
