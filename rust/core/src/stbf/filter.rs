//! The parameters of a spectro-temporal box filter (Ruvolo et al. 2010, sections 2.2 and 2.3).

use super::error::StbfError;

/// The maximum length of a kernel.
pub const MAX_KERNEL_FRAMES: usize = 64;
/// The maximum sampling interval, in frames.
pub const MAX_INTERVAL: usize = 32;
/// The statistic code of the mean; lower codes are percentiles.
pub const MEAN: usize = 101;
/// The number of integers in an encoded filter.
pub const FIELD_COUNT: usize = 13;
/// The number of values of [`FrameSelection::gate`].
pub const GATE_COUNT: usize = 3;

/// The cell weights of each kernel, one row per band: the paper's six, then a plain box.
pub const KERNELS: [&[&[i8]]; 7] = [
    &[&[-1], &[1]],
    &[&[-1, 1]],
    &[&[-1], &[2], &[-1]],
    &[&[-1, 2, -1]],
    &[&[1, -1], &[-1, 1]],
    &[&[-1, -1, -1], &[-1, 8, -1], &[-1, -1, -1]],
    &[&[1]],
];
/// How many of [`KERNELS`] are the paper's.
pub const PAPER_KERNEL_COUNT: usize = 6;

/// The type, size and first column of a kernel.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelShape {
    /// The lowest column that it covers.
    pub first_column: usize,
    /// An index into [`KERNELS`].
    pub kernel: usize,
    /// The height of each cell.
    pub cell_columns: usize,
    /// The length of each cell.
    pub cell_frames: usize,
}

impl KernelShape {
    /// The height of the whole kernel.
    pub fn column_count(&self) -> usize {
        KERNELS[self.kernel].len().saturating_mul(self.cell_columns)
    }

    /// The length of the whole kernel.
    pub fn frame_count(&self) -> usize {
        KERNELS[self.kernel][0]
            .len()
            .saturating_mul(self.cell_frames)
    }

    /// Whether the kernel fits a map of `column_count` columns.
    pub fn fits_map(&self, column_count: usize) -> bool {
        self.kernel < KERNELS.len()
            && self.cell_columns > 0
            && self.first_column.saturating_add(self.column_count()) <= column_count
            && (1..=MAX_KERNEL_FRAMES).contains(&self.frame_count())
    }
}

/// The frames that a kernel is centred on.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sampling {
    /// The first frame.
    pub phase: usize,
    /// Frames from one to the next.
    pub interval: usize,
    /// Whether each output is √(a² + b²) of itself and the one half an interval later.
    pub energy: bool,
}

/// The frames that are summarised. A frame's loudness is its sum in the first map, minus the clip's
/// minimum.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrameSelection {
    /// 0 for all frames, 1 for those at least as loud as the clip's mean, 2 for the others.
    pub gate: usize,
    /// The start of the range, as a percentage of the clip's cumulative loudness.
    pub start: usize,
    /// The exclusive end of that range.
    pub end: usize,
}

/// Maps a clip to one response. Filters that are adjacent in sort order share computation.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilterSpec {
    /// The map that it reads.
    pub map: usize,
    /// The medium time scale.
    pub shape: KernelShape,
    /// The frames at which the kernel is applied.
    pub sampling: Sampling,
    /// Which outputs are summarised.
    pub selection: FrameSelection,
    /// Whether outputs are replaced by their squared deviations from their mean: the moment.
    pub squared: bool,
    /// A percentile, or [`MEAN`].
    pub statistic: usize,
}

impl FilterSpec {
    /// Decodes a filter for maps with the given `column_counts`.
    ///
    /// # Errors
    /// [`StbfError::InvalidFilter`] if a field is out of range or the kernel does not fit its map.
    pub fn decode(code: [u32; FIELD_COUNT], column_counts: &[usize]) -> Result<Self, StbfError> {
        let field = code.map(|value| value as usize);
        let filter = Self {
            map: field[0],
            shape: KernelShape {
                first_column: field[1],
                kernel: field[2],
                cell_columns: field[3],
                cell_frames: field[4],
            },
            sampling: Sampling {
                phase: field[5],
                interval: field[6],
                energy: field[7] == 1,
            },
            selection: FrameSelection {
                gate: field[8],
                start: field[9],
                end: field[10],
            },
            squared: field[11] == 1,
            statistic: field[12],
        };
        let is_valid = filter.fits_maps(column_counts) && filter.encode() == code;
        is_valid
            .then_some(filter)
            .ok_or_else(|| StbfError::InvalidFilter {
                code: code.to_vec(),
                column_counts: column_counts.to_vec(),
            })
    }

    /// The inverse of [`Self::decode`].
    pub fn encode(&self) -> [u32; FIELD_COUNT] {
        let Self {
            map,
            shape,
            sampling,
            selection,
            squared,
            statistic,
        } = *self;
        [
            map,
            shape.first_column,
            shape.kernel,
            shape.cell_columns,
            shape.cell_frames,
            sampling.phase,
            sampling.interval,
            sampling.energy.into(),
            selection.gate,
            selection.start,
            selection.end,
            squared.into(),
            statistic,
        ]
        .map(|field| field as u32)
    }

    /// Whether the filter is valid for maps with the given `column_counts`.
    pub fn fits_maps(&self, column_counts: &[usize]) -> bool {
        column_counts
            .get(self.map)
            .is_some_and(|&count| self.shape.fits_map(count))
            && self.sampling.phase < self.sampling.interval
            && self.sampling.interval <= MAX_INTERVAL
            && self.selection.gate < GATE_COUNT
            && self.selection.start < self.selection.end
            && self.selection.end <= 100
            && self.statistic <= MEAN
    }
}
