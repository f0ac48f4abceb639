//! Bindings of [`cryctl_core::auditory`].

use std::sync::LazyLock;

use cryctl_core::auditory::{AuditoryPlan, COLUMN_COUNTS, HOP, mel, sones, voice};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::conversion::{Matrix, to_matrix};

static PLAN: LazyLock<AuditoryPlan> = LazyLock::new(AuditoryPlan::default);

#[pyfunction]
fn compute_auditory_maps<'py>(
    py: Python<'py>,
    samples: PyReadonlyArray1<'py, f32>,
) -> PyResult<Vec<Matrix<'py, f32>>> {
    let samples = samples.as_slice()?;
    let maps = py.detach(|| PLAN.compute_maps(samples));
    let pairs = maps.into_iter().zip(COLUMN_COUNTS);
    pairs
        .map(|(map, column_count)| to_matrix(py, map, column_count))
        .collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("AUDITORY_HOP", HOP)?;
    module.add("AUDITORY_COLUMN_COUNTS", COLUMN_COUNTS)?;
    module.add("BARK_EDGES_HZ", sones::EDGES_HZ)?;
    let centres =
        (1..=voice::MEL_BAND_COUNT).map(|edge| mel::get_mel_edge_hz(edge, voice::MEL_BAND_COUNT));
    module.add("SPECTRUM_HZ", centres.collect::<Vec<_>>())?;
    module.add(
        "PITCH_HZ",
        (0..voice::SEMITONE_COUNT)
            .map(voice::get_pitch_hz)
            .collect::<Vec<_>>(),
    )?;
    module.add("VOICE_MEASURES", voice::MEASURES)?;
    module.add_function(wrap_pyfunction!(compute_auditory_maps, module)?)
}
