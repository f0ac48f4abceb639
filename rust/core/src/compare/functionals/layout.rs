//! Which functionals summarise which contours, in what order, and under what names.

use std::ops::Range;

use crate::compare::columns::{
    DESCRIPTOR_COUNT, ENERGY, SPECTRAL, VOICE, get_delta_columns, list_contour_names,
};
use crate::compare::contours::Contours;
use FunctionalFamily::{
    Extremes, Flatness, LinearPrediction, Mean, Moments, NonZeroFraction, Peaks, Percentiles,
    PositiveMean, QuadraticMean, Regression, Segments, TimeFractions, VoicedSegments,
};

/// The number of functionals.
pub const FUNCTIONAL_COUNT: usize = 6373;

#[derive(Clone, Copy)]
pub enum FunctionalFamily {
    Mean,
    Flatness,
    PositiveMean,
    QuadraticMean,
    NonZeroFraction,
    Extremes,
    Percentiles,
    Moments,
    Segments,
    VoicedSegments,
    TimeFractions,
    LinearPrediction,
    /// Slopes are given per `unit` frames.
    Regression {
        unit: f32,
    },
    Peaks,
}

impl FunctionalFamily {
    fn get_names(self) -> &'static str {
        match self {
            Mean => "amean",
            Flatness => "flatness",
            PositiveMean => "posamean",
            QuadraticMean => "rqmean",
            NonZeroFraction => "nnz",
            Extremes => "range maxPos minPos",
            Percentiles => {
                "quartile1 quartile2 quartile3 iqr1-2 iqr2-3 iqr1-3 \
                 percentile1.0 percentile99.0 pctlrange0-1"
            }
            Moments => "stddev skewness kurtosis",
            Segments | VoicedSegments => "meanSegLen maxSegLen minSegLen segLenStddev",
            TimeFractions => {
                "upleveltime25 upleveltime50 upleveltime75 upleveltime90 risetime leftctime"
            }
            LinearPrediction => "lpgain lpc0 lpc1 lpc2 lpc3 lpc4",
            Regression { .. } => {
                "linregc1 linregc2 linregerrQ qregc1 qregc2 qregc3 qregerrQ centroid"
            }
            Peaks => {
                "meanPeakDist peakDistStddev peakRangeAbs peakRangeRel peakMeanAbs \
                 peakMeanMeanDist peakMeanRel minRangeRel meanRisingSlope stddevRisingSlope \
                 meanFallingSlope stddevFallingSlope"
            }
        }
    }
}

/// A run of columns: every functional of its first contour, then of the next, and so on.
pub struct ColumnBlock {
    ranges: &'static [Range<usize>],
    /// The separator between the names of the contour and the functional.
    infix: &'static str,
    pub families: &'static [FunctionalFamily],
    /// Returns the number of rows of a contour that are used. Quirk: it differs between blocks.
    pub get_length: fn(&Contours, usize) -> usize,
    pub skips_zeros: bool,
}

const PITCH: Range<usize> = 0..1;

fn drop_two_frames(frame_count: usize) -> usize {
    frame_count.saturating_sub(2).max(1)
}

pub static BLOCKS: [ColumnBlock; 5] = [
    ColumnBlock {
        ranges: &[
            ENERGY,
            get_delta_columns(ENERGY),
            SPECTRAL,
            get_delta_columns(SPECTRAL),
        ],
        infix: "_",
        families: &[
            Extremes,
            Percentiles,
            Moments,
            Segments,
            TimeFractions,
            LinearPrediction,
        ],
        get_length: |clip, contour| {
            if ENERGY.contains(&(contour % DESCRIPTOR_COUNT)) {
                drop_two_frames(clip.frame_count)
            } else {
                clip.frame_count + 2
            }
        },
        skips_zeros: false,
    },
    ColumnBlock {
        ranges: &[VOICE, get_delta_columns(VOICE)],
        infix: "_",
        families: &[
            Mean,
            Flatness,
            PositiveMean,
            QuadraticMean,
            Extremes,
            Regression { unit: 1.0 },
            Percentiles,
            Moments,
            TimeFractions,
            LinearPrediction,
        ],
        get_length: |clip, _| drop_two_frames(clip.settled_count),
        skips_zeros: true,
    },
    ColumnBlock {
        ranges: &[PITCH],
        infix: "_ff0_",
        families: &[NonZeroFraction, VoicedSegments],
        get_length: |clip, _| clip.settled_count,
        skips_zeros: false,
    },
    ColumnBlock {
        ranges: &[ENERGY, SPECTRAL],
        infix: "_",
        families: &[
            Mean,
            Flatness,
            QuadraticMean,
            Peaks,
            Regression { unit: 100.0 },
        ],
        get_length: |clip, _| clip.frame_count,
        skips_zeros: false,
    },
    ColumnBlock {
        ranges: &[get_delta_columns(ENERGY), get_delta_columns(SPECTRAL)],
        infix: "_",
        families: &[Flatness, PositiveMean, QuadraticMean, Peaks],
        get_length: |clip, _| drop_two_frames(clip.frame_count),
        skips_zeros: false,
    },
];

impl ColumnBlock {
    pub fn iter_contours(&self) -> impl Iterator<Item = usize> {
        self.ranges.iter().cloned().flatten()
    }

    /// Returns the position of `contour` in [`Self::iter_contours`].
    pub fn find_position(&self, contour: usize) -> Option<usize> {
        let index = self
            .ranges
            .iter()
            .position(|range| range.contains(&contour))?;
        let preceding_count: usize = self.ranges[..index].iter().map(Range::len).sum();
        Some(preceding_count + contour - self.ranges[index].start)
    }

    pub fn iter_names(&self) -> impl Iterator<Item = &'static str> {
        self.families
            .iter()
            .flat_map(|family| family.get_names().split(' '))
    }
}

/// The names of the functionals, in column order.
pub fn list_functional_names() -> Vec<String> {
    let contours = list_contour_names();
    let mut names = Vec::with_capacity(FUNCTIONAL_COUNT);
    for block in &BLOCKS {
        for contour in block.iter_contours() {
            names.extend(
                block
                    .iter_names()
                    .map(|name| [&contours[contour], block.infix, name].concat()),
            );
        }
    }
    names
}
