//! Bindings of [`cryctl_core::compare`].

use cryctl_core::compare::{self, CONTOUR_COUNT, PitchCeiling};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::conversion::{Array, Matrix, to_matrix, to_value_error};

#[pyfunction]
fn compute_compare_features<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<'py, f32>,
    pitch_ceiling_hz: f32,
) -> PyResult<(Array<'py, f32>, Matrix<'py, f32>)> {
    let samples = samples.as_slice()?;
    let ceiling = PitchCeiling::new(pitch_ceiling_hz).map_err(to_value_error)?;
    let features = py.detach(|| compare::extract_features(samples, ceiling));
    Ok((
        features.functionals.into_pyarray(py),
        to_matrix(py, features.frames, CONTOUR_COUNT)?,
    ))
}

#[pyfunction]
fn list_compare_names() -> (Vec<String>, Vec<String>) {
    (
        compare::list_functional_names(),
        compare::list_contour_names(),
    )
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("COMPARE_HOP", compare::HOP)?;
    module.add_function(wrap_pyfunction!(compute_compare_features, module)?)?;
    module.add_function(wrap_pyfunction!(list_compare_names, module)?)
}
