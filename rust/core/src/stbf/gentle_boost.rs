//! `GentleBoost` (Friedman et al. 2000) for up to 16 binary detectors, one per lane.

use std::array::from_fn;
use std::collections::HashMap;

use super::bins::BIN_COUNT;
use crate::simd::{InstructionSet, Kernel, LANES, Row, Vector, exp};

/// A pseudo-count with target 0 in every bin, as a fraction of the total weight.
const PRIOR_WEIGHT: f32 = 1e-3 / BIN_COUNT as f32;
/// Keeps the weights clear of subnormal numbers, which are slow.
const MIN_WEIGHT: f32 = 1e-25;
const HALF_BINS: usize = BIN_COUNT / 2;

/// One value per bin and detector.
pub type TuningCurves = [Row; BIN_COUNT];

/// Gaussian kernel regression over the bins.
///
/// The matrix is centrosymmetric, so it acts on the even and odd parts of a histogram separately,
/// with half the multiplications. Each entry holds the even and the odd coefficient.
pub struct CurveSmoother([[[f32; 2]; HALF_BINS]; HALF_BINS]);

impl CurveSmoother {
    /// `width` is the standard deviation in bins.
    pub fn new(width: f32) -> Self {
        let get_weight = |distance: usize| {
            let z = distance as f32 / width.max(1e-3);
            if z < 5.0 {
                exp(-z * z / 2.0) / 2.0
            } else {
                0.0
            }
        };
        Self(from_fn(|row| {
            from_fn(|column| {
                let direct = get_weight(row.abs_diff(column));
                let mirrored = get_weight(BIN_COUNT - 1 - row - column);
                [direct + mirrored, direct - mirrored]
            })
        }))
    }

    #[inline(always)]
    fn smooth_histogram<V: Vector>(&self, histogram: &[V; BIN_COUNT]) -> [V; BIN_COUNT] {
        let mut parts = [[V::zero(); 2]; HALF_BINS];
        for (bin, part) in parts.iter_mut().enumerate() {
            let (low, high) = (histogram[bin], histogram[BIN_COUNT - 1 - bin]);
            *part = [low + high, low - high];
        }
        let mut smoothed = [V::zero(); BIN_COUNT];
        for (bin, coefficients) in self.0.iter().enumerate() {
            let (mut even, mut odd) = (V::zero(), V::zero());
            for (part, coefficient) in parts.iter().zip(coefficients) {
                (even, odd) = (
                    even + part[0] * coefficient[0],
                    odd + part[1] * coefficient[1],
                );
            }
            (smoothed[bin], smoothed[BIN_COUNT - 1 - bin]) = (even + odd, even - odd);
        }
        smoothed
    }
}

/// The least-squares tuning curve of one filter for each detector.
#[derive(Default)]
pub struct CurveFit {
    /// Values within ±1.
    pub curves: TuningCurves,
    /// The reduction in weighted squared error.
    pub gain: Row,
}

/// The weights and scores of up to 16 detectors.
pub struct DetectorBatch {
    /// The distinct rows of ±1 targets: at most one per class.
    class_targets: Vec<Row>,
    /// For each clip, an index into `class_targets`.
    classes: Vec<u32>,
    weights: Vec<Row>,
    /// Near 1: each update normalises by the previous total, which saves a pass over the clips.
    total_weight: Row,
    scores: Vec<Row>,
    /// Scratch space: the weight in each bin, for each class.
    histograms: Vec<[Row; BIN_COUNT]>,
}

impl DetectorBatch {
    /// `signed_weights` is target × weight, one row per clip. A clip of weight 0 is only scored.
    pub fn new(signed_weights: &[Row]) -> Self {
        let (mut class_targets, mut class_by_signs) = (Vec::new(), HashMap::new());
        let find_class = |row: &Row| {
            *class_by_signs
                .entry(row.map(f32::is_sign_negative))
                .or_insert_with(|| {
                    class_targets.push(Row(row.map(f32::signum)));
                    class_targets.len() as u32 - 1
                })
        };
        let classes = signed_weights.iter().map(find_class).collect();
        let weights: Vec<Row> = signed_weights
            .iter()
            .map(|row| Row(row.map(f32::abs)))
            .collect();
        let sum_lane = |lane: usize| weights.iter().map(|row| row[lane]).sum::<f32>() + MIN_WEIGHT;
        Self {
            histograms: vec![[Row::ZERO; BIN_COUNT]; class_targets.len()],
            scores: vec![Row::ZERO; weights.len()],
            total_weight: Row(from_fn::<_, LANES, _>(sum_lane)),
            class_targets,
            classes,
            weights,
        }
    }

    /// The sum of all added curves, one row per clip.
    pub fn scores(&self) -> &[Row] {
        &self.scores
    }

    /// Regresses the targets on `bins`, which has one value per clip, and overwrites `fit`.
    pub fn fit_curves(&mut self, bins: &[u8], smoother: &CurveSmoother, fit: &mut CurveFit) {
        InstructionSet::detect().run(RegressionKernel(self, bins, smoother, fit));
    }

    /// Adds each curve, read at its bins, to the scores and reweights the clips. The curves must
    /// sum to within ±1.
    pub fn add_curves(&mut self, curves: &[(TuningCurves, &[u8])]) {
        InstructionSet::detect().run(UpdateKernel(self, curves));
    }
}

struct RegressionKernel<'a>(
    &'a mut DetectorBatch,
    &'a [u8],
    &'a CurveSmoother,
    &'a mut CurveFit,
);

impl Kernel for RegressionKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        let Self(batch, bins, smoother, fit) = self;
        let histograms = &mut batch.histograms[..];
        for ((weight, &class), &bin) in batch.weights.iter().zip(&batch.classes).zip(bins) {
            let sum = &mut histograms[class as usize][usize::from(bin) % BIN_COUNT];
            *sum = (V::load(sum) + V::load(weight)).to_row();
        }
        let (mut weights, mut moments) = ([V::zero(); BIN_COUNT], [V::zero(); BIN_COUNT]);
        for bin in 0..BIN_COUNT {
            for (histogram, target) in histograms.iter_mut().zip(&batch.class_targets) {
                let weight = V::load(&std::mem::take(&mut histogram[bin]));
                weights[bin] = weights[bin] + weight;
                moments[bin] = moments[bin] + weight * V::load(target);
            }
        }
        let prior = V::load(&batch.total_weight) * PRIOR_WEIGHT;
        let denominators = smoother.smooth_histogram(&weights);
        let numerators = smoother.smooth_histogram(&moments);
        let mut gain = V::zero();
        for (bin, curve) in fit.curves.iter_mut().enumerate() {
            let mean = numerators[bin] / (denominators[bin] + prior);
            gain = gain + mean * (moments[bin] * 2.0 - mean * weights[bin]);
            *curve = mean.to_row();
        }
        fit.gain = gain.to_row();
    }
}

struct UpdateKernel<'a>(&'a mut DetectorBatch, &'a [(TuningCurves, &'a [u8])]);

impl Kernel for UpdateKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector>(self) {
        /// Clips whose outputs are accumulated in registers.
        const CHUNK_CLIPS: usize = 4;
        let Self(batch, curves) = self;
        let scale = V::splat(1.0) / V::load(&batch.total_weight);
        let mut total = V::splat(MIN_WEIGHT);
        let last_clip = batch.weights.len() - 1;
        for first in (0..=last_clip).step_by(CHUNK_CLIPS) {
            let mut outputs = [V::zero(); CHUNK_CLIPS];
            for (curve, bins) in curves {
                let bins = &bins[..=last_clip];
                for (offset, output) in outputs.iter_mut().enumerate() {
                    let bin = bins[(first + offset).min(last_clip)];
                    *output = *output + V::load(&curve[usize::from(bin) % BIN_COUNT]);
                }
            }
            for (clip, &output) in (first..=last_clip).zip(&outputs) {
                batch.scores[clip] = (V::load(&batch.scores[clip]) + output).to_row();
                let target = V::load(&batch.class_targets[batch.classes[clip] as usize]);
                let previous = V::load(&batch.weights[clip]);
                let weight = (previous * scale * exp_negative(target * output))
                    .simd_max(V::splat(MIN_WEIGHT))
                    .zero_unless(previous.gt(V::zero()));
                (total, batch.weights[clip]) = (total + weight, weight.to_row());
            }
        }
        batch.total_weight = total.to_row();
    }
}

/// e⁻ˣ by its [3/3] Padé approximant: the relative error is 10⁻⁵ at ±1 and 2 × 10⁻⁹ at ±0.3.
#[inline(always)]
fn exp_negative<V: Vector>(x: V) -> V {
    let square = x * x;
    let (even, odd) = (square * 12.0 + 120.0, (square + 60.0) * x);
    (even - odd) / (even + odd)
}
