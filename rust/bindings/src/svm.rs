//! Bindings of [`cryctl_core::svm`].

use cryctl_core::svm::{GramMatrix, solve_duals};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::conversion::{Array, Matrix, to_matrix, to_value_error};

#[pyfunction]
fn solve_svm_duals<'py>(
    py: Python<'py>,
    gram: PyReadonlyArray2<'py, f32>,
    rows: PyReadonlyArray1<'py, isize>,
    labels: PyReadonlyArray1<'py, isize>,
    upper_bounds: PyReadonlyArray1<'py, f64>,
) -> PyResult<(Matrix<'py, f32>, Array<'py, f64>)> {
    let (shape, size) = (gram.shape(), gram.shape()[0]);
    if shape[1] != size {
        let message = format!("gram has shape {shape:?}; expected a square matrix");
        return Err(PyValueError::new_err(message));
    }
    let values = gram.as_slice()?;
    let [rows, labels] = [rows, labels].map(|indices| {
        let indices = indices.as_array().into_iter();
        indices
            .map(|index| index.cast_unsigned())
            .collect::<Vec<_>>()
    });
    let upper_bounds = upper_bounds.as_array().to_vec();
    let solution = py
        .detach(|| solve_duals(GramMatrix { values, size }, &rows, &labels, &upper_bounds))
        .map_err(to_value_error)?;
    Ok((
        to_matrix(py, solution.coefficients, size)?,
        solution.biases.into_pyarray(py),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(solve_svm_duals, module)?)
}
