//! What can go wrong with a file.

use crate::Message;
use std::io;
use std::path::{Path, PathBuf};

/// An error from reading or writing. Its message names the file, and the line when there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system could not read or write a file.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file's content cannot be used.
    #[error("{}{}: {message}", path.display(), line.map_or(String::new(), |n| format!(", line {n}")))]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: Option<u64>,
        /// The cause, and what to do about it.
        message: Message,
    },
    /// The temporary file that holds the rows failed.
    #[error("the cache of rows in {} failed: {cause}; set TMPDIR to a folder with room for it", folder.display())]
    Cache {
        /// Where the file is.
        folder: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The caller's own writer failed.
    #[error(transparent)]
    Output(io::Error),
    /// The caller's monitor asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// The library refused the data or the settings.
    #[error(transparent)]
    Library(#[from] normsgd::Error),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for normsgd::Error {
    fn from(error: Error) -> Self {
        if let Error::Library(error) = error { error } else { Self::External(error.into()) }
    }
}

impl Error {
    /// Names the file in a system error: `File::open(path).map_err(Error::io(path))`.
    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    /// Its text, with the options as [`Message::spelled`] gives them.
    pub fn spelled(mut self, spell: impl Fn(&str, &str) -> Option<String>) -> String {
        if let Self::Invalid { message, .. } = &mut self {
            *message = Message::new(message.spelled(spell));
        }
        self.to_string()
    }

    /// A fault in a file as a whole.
    pub fn invalid(path: &Path, message: impl ToString) -> Self {
        Self::Invalid { path: path.into(), line: None, message: Message::new(message) }
    }

    /// A fault in one line of a file.
    pub fn at_line(path: &Path, line: u64, message: impl ToString) -> Self {
        Self::Invalid { path: path.into(), line: Some(line), message: Message::new(message) }
    }
}
