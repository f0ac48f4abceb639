//! Pitch candidates of one frame: the peaks of its autocorrelation.

use std::f32::consts::PI;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::RATE;

/// Periods of the lowest pitch in a window.
const WINDOW_PERIODS: usize = 3;
/// Lags per sample. A period of 2 kHz is only eight samples, and parabolic interpolation over
/// integer lags would misjudge the peak height by more than `OCTAVE_COST`.
const OVERSAMPLING: usize = 4;
const LAG_RATE: usize = RATE * OVERSAMPLING;

/// The maximum number of candidates per frame, including the unvoiced one.
const MAX_CANDIDATES: usize = 15;
const VOICING_THRESHOLD: f32 = 0.45;
/// Frames whose peak is below about this fraction of the clip's peak are unvoiced.
const SILENCE_THRESHOLD: f32 = 0.03;
/// Every multiple of a period is also a period; this cost per octave favours the shortest.
const OCTAVE_COST: f32 = 0.01;

#[derive(Clone, Copy)]
pub struct PitchCandidate {
    /// 0 means unvoiced.
    pub hz: f32,
    /// The distance below the ceiling.
    pub octaves: f32,
    pub periodicity: f32,
    pub strength: f32,
}

pub struct FrameCandidates<'a> {
    /// The unvoiced candidate comes first.
    pub candidates: &'a [PitchCandidate],
    pub power: f32,
}

struct AutocorrelationPlan {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    window: Vec<f32>,
    window_energy: f32,
    min_lag: usize,
    /// The window's own autocorrelation, from 1 at lag 0 to just past the longest lag.
    window_autocorrelation: Vec<f32>,
    ceiling_hz: f32,
}

impl AutocorrelationPlan {
    fn new(floor_hz: usize, ceiling_hz: usize) -> Self {
        // The planner caches its transforms, which take longer to plan than a short clip to track.
        static PLANNER: LazyLock<Mutex<RealFftPlanner<f32>>> = LazyLock::new(Mutex::default);
        let window_length = WINDOW_PERIODS * RATE / floor_hz / 2 * 2;
        // Extended past both ends of the range, so that a pitch at the limit is still a peak.
        let (min_lag, lag_count) = (LAG_RATE / ceiling_hz - 1, LAG_RATE / floor_hz + 6);
        // Long enough that no lag wraps around.
        let length = (window_length + lag_count.div_ceil(OVERSAMPLING)).next_power_of_two();
        let hann = |i: usize| (PI * (i as f32 + 0.5) / window_length as f32).sin().powi(2);
        let window: Vec<f32> = (0..window_length).map(hann).collect();
        let hann_correlation = |lag: usize| {
            let fraction = lag as f32 / (window_length * OVERSAMPLING) as f32;
            let (sin, cos) = (2.0 * PI * fraction).sin_cos();
            (1.0 - fraction) * (2.0 + cos) / 3.0 + sin / (2.0 * PI)
        };
        let mut planner = PLANNER.lock().unwrap_or_else(PoisonError::into_inner);
        Self {
            forward: planner.plan_fft_forward(length),
            inverse: planner.plan_fft_inverse(length * OVERSAMPLING),
            window_energy: window.iter().map(|weight| weight * weight).sum(),
            window,
            min_lag,
            window_autocorrelation: (0..lag_count).map(hann_correlation).collect(),
            ceiling_hz: ceiling_hz as f32,
        }
    }
}

pub struct AutocorrelationAnalyser<'a> {
    plan: AutocorrelationPlan,
    samples: &'a [f32],
    clip_peak: f32,
    windowed: Vec<f32>,
    spectrum: Vec<Complex32>,
    correlation: Vec<f32>,
    scratch: Vec<Complex32>,
    candidates: Vec<PitchCandidate>,
}

impl<'a> AutocorrelationAnalyser<'a> {
    pub fn new(samples: &'a [f32], floor_hz: usize, ceiling_hz: usize) -> Self {
        let plan = AutocorrelationPlan::new(floor_hz, ceiling_hz);
        let scratch = plan.forward.get_scratch_len();
        Self {
            samples,
            clip_peak: compute_peak(samples, compute_mean(samples)),
            windowed: plan.forward.make_input_vec(),
            spectrum: plan.inverse.make_input_vec(),
            correlation: plan.inverse.make_output_vec(),
            scratch: vec![Complex32::ZERO; scratch.max(plan.inverse.get_scratch_len())],
            candidates: Vec::new(),
            plan,
        }
    }

    /// Analyses the frame around sample `centre`.
    pub fn analyse_frame(&mut self, centre: usize) -> FrameCandidates<'_> {
        self.load_frame(centre);
        let window_length = self.plan.window.len();
        let energy: f32 = self.windowed[..window_length].iter().map(|x| x * x).sum();
        let half_period = window_length / WINDOW_PERIODS / 2;
        let middle =
            &self.windowed[window_length / 2 - half_period..window_length / 2 + half_period];
        let relative_peak = compute_peak(middle, 0.0) / self.clip_peak.max(f32::MIN_POSITIVE);
        let silence_bonus = 2.0 - relative_peak * (1.0 + VOICING_THRESHOLD) / SILENCE_THRESHOLD;

        self.candidates.clear();
        self.candidates.push(PitchCandidate {
            hz: 0.0,
            octaves: 0.0,
            periodicity: 0.0,
            strength: VOICING_THRESHOLD + silence_bonus.max(0.0),
        });
        if energy.is_normal() {
            self.compute_autocorrelation();
            self.pick_peaks();
        }
        FrameCandidates {
            candidates: &self.candidates,
            power: energy / self.plan.window_energy,
        }
    }

    fn load_frame(&mut self, centre: usize) {
        let half_width = self.plan.window.len() / 2;
        let end = (centre + half_width).min(self.samples.len());
        let available = &self.samples[centre.saturating_sub(half_width).min(end)..end];
        let padding = half_width.saturating_sub(centre);
        let offset = compute_mean(available);
        self.windowed.fill(0.0);
        let weighted = available.iter().zip(&self.plan.window[padding..]);
        for (out, (sample, weight)) in self.windowed[padding..].iter_mut().zip(weighted) {
            *out = (sample - offset) * weight;
        }
    }

    /// Estimates the signal's autocorrelation: the frame's, divided by the window's.
    fn compute_autocorrelation(&mut self) {
        let nyquist = self.plan.forward.len() / 2;
        let (bins, padding) = self.spectrum.split_at_mut(nyquist + 1);
        self.plan
            .forward
            .process_with_scratch(&mut self.windowed, bins, &mut self.scratch)
            .expect("the buffer lengths match the plan");
        for bin in &mut *bins {
            *bin = bin.norm_sqr().into();
        }
        // The longer transform counts this bin twice, where the short one counted it once.
        bins[nyquist] *= 0.5;
        padding.fill(Complex32::ZERO);
        self.plan
            .inverse
            .process_with_scratch(&mut self.spectrum, &mut self.correlation, &mut self.scratch)
            .expect("the buffer lengths match the plan, and the spectrum is real");
        let energy = self.correlation[0];
        for (value, window_autocorrelation) in self
            .correlation
            .iter_mut()
            .zip(&self.plan.window_autocorrelation)
        {
            *value /= energy * window_autocorrelation;
        }
    }

    fn pick_peaks(&mut self) {
        let min_lag = self.plan.min_lag;
        let triples =
            self.correlation[min_lag - 1..self.plan.window_autocorrelation.len()].array_windows();
        for (lag, &[before, centre, after]) in (min_lag..).zip(triples) {
            if centre > VOICING_THRESHOLD / 2.0 && centre > before && centre >= after {
                let shift = 0.5 * (after - before) / ((centre - before) + (centre - after));
                let height = centre + 0.25 * shift * (after - before);
                // A changing amplitude can raise a peak above 1, which does not indicate a better
                // period.
                let periodicity = height.min(height.recip());
                let hz = LAG_RATE as f32 / (lag as f32 + shift);
                let octaves = (self.plan.ceiling_hz / hz).log2();
                self.candidates.push(PitchCandidate {
                    hz,
                    octaves,
                    periodicity,
                    strength: periodicity - OCTAVE_COST * octaves,
                });
            }
        }
        if self.candidates.len() > MAX_CANDIDATES {
            self.candidates[1..].sort_unstable_by(|a, b| b.strength.total_cmp(&a.strength));
            self.candidates.truncate(MAX_CANDIDATES);
        }
    }
}

fn compute_mean(samples: &[f32]) -> f32 {
    let sum: f64 = samples.iter().copied().map(f64::from).sum();
    (sum / samples.len().max(1) as f64) as f32
}

fn compute_peak(samples: &[f32], offset: f32) -> f32 {
    samples
        .iter()
        .fold(0.0, |peak, sample| peak.max((sample - offset).abs()))
}
