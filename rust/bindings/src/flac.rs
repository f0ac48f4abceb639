//! Bindings of [`cryctl_core::flac`].

use cryctl_core::flac;
use pyo3::prelude::*;

use crate::conversion::{Matrix, to_matrix, to_value_error};

#[pyfunction]
fn decode_flac<'py>(py: Python<'py>, data: &[u8]) -> PyResult<(Matrix<'py, f32>, u32)> {
    let audio = py
        .detach(|| flac::decode_flac(data))
        .map_err(to_value_error)?;
    Ok((
        to_matrix(py, audio.samples, audio.channel_count)?,
        audio.sample_rate,
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(decode_flac, module)?)
}
