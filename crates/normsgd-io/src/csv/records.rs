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
    /// Where each field ends.
    pub ends: &'a [u32],
    separator: u8,
}

impl<'a> Record<'a> {
    /// The values of the fields, without their quotes and outer spaces.
    pub fn values(self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        let starts = [self.start].into_iter().chain(self.ends.iter().map(|&end| end as usize + 1));
        let fields =
            starts.zip(self.ends).map(move |(start, &end)| &self.text[start..end as usize]);
        // Columns that are lined up with spaces have several between them.
        fields.filter(move |field| self.separator != b' ' || !field.is_empty()).map(value)
    }
}

/// A field without its quotes and outer spaces.
#[inline]
pub(super) fn value(field: &[u8]) -> Cow<'_, [u8]> {
    match field.trim_ascii() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => inner.trim_ascii().into(),
        [b'"', inner @ .., b'"'] => {
            let mut value = inner.trim_ascii().to_vec();
            let mut doubled = false;
            value.retain(|&byte| {
                doubled = byte == b'"' && !doubled;
                doubled || byte != b'"'
            });
            value.into()
        }
        plain => plain.into(),
    }
}

/// The parts of `text` between quotes. One that is never closed runs to the end.
fn quoted_spans(text: &[u8], separator: u8) -> impl Iterator<Item = Range<usize>> {
    let mut quotes = memchr::memchr_iter(b'"', text).peekable();
    std::iter::from_fn(move || {
        let starts_field = |&at: &usize| {
            let before = text[..at].iter().rfind(|&&byte| byte != b' ' || separator == b' ');
            before.is_none_or(|&byte| [separator, b'\n', b'\r'].contains(&byte))
        };
        let open = quotes.find(starts_field)?;
        while let Some(close) = quotes.next() {
            if quotes.next_if_eq(&(close + 1)).is_none() {
                return Some(open..close);
            }
        }
        Some(open..text.len())
    })
}

/// The offset after the last whole record.
pub(super) fn after_last_record(text: &[u8], separator: u8) -> Option<usize> {
    let spans: Vec<Range<usize>> = quoted_spans(text, separator).collect();
    let mut end = after_last_line(text)?;
    for span in spans.iter().rev().skip_while(move |span| span.start >= end) {
        if span.end < end {
            break;
        } else if span.start < end {
            end = memchr::memrchr2(b'\n', b'\r', &text[..span.start])? + 1;
        }
    }
    Some(end)
}

/// The records of `text`, which ends in a line end, and the line of a quote that is wrongly closed.
///
/// Call it inside [`normsgd::simd::vectorized`].
#[inline(always)]
pub(super) fn split<'a>(
    text: &'a [u8],
    first_line: u64,
    separator: u8,
    marks: &'a mut Marks,
) -> (impl Iterator<Item = Record<'a>>, Option<u64>) {
    let marks = marks.find(text, |byte| (byte == separator) | (byte == b'\n') | (byte == b'\r'));
    let (mut kept, mut next, mut fault) = (0, 0, None);
    for span in quoted_spans(text, separator) {
        while next < marks.len() && (marks[next] as usize) < span.end {
            marks[kept] = marks[next];
            kept += usize::from((marks[next] as usize) < span.start);
            next += 1;
        }
        // A lost quote would swallow the rows up to the next one.
        let after = text
            .get(span.end + 1..)
            .and_then(|rest| rest.iter().find(|&&byte| byte != b' ' || separator == b' '));
        let ends_field = after.is_some_and(|byte| [separator, b'\n', b'\r'].contains(byte));
        if !ends_field
            && fault.is_none()
            && memchr::memchr2(b'\n', b'\r', &text[span.clone()]).is_some()
        {
            fault = Some(first_line + line_ends(&text[..=span.start]));
        }
    }
    if kept < next {
        marks.copy_within(next.., kept);
    }
    let mut marks = &marks[..marks.len() - (next - kept)];
    let (mut start, mut line) = (0, first_line);
    let records = std::iter::from_fn(
        #[inline(always)]
        move || {
            let last = marks.iter().position(|&mark| text[mark as usize] != separator)?;
            let record = Record { line, text, start, ends: &marks[..=last], separator };
            let is_crlf = text[marks[last] as usize..].starts_with(b"\r\n");
            let end = marks[last + usize::from(is_crlf)] as usize;
            // Only quotes can hide a line end inside a record.
            line += 1 + if next > kept { line_ends(&text[start..=end]) } else { 0 };
            (start, marks) = (end + 1, &marks[last + 1 + usize::from(is_crlf)..]);
            Some(record)
        },
    );
    (records, fault)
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
            let mut marks = Marks::default();
            let (records, fault) = split(text.as_bytes(), 1, b',', &mut marks);
            let found: Vec<_> = records
                .map(|record| (record.line, record.values().map(Vec::from).collect::<Vec<_>>()))
                .collect();
            assert_eq!((found, fault), (expected, None), "{text:?}");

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
