//! What the text formats share: chunks of whole lines, the search for separators, and numbers.

mod chunks;
mod marks;
pub(crate) mod number;

pub(crate) use chunks::{Chunk, Chunks, after_last_line, line_ends};
pub(crate) use marks::Marks;

/// The user's text, made short and safe for a message.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 40;
    let text = String::from_utf8_lossy(text.as_ref());
    let quoted = match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    };
    // That bracket marks an option.
    quoted.replace('⟨', "\\u{27e8}")
}
