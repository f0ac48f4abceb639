//! Bindings of [`cryctl_core::timbral`].

use std::sync::LazyLock;

use cryctl_core::auditory::cepstra::{LPCC_COUNT, MFCC_COUNT};
use cryctl_core::timbral::{COLUMN_COUNT, TimbralPlan, WINDOW_LENGTH};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::conversion::{Matrix, to_matrix};

static PLAN: LazyLock<TimbralPlan> = LazyLock::new(TimbralPlan::default);

#[pyfunction]
fn compute_timbral_frames<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<'py, f32>,
) -> PyResult<Matrix<'py, f32>> {
    let samples = samples.as_slice()?;
    let map = py.detach(|| PLAN.compute_frames(samples));
    to_matrix(py, map, COLUMN_COUNT)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("TIMBRAL_WINDOW", WINDOW_LENGTH)?;
    module.add("TIMBRAL_MFCC_COUNT", MFCC_COUNT)?;
    module.add("TIMBRAL_LPCC_COUNT", LPCC_COUNT)?;
    module.add_function(wrap_pyfunction!(compute_timbral_frames, module)?)
}
