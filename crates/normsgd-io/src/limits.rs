//! The largest inputs that are accepted. Anything past these is refused at once.

/// The bytes in one line of text.
pub const LINE_BYTES: usize = 128 << 20;
