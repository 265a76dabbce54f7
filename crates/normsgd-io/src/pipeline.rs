//! Ordered, parallel work on a stream of blocks.

use crate::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, OnceLock};
use std::thread::{self, Scope};

/// Passes blocks through three stages until `fill` returns false or a stage fails.
///
/// `work` runs on several blocks at once. `fill` and `finish` see them one at a time and in order,
/// so neither the result nor the first error depends on the threads. Each thread reuses one `B`,
/// which therefore stays in its cache.
pub(crate) fn run<B: Default, T>(
    threads: Option<usize>,
    fill: impl FnMut(&mut B) -> Result<bool> + Send,
    work: impl Fn(&mut B) -> Result<T> + Sync,
    finish: impl FnMut(&mut B, T) -> Result<()> + Send,
) -> Result<()> {
    let pipeline = Pipeline {
        threads: threads.map_or_else(OnceLock::new, OnceLock::from),
        entry: Mutex::new(Entry { fill, filled: 0, open: true }),
        work,
        exit: Mutex::new(Exit { finish, finished: 0, error: None }),
        turn: Condvar::new(),
    };
    thread::scope(|scope| pipeline.worker(scope));
    pipeline.exit.into_inner().expect("a panic has been resumed").error.map_or(Ok(()), Err)
}

struct Pipeline<Fill, Work, Finish> {
    threads: OnceLock<usize>,
    entry: Mutex<Entry<Fill>>,
    work: Work,
    exit: Mutex<Exit<Finish>>,
    turn: Condvar,
}

struct Entry<Fill> {
    fill: Fill,
    filled: usize,
    open: bool,
}

struct Exit<Finish> {
    finish: Finish,
    finished: usize,
    error: Option<Error>,
}

impl<Fill: Send, Work: Sync, Finish: Send> Pipeline<Fill, Work, Finish> {
    fn worker<'scope, B: Default, T>(&'scope self, scope: &'scope Scope<'scope, '_>)
    where
        Fill: FnMut(&mut B) -> Result<bool>,
        Work: Fn(&mut B) -> Result<T>,
        Finish: FnMut(&mut B, T) -> Result<()>,
    {
        let work = || {
            let mut block = B::default();
            loop {
                let mut entry = self.entry.lock().ok().filter(|entry| entry.open)?;
                let (number, filled) = (entry.filled, (entry.fill)(&mut block));
                entry.filled += 1;
                entry.open = matches!(filled, Ok(true));
                drop(entry);
                if matches!(filled, Ok(false)) {
                    return Some(());
                }
                // Each early block but the first starts one more thread, so a small input starts few.
                let cores = || thread::available_parallelism().map_or(1, usize::from);
                if number > 0 && number < *self.threads.get_or_init(cores) {
                    scope.spawn(|| self.worker(scope));
                }
                let result = filled.and_then(|_| (self.work)(&mut block));
                let waits = |exit: &mut Exit<_>| exit.finished != number && exit.error.is_none();
                let exit = self.turn.wait_while(self.exit.lock().ok()?, waits);
                let mut exit = exit.ok().filter(|exit| exit.error.is_none())?;
                exit.error = result.and_then(|value| (exit.finish)(&mut block, value)).err();
                exit.finished += 1;
                self.turn.notify_all();
                if exit.error.is_some() {
                    return None;
                }
            }
        };
        // A panic must not leave the other threads waiting for this one's turn.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            if let Ok(mut exit) = self.exit.lock() {
                exit.error = Some(Error::Interrupted);
            }
            self.turn.notify_all();
            resume_unwind(panic);
        }
    }
}
