//! The largest inputs that are accepted. Anything past these is refused at once.

/// The bytes in one line of text.
pub const LINE_BYTES: usize = 128 << 20;

/// The columns of a table.
pub const COLUMNS: usize = 5_000_000;

/// The distinct text values of a table, added up over its columns.
pub const WORDS: usize = 20_000_000;

/// The classes of a target.
pub const CLASSES: usize = normsgd::linear::MAX_CLASSES;

pub(crate) fn line_too_long() -> String {
    format!(
        "the line is longer than the limit of {} MiB, or a quote in it is never closed",
        LINE_BYTES >> 20
    )
}

pub(crate) fn too_many_columns() -> String {
    format!("there are more than the limit of {COLUMNS} columns")
}
