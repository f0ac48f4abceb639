//! Progress reporting and cancellation across threads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// The computation was cancelled through [`ProgressCounter::cancel`].
#[derive(Debug, thiserror::Error)]
#[error("the computation was cancelled")]
pub struct Cancelled;

/// Lets another thread observe and cancel a long computation.
#[derive(Default)]
pub struct ProgressCounter {
    completed_steps: AtomicUsize,
    total_steps: AtomicUsize,
    is_cancelled: AtomicBool,
}

impl ProgressCounter {
    /// Returns the fraction of the steps that is complete.
    pub fn get_fraction(&self) -> f64 {
        self.completed_steps.load(Relaxed) as f64 / self.total_steps.load(Relaxed).max(1) as f64
    }

    /// Makes the next [`Self::complete_steps`] fail.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Adds `step_count` to the total.
    pub fn add_steps(&self, step_count: usize) {
        self.total_steps.fetch_add(step_count, Relaxed);
    }

    /// Marks `step_count` steps as complete.
    ///
    /// # Errors
    /// [`Cancelled`] after [`Self::cancel`].
    pub fn complete_steps(&self, step_count: usize) -> Result<(), Cancelled> {
        self.completed_steps.fetch_add(step_count, Relaxed);
        if self.is_cancelled.load(Relaxed) {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }
}
