//! Users' text on a terminal, which would obey any escape codes in it.

use std::io::{IsTerminal, Result, Write};

/// The user's text, with no character that a terminal would obey or that XML forbids.
pub fn printable(text: &str) -> String {
    let unsafe_char = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars()
        .map(|c| if unsafe_char(c) { c.escape_default().collect() } else { String::from(c) })
        .collect()
}

/// [`printable`] for text that keeps its line breaks.
pub fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(printable)).join("\n")
}

/// A writer that gives a terminal [`printable_lines`], and a file or a pipe the very bytes.
pub struct Screened<W> {
    out: W,
    is_terminal: bool,
}

impl<W: IsTerminal> Screened<W> {
    /// Each write must end at the end of a character.
    pub fn new(out: W) -> Self {
        Self { is_terminal: out.is_terminal(), out }
    }
}

impl<W: Write> Write for Screened<W> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if !self.is_terminal {
            return self.out.write(bytes);
        }
        let text = printable_lines(&String::from_utf8_lossy(bytes));
        self.out.write_all(text.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> Result<()> {
        self.out.flush()
    }
}
