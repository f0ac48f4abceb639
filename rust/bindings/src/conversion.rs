//! Conversions of arrays and errors that all bindings share.

use std::error::Error;

use numpy::{
    Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

/// Wraps row-major `values` without copying them.
pub fn to_matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    column_count: usize,
) -> PyResult<Matrix<'_, T>> {
    let row_count = values.len() / column_count;
    values.into_pyarray(py).reshape([row_count, column_count])
}

pub fn to_value_error(error: impl Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Borrows the values of a row-major matrix of `column_count` columns.
pub fn borrow_matrix<'a, T: Element>(
    parameter: &str,
    matrix: &'a PyReadonlyArray2<'_, T>,
    column_count: usize,
) -> PyResult<&'a [T]> {
    if matrix.shape()[1] != column_count || !matrix.is_c_contiguous() {
        return Err(PyValueError::new_err(format!(
            "{parameter} has shape {:?} and strides {:?}; expected {column_count} columns in C order",
            matrix.shape(),
            matrix.strides()
        )));
    }
    Ok(matrix.as_slice()?)
}
