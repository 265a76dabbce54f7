//! The terminal and Ctrl-C: results, the progress bar, warnings and errors.

use crate::signals;
use indicatif::{ProgressBar, ProgressStyle};
use normsgd::{Monitor, Progress};
use normsgd_io::{Note, Screened, printable_lines};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const INTERRUPTED_CODE: u8 = 130;
const BAR_STEPS: f64 = 1000.0;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Standard output, on which a label or a file name cannot give orders to a terminal.
pub fn stdout() -> Screened<io::Stdout> {
    Screened::new(io::stdout())
}

/// The [`Monitor`] of a command. The bar shows only on a terminal.
pub struct Console {
    bar: ProgressBar,
    quiet: bool,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        INTERRUPTED.store(false, Relaxed);
        let style = ProgressStyle::with_template("{msg:16} [{bar:30}] {percent:>3}%  {elapsed}");
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(BAR_STEPS as u64) };
        bar.set_style(style.expect("the template is valid").progress_chars("=> "));
        Self { bar, quiet }
    }

    /// From now on, Ctrl-C, SIGTERM and SIGHUP ask the job to stop and keep what it has. Until now,
    /// and on the second press, they end the process.
    pub fn catch_interrupts(&self) {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            let caught = signals::catch(|| {
                if INTERRUPTED.swap(true, Relaxed) {
                    std::process::exit(INTERRUPTED_CODE.into());
                }
                // A pass over rows on disk may take minutes, and the model so far needs its end.
                let _ = writeln!(
                    io::stderr(),
                    "\nstopping to keep what is done; Ctrl-C again quits at once"
                );
            });
            if let Err(error) = caught {
                self.warn(format_args!("Ctrl-C will not keep partial results: {error}"));
            }
        });
    }

    /// Takes the bar off the screen. Call it before writing to standard output.
    pub fn clear(&self) {
        self.bar.set_message("");
        self.bar.finish_and_clear();
    }

    /// Prints a line to standard error, unless `--quiet` was given.
    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            self.say(message);
        }
    }

    /// Prints a warning to standard error.
    pub fn warn(&self, message: impl Display) {
        self.say(format_args!("warning: {message}"));
    }

    /// Prints the warnings among a reader's notes.
    pub fn warn_of(&self, notes: &[Note]) {
        for note in notes {
            if let Note::Warning(message) = note {
                self.warn(message);
            }
        }
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// Prints the error that ended a command, and returns the exit code.
    pub fn fail(&self, error: &anyhow::Error) -> u8 {
        if self.interrupted() {
            self.say(format_args!("{error:#}"));
            return INTERRUPTED_CODE;
        }
        self.say(format_args!("error: {error:#}"));
        1
    }

    fn say(&self, message: impl Display) {
        self.clear();
        // With standard error closed, there is nowhere to report a failure.
        let _ = writeln!(io::stderr(), "{}", printable_lines(&message.to_string()));
    }
}

impl Monitor for Console {
    fn progress(&self, progress: Progress) {
        if self.bar.is_hidden() {
            return;
        }
        if self.bar.message() != progress.stage {
            self.bar.reset();
            self.bar.set_message(progress.stage);
        }
        self.bar.set_position((progress.done * BAR_STEPS) as u64);
    }

    fn interrupted(&self) -> bool {
        INTERRUPTED.load(Relaxed)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.clear();
    }
}
