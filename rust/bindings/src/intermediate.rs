//! Bindings of [`cryctl_core::intermediate`].

use cryctl_core::intermediate;
use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::conversion::{Matrix, borrow_matrix, to_matrix};
use crate::stbf::{borrow_maps, decode_filters};
use crate::threads::run_interruptibly;

#[pyfunction]
fn compute_stump_rates<'py>(
    clips: Vec<PyReadonlyArray2<'py, f32>>,
    column_count: usize,
    filters: PyReadonlyArray2<'py, u32>,
    thresholds: Vec<f32>,
    thread_count: usize,
    on_progress: Bound<'py, PyAny>,
) -> PyResult<Matrix<'py, f32>> {
    let maps = borrow_maps(&clips, column_count)?;
    let filters = decode_filters(&filters, &[column_count])?;
    let rates = run_interruptibly(&on_progress, thread_count, |progress| {
        intermediate::compute_stump_rates(&maps, column_count, &filters, &thresholds, progress)
    })?;
    to_matrix(on_progress.py(), rates, filters.len())
}

#[pyfunction]
fn find_best_stumps<'py>(
    bins: PyReadonlyArray2<'py, u8>,
    signed_weights: PyReadonlyArray2<'py, f32>,
    thread_count: usize,
    on_progress: Bound<'py, PyAny>,
) -> PyResult<Vec<(usize, usize)>> {
    let moment_count = bins.shape()[1];
    let bins = borrow_matrix("bins", &bins, moment_count)?;
    let weights = borrow_matrix("signed_weights", &signed_weights, moment_count)?;
    let weights: Vec<&[f32]> = weights.chunks(moment_count.max(1)).collect();
    run_interruptibly(&on_progress, thread_count, |progress| {
        intermediate::find_best_stumps(bins, &weights, progress)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("STUMP_BIN_COUNT", intermediate::STUMP_BIN_COUNT)?;
    module.add_function(wrap_pyfunction!(find_best_stumps, module)?)?;
    module.add_function(wrap_pyfunction!(compute_stump_rates, module)?)
}
