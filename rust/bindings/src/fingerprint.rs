//! Bindings of [`cryctl_core::fingerprint`].

use std::sync::LazyLock;

use cryctl_core::fingerprint::{DESCRIPTOR_BYTES, DESCRIPTOR_COUNT, FingerprintPlan};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

static PLAN: LazyLock<FingerprintPlan> = LazyLock::new(FingerprintPlan::default);

#[pyfunction]
fn compute_acoustic_fingerprint(
    py: Python<'_>,
    samples: PyReadonlyArray1<'_, f32>,
) -> PyResult<Vec<u8>> {
    let samples = samples.as_slice()?;
    Ok(py.detach(|| PLAN.compute_fingerprint(samples)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("FINGERPRINT_DESCRIPTOR_COUNT", DESCRIPTOR_COUNT)?;
    module.add("FINGERPRINT_DESCRIPTOR_BYTES", DESCRIPTOR_BYTES)?;
    module.add_function(wrap_pyfunction!(compute_acoustic_fingerprint, module)?)
}
