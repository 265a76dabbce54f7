//! Long jobs, run without the GIL and stopped by Ctrl-C.

use crate::convert::Result;
use normsgd::{Monitor, Progress, parallel};
use pyo3::prelude::*;
use std::sync::{Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{panic, thread};

/// How often the calling thread looks for signals and shows progress.
const POLL: Duration = Duration::from_millis(50);

/// Below this many values, starting threads costs more than one pass over them.
const THREADED_FROM: usize = 1 << 19;

/// A Python function of the stage and the share of it that is done.
pub type Reporter = Option<Py<PyAny>>;

/// An exception from a signal handler or from the reporter stops the job, and is raised.
struct Watch<'a> {
    reporter: &'a Reporter,
    /// Only Python's main thread can handle signals.
    caller: thread::ThreadId,
    polled: Mutex<Instant>,
    latest: Mutex<Option<Progress>>,
    raised: OnceLock<PyErr>,
}

impl Monitor for Watch<'_> {
    fn progress(&self, progress: Progress) {
        if let Ok(mut latest) = self.latest.try_lock() {
            *latest = Some(progress);
        }
    }

    fn interrupted(&self) -> bool {
        if self.raised.get().is_none()
            && thread::current().id() == self.caller
            && let Ok(mut polled) = self.polled.lock()
            && polled.elapsed() >= POLL
        {
            if let Some(Err(exception)) = Python::try_attach(|py| self.poll(py)) {
                self.raised.get_or_init(|| exception);
            }
            *polled = Instant::now();
        }
        self.raised.get().is_some()
    }
}

impl Watch<'_> {
    fn poll(&self, py: Python) -> PyResult<()> {
        py.check_signals()?;
        let latest = self.latest.lock().ok().and_then(|mut latest| latest.take());
        if let (Some(reporter), Some(Progress { stage, done })) = (self.reporter, latest) {
            reporter.call1(py, (stage, done))?;
        }
        Ok(())
    }

    /// Runs `job` on another thread, and polls until it ends.
    fn beside<T: Send>(&self, job: impl FnOnce(&dyn Monitor) -> Result<T> + Send) -> Result<T> {
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                let _running = running;
                job(self)
            });
            let worker = worker.map_err(PyErr::from)?;
            while ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                self.interrupted();
            }
            worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }
}

/// Runs `job` without the GIL. One that is `small`, and so starts no threads, runs on this one.
pub fn watched<T: Send>(
    py: Python,
    reporter: &Reporter,
    small: bool,
    job: impl FnOnce(&dyn Monitor) -> Result<T> + Send,
) -> Result<T> {
    let watch = Watch {
        reporter,
        caller: thread::current().id(),
        polled: Instant::now().into(),
        latest: Mutex::default(),
        raised: OnceLock::new(),
    };
    let result = py.detach(|| if small { job(&watch) } else { watch.beside(job) });
    watch.raised.into_inner().map_or(result, |exception| Err(exception.into()))
}

/// Runs a few passes over `values` numbers, on threads if that pays.
pub fn passes<T: Send>(
    values: usize,
    threads: Option<usize>,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    parallel::with_threads_if(values >= THREADED_FROM, threads, job)?
}
