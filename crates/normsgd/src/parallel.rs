//! The kernels' threads, behind a check of the `threads` setting.

use crate::{Error, Result};

pub use normsgd_kernels::parallel::*;

/// The most threads that a job may ask for.
pub const MAX_THREADS: usize = 1024;

/// Refuses a number of threads that [`with_threads`] would refuse.
pub fn check_threads(threads: Option<usize>) -> Result<()> {
    let allowed = threads.is_none_or(|threads| (1..=MAX_THREADS).contains(&threads));
    crate::error::ensure!(allowed, "threads must be between 1 and {MAX_THREADS}");
    Ok(())
}

/// Runs `job` on `threads` threads, or on one per core.
pub fn with_threads<R: Send>(threads: Option<usize>, job: impl FnOnce() -> R + Send) -> Result<R> {
    check_threads(threads)?;
    in_pool(threads, job).map_err(|error| Error::External(error.into()))
}

/// [`with_threads`] if they are `worthwhile`. Starting them takes longer than a small job.
pub fn with_threads_if<R: Send>(
    worthwhile: bool,
    threads: Option<usize>,
    job: impl FnOnce() -> R + Send,
) -> Result<R> {
    if worthwhile { with_threads(threads, job) } else { check_threads(threads).map(|()| job()) }
}
