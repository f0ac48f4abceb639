//! Runs long computations on a thread pool, with progress callbacks and signal handling.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use std::{mem, process};

use cryctl_core::progress::{Cancelled, ProgressCounter};
use cryctl_core::stbf::error::StbfError;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::conversion::to_value_error;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Reuses the calling thread's last pool if it has `thread_count` threads. New threads for every
/// call would each leave freed memory in another glibc arena.
fn get_thread_pool(thread_count: usize) -> PyResult<Arc<ThreadPool>> {
    thread_local!(static CACHED: Cell<Option<(u32, Arc<ThreadPool>)>> = const { Cell::new(None) });
    let mut cached = CACHED.take();
    // A forked process lacks the parent's threads, so dropping their pool could deadlock.
    mem::forget(cached.take_if(|(process_id, _)| *process_id != process::id()));
    let pool = match cached {
        Some((_, pool)) if pool.current_num_threads() == thread_count => pool,
        _ => {
            let pool = ThreadPoolBuilder::new().num_threads(thread_count).build();
            Arc::new(pool.map_err(|error| PyOSError::new_err(error.to_string()))?)
        }
    };
    CACHED.set(Some((process::id(), Arc::clone(&pool))));
    Ok(pool)
}

/// Runs `task` on `thread_count` threads without the GIL. The calling thread handles signals and
/// calls `on_progress` with the completed fraction; an exception from either cancels the task.
pub fn run_interruptibly<T: Send>(
    on_progress: &Bound<'_, PyAny>,
    thread_count: usize,
    task: impl FnOnce(&ProgressCounter) -> Result<T, StbfError> + Send,
) -> PyResult<T> {
    let pool = get_thread_pool(thread_count.max(1))?;
    let (py, on_progress) = (on_progress.py(), on_progress.as_unbound());
    let progress = &ProgressCounter::default();
    let result = py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = channel();
            scope.spawn(move |_| drop(sender.send(task(progress))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result.map_err(to_value_error),
                    // The task panicked, and the scope propagates the panic.
                    Err(RecvTimeoutError::Disconnected) => return Err(to_value_error(Cancelled)),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| {
                        py.check_signals()?;
                        on_progress.call1(py, (progress.get_fraction(),)).map(drop)
                    })
                    .inspect_err(|_| progress.cancel())?,
                }
            }
        })
    })?;
    on_progress.call1(py, (1.0,))?;
    Ok(result)
}
