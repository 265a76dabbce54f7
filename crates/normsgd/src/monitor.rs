//! Progress reports and interruption for long jobs.

/// Where a job stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What the job is doing, in a word or two.
    pub stage: &'static str,
    /// The share of this stage that is done, from 0 to 1.
    pub done: f64,
}

/// Watches a job. Its methods are called often, from any thread, so they should be quick.
pub trait Monitor: Sync {
    /// Hears how far the job has come.
    fn progress(&self, _progress: Progress) {}

    /// Whether the job should stop and return what it has.
    fn interrupted(&self) -> bool {
        false
    }
}

/// The monitor that shows nothing and never interrupts.
pub struct Silent;

impl Monitor for Silent {}
