//! Errors of box-filter computations.

use crate::progress::Cancelled;

/// Why a computation was rejected or left incomplete.
#[derive(Debug, thiserror::Error)]
pub enum StbfError {
    /// A filter has a field out of range, or exceeds its map.
    #[error(
        "filter {code:?} does not fit its map; expected fields in range for maps of {column_counts:?} columns"
    )]
    InvalidFilter {
        /// The encoded filter.
        code: Vec<u32>,
        /// The number of columns of each map.
        column_counts: Vec<usize>,
    },
    /// An argument has the wrong size.
    #[error("{parameter} is {actual}; expected {expected}")]
    Size {
        /// What was measured.
        parameter: &'static str,
        /// Its value.
        actual: usize,
        /// The required value.
        expected: usize,
    },
    /// A size that must be positive is zero.
    #[error("{0} is 0; expected at least 1")]
    Empty(&'static str),
    /// Decision stumps differ in their sampling, or use a phase or energy.
    #[error(
        "filter {0} has an invalid sampling; expected phase 0, energy 0 and one shared interval"
    )]
    StumpSampling(usize),
    /// The caller cancelled the computation.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// # Errors
/// [`StbfError::Size`] unless `actual` equals `expected`.
pub fn check_size(
    parameter: &'static str,
    actual: usize,
    expected: usize,
) -> Result<(), StbfError> {
    if actual == expected {
        Ok(())
    } else {
        Err(StbfError::Size {
            parameter,
            actual,
            expected,
        })
    }
}

/// # Errors
/// [`StbfError::Empty`] if `size` is 0.
pub fn check_positive(parameter: &'static str, size: usize) -> Result<(), StbfError> {
    if size > 0 {
        Ok(())
    } else {
        Err(StbfError::Empty(parameter))
    }
}

/// # Errors
/// [`StbfError`] unless every map has a positive whole number of frames of `column_count` values.
pub fn check_maps<T>(maps: &[&[T]], column_count: usize) -> Result<(), StbfError> {
    check_positive("the column count of a map", column_count)?;
    maps.iter().try_for_each(|map| {
        check_positive("the frame count of a clip", map.len())?;
        check_size("the length of a partial frame", map.len() % column_count, 0)
    })
}
