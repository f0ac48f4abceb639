//! Bindings of [`cryctl_core::pitch`].

use cryctl_core::pitch;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::conversion::{Array, to_value_error};

#[pyfunction]
fn track_pitch<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<'py, f32>,
    floor_hz: usize,
    ceiling_hz: usize,
) -> PyResult<(Array<'py, f32>, Array<'py, f32>, Array<'py, f32>)> {
    let samples = samples.as_slice()?;
    let contour = py
        .detach(|| pitch::track_pitch(samples, floor_hz, ceiling_hz))
        .map_err(to_value_error)?;
    Ok((
        contour.pitch.into_pyarray(py),
        contour.periodicity.into_pyarray(py),
        contour.power.into_pyarray(py),
    ))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("PITCH_HOP", pitch::HOP)?;
    module.add_function(wrap_pyfunction!(track_pitch, module)?)
}
