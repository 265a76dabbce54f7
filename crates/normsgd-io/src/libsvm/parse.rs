//! LIBSVM lines, `label id:value ...`, into rows.

use crate::text::{Marks, number, quoted};
use normsgd::simd;
use std::ops::Range;

/// The rows of one chunk, with their ids as the file has them.
#[derive(Default)]
pub(crate) struct Rows {
    /// NaN for a row with no label.
    pub labels: Vec<f64>,
    /// Where each row ends in `ids` and `values`.
    pub ends: Vec<usize>,
    pub ids: Vec<u64>,
    pub values: Vec<f64>,
    marks: Marks,
    /// For each mark, the number before it if that is a short one.
    shorts: Vec<f64>,
}

/// What the rows must satisfy beyond the format.
#[derive(Clone, Copy)]
pub(crate) struct Demands {
    pub labels: bool,
    pub smallest_id: u64,
}

/// An offset in the text, and what is wrong there.
type Fault = (usize, String);

impl Rows {
    /// Replaces the rows with those of `text`, which ends in a line end.
    pub fn parse(&mut self, text: &[u8], demands: Demands) -> Result<(), Fault> {
        simd::vectorized(
            #[inline(always)]
            || self.parse_inline(text, demands),
        )
    }

    #[inline(always)]
    fn parse_inline(&mut self, text: &[u8], demands: Demands) -> Result<(), Fault> {
        let marks: &[u32] = self.marks.find(text, |b| (b <= b' ') | (b == b':') | (b == b'#'));
        number::short_floats(text, marks, b'.', &mut self.shorts);
        let shorts = &self.shorts[..marks.len()];
        self.labels.clear();
        self.ends.clear();
        self.ids.resize(marks.len() / 2 + 1, 0);
        self.values.resize(marks.len() / 2 + 1, 0.0);
        let (mut k, mut start, mut stored) = (0, 0, 0);
        let mut row = Row::starting_at(0);
        while k < marks.len() {
            let mut end = marks[k] as usize;
            if text[end] == b':' {
                // Nearly all the time goes here: pairs with one space between them.
                let mut colon = end;
                loop {
                    let id = match shorts[k] {
                        short if short.is_nan() => number::whole(&text[start..colon]),
                        short => Some(number::small_whole(short)),
                    };
                    // The text ends in a line end, so a colon is never the last mark.
                    k += 1;
                    end = marks[k] as usize;
                    match (id, float(shorts[k], text, colon + 1..end)) {
                        (Some(id), Some(value)) if row.admits(id, stored, demands) => {
                            (self.ids[stored], self.values[stored]) = (id, value);
                            row.last_id = id;
                            stored += 1;
                        }
                        _ if &text[start..colon] == b"qid" => {}
                        _ => {
                            return Err(bad_pair(
                                text,
                                start..end,
                                stored > row.first,
                                row.last_id,
                            ));
                        }
                    }
                    match marks.get(k + 1) {
                        Some(&next) if text[end] == b' ' && text[next as usize] == b':' => {
                            (start, colon, k) = (end + 1, next as usize, k + 1);
                        }
                        _ => break,
                    }
                }
            } else if start < end {
                let leads = row.label.is_none() && stored == row.first;
                row.label = float(shorts[k], text, start..end).filter(|_| leads);
                if row.label.is_none() {
                    return Err((start, bad_word(&text[start..end], leads)));
                }
            }
            if text[end] == b'#' {
                while !matches!(text[end], b'\n' | b'\r') {
                    k += 1;
                    end = marks[k] as usize;
                }
            }
            match text[end] {
                b' ' | b'\t' => {}
                b'\n' | b'\r' if row.label.is_none() && stored == row.first => {}
                b'\n' | b'\r' if row.label.is_none() && demands.labels => {
                    return Err((end, "the row has no label".into()));
                }
                b'\n' | b'\r' => {
                    self.labels.push(row.label.unwrap_or(f64::NAN));
                    self.ends.push(stored);
                    row = Row::starting_at(stored);
                }
                _ => return Err((end, format!("{} is out of place", quoted(&text[end..=end])))),
            }
            (start, k) = (end + 1, k + 1);
        }
        self.ids.truncate(stored);
        self.values.truncate(stored);
        Ok(())
    }
}

#[inline(always)]
fn float(short: f64, text: &[u8], field: Range<usize>) -> Option<f64> {
    if short.is_nan() { number::float(text, field) } else { Some(short) }
}

/// The row being parsed.
struct Row {
    label: Option<f64>,
    first: usize,
    last_id: u64,
}

impl Row {
    fn starting_at(first: usize) -> Self {
        Self { label: None, first, last_id: 0 }
    }

    #[inline(always)]
    fn admits(&self, id: u64, stored: usize, demands: Demands) -> bool {
        id > self.last_id || (stored == self.first && demands.smallest_id == 0)
    }
}

#[cold]
fn bad_word(word: &[u8], is_label: bool) -> String {
    let advice =
        if word.contains(&b',') { "; several labels in one row are not supported" } else { "" };
    match is_label {
        true => format!("the label {} is not a finite number{advice}", quoted(word)),
        false => format!("{} is not of the form id:value", quoted(word)),
    }
}

#[cold]
fn bad_pair(text: &[u8], pair: Range<usize>, follows: bool, last_id: u64) -> Fault {
    let (start, pair) = (pair.start, &text[pair]);
    let colon = pair.iter().position(|&byte| byte == b':').unwrap_or(0);
    let cause = match (number::whole(&pair[..colon]), &pair[colon + 1..]) {
        (None, _) => "the id is not a whole number from 0 to 2^64 - 1".into(),
        (_, []) => "the id has no value".into(),
        (_, value) if number::any_float(value).is_none() => {
            "the value is not a finite number".into()
        }
        (Some(id), _) if follows && id == last_id => "the id is repeated".into(),
        _ if follows => format!("the id follows {last_id}, but ids must rise along a row"),
        _ => "the id is 0, but the model's first column is taken as id 1; give ⟨first-id 0⟩".into(),
    };
    (start, format!("in {}, {cause}", quoted(pair)))
}
