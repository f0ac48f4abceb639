//! `cryctl._native`: converts arguments, releases the GIL and maps errors.

use pyo3::prelude::*;

mod auditory;
mod compare;
mod conversion;
mod fingerprint;
mod flac;
mod intermediate;
mod pitch;
mod spectrogram;
mod stbf;
mod svm;
mod threads;
mod timbral;

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    auditory::register(module)?;
    compare::register(module)?;
    fingerprint::register(module)?;
    flac::register(module)?;
    intermediate::register(module)?;
    pitch::register(module)?;
    spectrogram::register(module)?;
    svm::register(module)?;
    timbral::register(module)?;
    stbf::register(module)
}
