//! Long jobs, run without the GIL and stopped by Ctrl-C.

use crate::convert::Result;
use normsgd::{Monitor, Progress, parallel};
use pyo3::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{panic, thread};

/// How often the calling thread looks for signals and shows progress.
const POLL: Duration = Duration::from_millis(50);

/// Below this many values, starting threads costs more than one pass over them.
const THREADED_FROM: usize = 1 << 19;

/// A Python function of the stage and the share of it that is done.
pub type Reporter = Option<Py<PyAny>>;

#[derive(Default)]
struct Shared {
    latest: Mutex<Option<Progress>>,
    stop: AtomicBool,
}

impl Monitor for Shared {
    fn progress(&self, progress: Progress) {
        if let Ok(mut latest) = self.latest.try_lock() {
            *latest = Some(progress);
        }
    }

    fn interrupted(&self) -> bool {
        self.stop.load(Relaxed)
    }
}

impl Shared {
    fn poll(&self, py: Python, reporter: &Reporter) -> PyResult<()> {
        py.check_signals()?;
        let latest = self.latest.lock().ok().and_then(|mut latest| latest.take());
        if let (Some(reporter), Some(Progress { stage, done })) = (reporter, latest) {
            reporter.call1(py, (stage, done))?;
        }
        Ok(())
    }
}

/// Runs `job` on another thread, because only Python's main thread can handle signals. An
/// exception from a signal handler or from `reporter` stops the job and is raised.
pub fn watched<T: Send>(
    py: Python,
    reporter: &Reporter,
    job: impl FnOnce(&dyn Monitor) -> Result<T> + Send,
) -> Result<T> {
    let shared = &Shared::default();
    py.detach(|| {
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _running = running;
                job(shared)
            });
            let (worker, mut polled) = (worker.map_err(PyErr::from)?, Ok(()));
            while polled.is_ok() && ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout)
            {
                polled = Python::try_attach(|py| shared.poll(py, reporter)).unwrap_or(Ok(()));
            }
            shared.stop.store(true, Relaxed);
            let result = worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            polled?;
            result
        })
    })
}

/// Runs a few passes over `values` numbers, on threads if that pays.
pub fn passes<T: Send>(
    values: usize,
    threads: Option<usize>,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if values < THREADED_FROM { job() } else { parallel::with_threads(threads, job)? }
}
