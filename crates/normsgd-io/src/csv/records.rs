//! CSV text into records of fields.
//!
//! A quote counts only at the start of a field, spaces aside. So `5" nail` is plain text, and the
//! second field of `a, "b, c"` is quoted.

use crate::text::{Marks, after_last_line, line_ends};
use std::borrow::Cow;
use std::ops::Range;

/// One record, with its fields as they stand in the text.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub line: u64,
    pub text: &'a [u8],
    pub start: usize,
    /// The number of fields in the records before it.
    pub first_field: usize,
    /// Where each field ends.
    pub ends: &'a [u32],
    separator: u8,
}

impl<'a> Record<'a> {
    /// The values of the fields, without their quotes and outer spaces.
    pub fn values(self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        self.fields().map(value)
    }

    pub fn fields(self) -> impl Iterator<Item = &'a [u8]> {
        let starts = [self.start].into_iter().chain(self.ends.iter().map(|&end| end as usize + 1));
        let fields =
            starts.zip(self.ends).map(move |(start, &end)| &self.text[start..end as usize]);
        // Columns that are lined up with spaces have several between them.
        fields.filter(move |field| self.separator != b' ' || !field.is_empty())
    }
}

/// A field without its quotes and outer spaces.
#[inline]
pub(super) fn value(field: &[u8]) -> Cow<'_, [u8]> {
    match field.trim_ascii() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => inner.trim_ascii().into(),
        [b'"', inner @ .., b'"'] => with_single_quotes(inner.trim_ascii().to_vec()).into(),
        plain => plain.into(),
    }
}

/// Files that are joined end to end keep their byte-order marks.
#[inline(always)]
pub(super) fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Whether a field is one quoted text, in which any quote is doubled.
pub(super) fn is_quoted(field: &[u8]) -> bool {
    let [b'"', inner @ .., b'"'] = field.trim_ascii() else { return false };
    inner.chunk_by(|a, b| a == b).all(|run| run[0] != b'"' || run.len() % 2 == 0)
}

fn with_single_quotes(mut value: Vec<u8>) -> Vec<u8> {
    let mut doubled = false;
    value.retain(|&byte| {
        doubled = byte == b'"' && !doubled;
        doubled || byte != b'"'
    });
    value
}

/// Whether the first of these bytes that is no padding ends a field. None does too.
#[inline(always)]
fn is_boundary<'a>(mut bytes: impl Iterator<Item = &'a u8>, separator: u8) -> bool {
    let byte = bytes.find(|&&byte| byte != b' ' || separator == b' ');
    byte.is_none_or(|&byte| byte == separator || byte == b'\n' || byte == b'\r')
}

/// The parts of `text` between the `quotes` at these offsets. One that is never closed runs to the end.
#[inline(always)]
fn quoted_spans(
    text: &[u8],
    quotes: impl Iterator<Item = usize>,
    separator: u8,
) -> impl Iterator<Item = Range<usize>> {
    let mut quotes = quotes.peekable();
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let open = quotes.find(|&at| is_boundary(text[..at].iter().rev(), separator))?;
            while let Some(close) = quotes.next() {
                if quotes.next_if_eq(&(close + 1)).is_none() {
                    return Some(open..close);
                }
            }
            Some(open..text.len())
        },
    )
}

/// The offset after the last whole record.
pub(super) fn after_last_record(text: &[u8], separator: u8) -> Option<usize> {
    let mut end = after_last_line(text)?;
    loop {
        // A lone quote inside a field or at its end leaves none open, so what precedes it can wait.
        let closes = |&at: &usize| {
            !is_boundary(text[..at].iter().rev(), separator)
                && text[at - 1] != b'"'
                && text[at + 1] != b'"'
        };
        let from = memchr::memrchr_iter(b'"', &text[..end]).find(closes).map_or(0, |at| at + 1);
        let quotes = memchr::memchr_iter(b'"', &text[from..end]).map(|at| from + at);
        for span in Vec::from_iter(quoted_spans(text, quotes, separator)).into_iter().rev() {
            if span.start < end && end <= span.end {
                end = memchr::memrchr2(b'\n', b'\r', &text[..span.start])? + 1;
            }
        }
        if end >= from {
            return Some(end);
        }
    }
}

/// Text cut into fields. Its memory serves one chunk after another.
#[derive(Default)]
pub(super) struct Splitter {
    marks: Marks,
    quotes: Marks,
}

/// The fields of a text.
pub(super) struct Fields<'a> {
    /// Where each ends. A CRLF ends two, of which the second is in no record.
    pub ends: &'a [u32],
    /// The line of a quote that is wrongly closed.
    pub lost_quote: Option<u64>,
    text: &'a [u8],
    first_line: u64,
    separator: u8,
    quotes_hide_lines: bool,
}

impl Splitter {
    /// Splits `text`, which ends in a line end. Call it inside [`normsgd::simd::vectorized`].
    #[inline(always)]
    pub fn split<'a>(&'a mut self, text: &'a [u8], first_line: u64, separator: u8) -> Fields<'a> {
        let marks =
            self.marks.find(text, |byte| (byte == separator) | (byte == b'\n') | (byte == b'\r'));
        let quotes: &[u32] = match memchr::memchr(b'"', text) {
            Some(_) => self.quotes.find(text, |byte| byte == b'"'),
            None => &[],
        };
        let (mut kept, mut next, mut lost_quote, mut quotes_hide_lines) = (0, 0, None, false);
        for span in quoted_spans(text, quotes.iter().map(|&at| at as usize), separator) {
            while let Some(&mark) = marks.get(next).filter(|&&mark| (mark as usize) < span.end) {
                next += 1;
                if (mark as usize) < span.start {
                    marks[kept] = mark;
                    kept += 1;
                } else if text[mark as usize] != separator {
                    quotes_hide_lines = true;
                    // A lost quote would swallow the rows up to the next one.
                    let after = text.get(span.end + 1..);
                    if lost_quote.is_none()
                        && !after.is_some_and(|after| is_boundary(after.iter(), separator))
                    {
                        lost_quote = Some(first_line + line_ends(&text[..=span.start]));
                    }
                }
            }
        }
        if kept < next {
            marks.copy_within(next.., kept);
        }
        let ends = &marks[..marks.len() - (next - kept)];
        Fields { ends, lost_quote, text, first_line, separator, quotes_hide_lines }
    }
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let Self { ends: all, text, first_line: mut line, separator, quotes_hide_lines, .. } =
            *self;
        let (mut start, mut first_field) = (0, 0);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let ends = &all[first_field..];
                let last = ends.iter().position(|&end| text[end as usize] != separator)?;
                let record =
                    Record { line, text, start, first_field, ends: &ends[..=last], separator };
                let last = last + usize::from(text[ends[last] as usize..].starts_with(b"\r\n"));
                let end = ends[last] as usize;
                line += 1 + if quotes_hide_lines { line_ends(&text[start..=end]) } else { 0 };
                (start, first_field) = (end + 1, first_field + last + 1);
                Some(record)
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use normsgd::Rng;
    use normsgd::rand::{RngExt, SeedableRng};

    #[test]
    fn any_fields_survive_quoting_splitting_and_cutting() {
        let rng = &mut Rng::seed_from_u64(0);
        for _ in 0..5_000 {
            let (mut text, mut expected, mut bounds) = (String::new(), Vec::new(), Vec::new());
            for _ in 0..rng.random_range(1..8) {
                let (line, mut fields) = (1 + line_ends(format!("{text}x").as_bytes()), Vec::new());
                for index in 0..rng.random_range(2..5) {
                    let field: String = (0..rng.random_range(0..5))
                        .map(|_| char::from(b"ab,\"\n\r "[rng.random_range(0..7)]))
                        .collect();
                    text += [",", ", "][rng.random_range(0..2)]
                        .get(..)
                        .filter(|_| index > 0)
                        .unwrap_or("");
                    let needs_quotes =
                        field.contains([',', '\n', '\r']) || field.trim().starts_with('"');
                    text += &if needs_quotes || rng.random() {
                        format!("\"{}\"", field.replace('"', "\"\""))
                    } else {
                        field.clone()
                    };
                    fields.push(field.trim().as_bytes().to_vec());
                }
                text += ["\n", "\r\n", "\r"][rng.random_range(0..3)];
                expected.push((line, fields));
                bounds.push(text.len());
            }
            let mut splitter = Splitter::default();
            let fields = splitter.split(text.as_bytes(), 1, b',');
            let found: Vec<_> = fields
                .records()
                .map(|record| (record.line, record.values().map(Vec::from).collect::<Vec<_>>()))
                .collect();
            assert_eq!((found, fields.lost_quote), (expected, None), "{text:?}");

            let head = &text.as_bytes()[..rng.random_range(0..text.len())];
            let whole = head.len() - usize::from(head.ends_with(b"\r"));
            assert_eq!(
                after_last_record(head, b','),
                bounds.into_iter().rfind(|&end| end <= whole),
                "{text:?} {head:?}"
            );
        }
    }
}
