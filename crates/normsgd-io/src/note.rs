//! What the user is told beside a result.

use crate::Message;

/// Something that a reader did or noticed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// Routine, such as how missing values were filled in.
    Info(Message),
    /// A choice that the user may want to change.
    Warning(Message),
}

impl Note {
    pub(crate) fn info(text: impl ToString) -> Self {
        Self::Info(Message::new(text))
    }

    pub(crate) fn warning(text: impl ToString) -> Self {
        Self::Warning(Message::new(text))
    }
}
