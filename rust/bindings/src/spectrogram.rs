//! Bindings of [`cryctl_core::spectrogram`].

use std::num::NonZeroU16;
use std::sync::LazyLock;

use cryctl_core::spectrogram::{BAND_COUNT, SpectrogramPlan, WINDOW_LENGTH, get_edge_hz};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::conversion::{Matrix, to_matrix};

static PLAN: LazyLock<SpectrogramPlan> = LazyLock::new(SpectrogramPlan::default);

#[pyfunction]
fn compute_band_power<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<'py, f32>,
    hop: NonZeroU16,
) -> PyResult<Matrix<'py, f32>> {
    let samples = samples.as_slice()?;
    let map = py.detach(|| PLAN.compute_band_power(samples, hop.get().into()));
    to_matrix(py, map, BAND_COUNT)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let centres: Vec<f64> = (1..=BAND_COUNT).map(get_edge_hz).collect();
    module.add("SPECTROGRAM_HZ", centres)?;
    module.add("SPECTROGRAM_WINDOW", WINDOW_LENGTH)?;
    module.add_function(wrap_pyfunction!(compute_band_power, module)?)
}
