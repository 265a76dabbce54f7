//! What the user is told beside a result.

/// Something that a reader did or noticed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// Routine, such as how missing values were filled in.
    Info(String),
    /// A choice that the user may want to change.
    Warning(String),
}
