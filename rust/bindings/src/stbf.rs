//! Bindings of [`cryctl_core::stbf`].

use std::num::NonZeroUsize;

use cryctl_core::stbf::bins::{BIN_COUNT, BinEdges};
use cryctl_core::stbf::filter::{
    FIELD_COUNT, FilterSpec, KERNELS, MAX_INTERVAL, MAX_KERNEL_FRAMES, MEAN,
};
use cryctl_core::stbf::responses::ClipMaps;
use cryctl_core::stbf::scores;
use cryctl_core::stbf::trainer::{BoostingSettings, DetectorTrainer, TrainingData};
use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
};
use pyo3::prelude::*;

use crate::conversion::{Array, Matrix, borrow_matrix, to_matrix, to_value_error};
use crate::threads::run_interruptibly;

/// Arrays indexed by map and clip, and the column count of each map.
type MapArrays<'py> = (Vec<Vec<PyReadonlyArray2<'py, f32>>>, Vec<usize>);
/// The filters, their indices in the pool, their bin edges and their tuning curves.
type EnsembleArrays<'py> = (
    Matrix<'py, u32>,
    Option<Array<'py, isize>>,
    Matrix<'py, f32>,
    Matrix<'py, f32>,
);

pub fn borrow_maps<'a>(
    clips: &'a [PyReadonlyArray2<'_, f32>],
    column_count: usize,
) -> PyResult<Vec<&'a [f32]>> {
    clips
        .iter()
        .map(|map| borrow_matrix("a map", map, column_count))
        .collect()
}

fn borrow_clip_maps<'a>((maps, column_counts): &'a MapArrays<'_>) -> PyResult<ClipMaps<'a>> {
    let pairs = maps.iter().zip(column_counts);
    let values = pairs
        .map(|(clips, &count)| borrow_maps(clips, count))
        .collect::<PyResult<_>>()?;
    ClipMaps::new(values, column_counts.clone()).map_err(to_value_error)
}

pub fn decode_filters(
    codes: &PyReadonlyArray2<'_, u32>,
    column_counts: &[usize],
) -> PyResult<Vec<FilterSpec>> {
    let (codes, _) = borrow_matrix("filters", codes, FIELD_COUNT)?.as_chunks();
    let decode = |&code| FilterSpec::decode(code, column_counts).map_err(to_value_error);
    codes.iter().map(decode).collect()
}

#[pyfunction]
fn check_box_filters(
    filters: PyReadonlyArray2<'_, u32>,
    column_counts: Vec<usize>,
) -> PyResult<()> {
    decode_filters(&filters, &column_counts).map(drop)
}

#[pyfunction]
fn compute_box_responses<'py>(
    maps: MapArrays<'py>,
    filters: PyReadonlyArray2<'py, u32>,
    thread_count: usize,
    on_progress: Bound<'py, PyAny>,
) -> PyResult<Matrix<'py, f32>> {
    let clips = borrow_clip_maps(&maps)?;
    let filters = decode_filters(&filters, clips.column_counts())?;
    let table = PyArray2::zeros(on_progress.py(), [clips.clip_count(), filters.len()], false);
    let mut writable = table.readwrite();
    let cells = writable.as_slice_mut()?;
    run_interruptibly(&on_progress, thread_count, |progress| {
        clips.compute_responses(&filters, cells, progress)
    })?;
    Ok(table)
}

#[pyfunction]
fn compute_box_bins<'py>(
    maps: MapArrays<'py>,
    filters: PyReadonlyArray2<'py, u32>,
    edges: PyReadonlyArray2<'py, f32>,
    thread_count: usize,
    on_progress: Bound<'py, PyAny>,
) -> PyResult<Matrix<'py, u8>> {
    let clips = borrow_clip_maps(&maps)?;
    let filters = decode_filters(&filters, clips.column_counts())?;
    let edges: &[BinEdges] = borrow_matrix("edges", &edges, BIN_COUNT - 1)?.as_chunks().0;
    let table = PyArray2::zeros(on_progress.py(), [clips.clip_count(), filters.len()], false);
    let mut writable = table.readwrite();
    let cells = writable.as_slice_mut()?;
    run_interruptibly(&on_progress, thread_count, |progress| {
        clips.compute_bins(&filters, edges, cells, progress)
    })?;
    Ok(table)
}

#[pyfunction]
fn sum_tuning_curves<'py>(
    py: Python<'py>,
    bins: PyReadonlyArray2<'py, u8>,
    curves: PyReadonlyArray3<'py, f32>,
) -> PyResult<Matrix<'py, f32>> {
    let (filter_count, _, detector_count) = curves.as_array().dim();
    let (bins, curves) = (
        borrow_matrix("bins", &bins, filter_count)?,
        curves.as_slice()?,
    );
    let scores = py.detach(|| scores::sum_tuning_curves(bins, curves, detector_count));
    to_matrix(py, scores.map_err(to_value_error)?, detector_count)
}

/// The attributes of the Python classifier that the booster reads.
#[derive(FromPyObject)]
struct ClassifierAttributes {
    candidates: usize,
    tabu_starts: usize,
    shrinkage: f32,
    smoothing: f32,
}

/// The attributes of a Python `Run`.
#[derive(FromPyObject)]
struct RunAttributes {
    seed: u64,
    threads: usize,
}

/// Trains binary detectors in parallel.
#[pyclass]
struct Booster(DetectorTrainer);

#[pymethods]
impl Booster {
    #[new]
    fn new<'py>(
        maps: MapArrays<'py>,
        pool: PyReadonlyArray2<'py, u32>,
        responses: Vec<PyReadonlyArray1<'py, f32>>,
        signed_weights: Vec<Vec<f32>>,
        classifier: ClassifierAttributes,
        run: RunAttributes,
        on_progress: Bound<'py, PyAny>,
    ) -> PyResult<Self> {
        let data = TrainingData {
            pool: &decode_filters(&pool, &maps.1)?,
            responses: &responses
                .iter()
                .map(PyReadonlyArray1::as_slice)
                .collect::<Result<Vec<_>, _>>()?,
            signed_weights: &signed_weights.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        };
        let clips = (classifier.tabu_starts > 0)
            .then(|| borrow_clip_maps(&maps))
            .transpose()?;
        let settings = BoostingSettings {
            candidate_count: classifier.candidates,
            tabu_start_count: classifier.tabu_starts,
            shrinkage: classifier.shrinkage,
            smoothing: classifier.smoothing,
            seed: run.seed,
        };
        run_interruptibly(&on_progress, run.threads, |progress| {
            let integrals = clips.map(|clips| clips.cache_integrals(data.pool));
            DetectorTrainer::new(&data, integrals, settings, progress).map(Self)
        })
    }

    fn run_rounds<'py>(
        &mut self,
        round_count: usize,
        thread_count: usize,
        on_progress: Bound<'py, PyAny>,
    ) -> PyResult<Matrix<'py, f32>> {
        run_interruptibly(&on_progress, thread_count, |progress| {
            self.0.run_rounds(round_count, progress)
        })?;
        to_matrix(
            on_progress.py(),
            self.0.collect_scores(),
            self.0.detector_count(),
        )
    }

    fn build_ensemble<'py>(
        &self,
        py: Python<'py>,
        round_count: usize,
        output_count: NonZeroUsize,
    ) -> PyResult<EnsembleArrays<'py>> {
        let ensemble = py.detach(|| self.0.build_ensemble(round_count, output_count.get()));
        let codes = ensemble.filters.iter().flat_map(FilterSpec::encode);
        let pool_indices = ensemble
            .pool_indices
            .map(|indices| PyArray1::from_iter(py, indices.into_iter().map(usize::cast_signed)));
        Ok((
            to_matrix(py, codes.collect(), FIELD_COUNT)?,
            pool_indices,
            to_matrix(py, ensemble.edges.into_flattened(), BIN_COUNT - 1)?,
            to_matrix(py, ensemble.curves, output_count.get())?,
        ))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let kernels = KERNELS.map(|rows| rows.iter().map(|row| row.to_vec()).collect::<Vec<_>>());
    module.add("BOX_KERNELS", kernels)?;
    module.add("BOX_MAX_FRAMES", MAX_KERNEL_FRAMES)?;
    module.add("BOX_MAX_INTERVAL", MAX_INTERVAL)?;
    module.add("BOX_BIN_COUNT", BIN_COUNT)?;
    module.add("BOX_MEAN", MEAN)?;
    module.add_class::<Booster>()?;
    module.add_function(wrap_pyfunction!(sum_tuning_curves, module)?)?;
    module.add_function(wrap_pyfunction!(check_box_filters, module)?)?;
    module.add_function(wrap_pyfunction!(compute_box_bins, module)?)?;
    module.add_function(wrap_pyfunction!(compute_box_responses, module)?)
}
